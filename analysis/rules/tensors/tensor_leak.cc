// memory-leak: each step of a loop leaves tensors behind that no later step uses, and they have
// come to take a real share of the device.
#include <algorithm>
#include <map>

#include "analysis/rule.h"
#include "analysis/tensors/holdings.h"

namespace clwatch {
namespace {

constexpr uint64_t kLeastLeakingSteps = 32;
constexpr Nanos kLeastLeakingTime = 5 * kSecond;
constexpr uint64_t kLeakedShare = 50;  // One part in so many of the device.
constexpr Nanos kBetweenLooks = 500 * kMillisecond;
constexpr double kLongestForecast = 365.0 * 24 * 3600 * kSecond;

uint64_t CapacityOf(const Process& process, const Device& device) {
  return process.settings.memory_limit != 0 ? process.settings.memory_limit : device.memory;
}

class TensorLeak : public Rule {
 public:
  void OnTick(const Process& process) override {
    if (process.tensors.made == 0 || process.exiting_since != 0) return;
    State& state = states_[process];
    // A look takes time in proportion to the live tensors, so many of them make it rarer.
    const Nanos pause =
        kBetweenLooks + static_cast<Nanos>(process.tensors.live.size()) * 50 * kMicrosecond;
    if (process.now - state.looked < pause || process.tensors.commands == state.commands) return;
    state.looked = process.now;
    state.commands = process.tensors.commands;
    for (const auto& device : process.devices) Look(process, *device, state.reported[device->id]);
  }

 private:
  struct Leak {
    TensorPile pile;  // As it was last reported; with no steps if there is none.
    bool ended = false;
  };
  struct State {
    Nanos looked = 0;
    uint64_t commands = 0;
    std::map<uint64_t, Leak> reported;  // By device.
  };

  void Look(const Process& process, const Device& device, Leak& leak) {
    const uint64_t least = CapacityOf(process, device) / kLeakedShare;
    if (least == 0 || (process.tensors.bytes < least && leak.pile.steps == 0)) return;
    const std::string key = "tensor-leak/" + std::to_string(device.id);
    const std::optional<TensorPile> pile = FindPile(process, &device, kLeastLeakingSteps);
    if (pile && pile->total.bytes >= least && pile->latest - pile->began >= kLeastLeakingTime) {
      findings().Publish(process, key, Describe(process, device, *pile));
      leak = {*pile};
    } else if (leak.pile.steps == 0 || !HasEnded(process, device, leak.pile)) {
      return;
    } else if (!leak.ended) {
      // A program also lets go of everything when it ends, so more work must follow.
      leak.ended = true;
    } else {
      findings().Resolve(
          process, key,
          {"tensor-leak.ended"_phrase, {{"tensors", DescribeTensors(leak.pile.total)}}});
      leak = {};
    }
  }

  // The program has let the pile go, or has gone on to other work without adding to it.
  static bool HasEnded(const Process& process, const Device& device, const TensorPile& reported) {
    return FindHoldings(process, &device).total.bytes < reported.total.bytes / 2 ||
           process.now - reported.latest > reported.latest - reported.began;
  }

  static Finding Describe(const Process& process, const Device& device, const TensorPile& pile) {
    const uint64_t capacity = CapacityOf(process, device);
    const uint64_t used = std::min(FindHoldings(process, &device).total.bytes, capacity);
    const double left = static_cast<double>(pile.latest - pile.began) *
                        static_cast<double>(capacity - used) /
                        static_cast<double>(pile.total.bytes);
    Finding finding{
        FindingKind::kMemoryLeak,
        {"tensor-leak.piles-up"_phrase,
         {{"each_step", Statement::Size{pile.bytes_each_step}},
          {"capacity", Statement::Size{capacity}},
          {"left", Statement::Time{static_cast<Nanos>(std::min(left, kLongestForecast))}}}},
        Severity::kWarning,
        Confidence::kLikely};
    finding.At(pile.stack, "allocated");
    finding.began = pile.began;
    finding.evidence = {DescribePile(pile), "tensor-leak.sooner"_phrase};
    finding.advice = "tensor-leak.advice"_phrase;
    ListHoldings(process, pile, finding);
    return finding;
  }

  PerProcess<State> states_;
};

const RegisterRule<TensorLeak> kTensorLeakRule("tensor-leak");

}  // namespace
}  // namespace clwatch
