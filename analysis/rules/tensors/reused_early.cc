// unordered-access: a tensor is freed while a command on one stream still needs it, and a command
// on another stream uses the tensor that has taken its memory, with nothing to order the two. It
// costs nothing until a process has a second stream.
#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "analysis/model/command_order.h"
#include "analysis/model/mentions.h"
#include "analysis/rule.h"
#include "analysis/tensors/holdings.h"
#include "base/address_map.h"
#include "base/flat_map.h"

namespace clwatch {
namespace {

// A word of a structure counts if it has pointed into a tensor at so many launches of its kernel.
constexpr uint32_t kStreakForStreams = 4;
constexpr size_t kMaxStreamsOfTensor = 8, kMaxFreedInFlight = 4096;

class ReusedEarly : public Rule {
 public:
  void OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) override {
    if (process.queues.size() < 2 || process.tensors.live.empty()) return;
    State& state = states_[process];
    state.order.Add(command);
    for (const TensorPointer& pointer : command.arguments.tensors) {
      if (pointer.streak < kStreakForStreams) continue;
      StreamUses& uses = state.uses[pointer.id];
      const StreamUse use{command.id, command.queue->handle, pointer.sure()};
      if (uses.first.command == 0) CheckFirstUse(process, state, command, pointer);
      if (uses.first.command == 0 || uses.first.queue == use.queue) {
        uses.first = use;
      } else if (const auto earlier = std::ranges::find(uses.others, use.queue, &StreamUse::queue);
                 earlier != uses.others.end()) {
        *earlier = use;
      } else if (1 + uses.others.size() < kMaxStreamsOfTensor) {
        uses.others.push_back(use);
      }
    }
  }

  void OnTensorFreed(const Process& process, const Tensor& tensor,
                     const TensorFree& free) override {
    State& state = states_[process];
    StreamUses* const found = state.uses.Find(tensor.id);
    if (found == nullptr) return;
    StreamUses uses = std::move(*found);
    state.uses.Erase(tensor.id);
    // The driver waits for the device before it takes back a plain buffer.
    if (!free.seen || tensor.in_graph_pool || tensor.origin == Tensor::Origin::kDriver) return;
    // A word of a structure may be left over from a launch on another stream. It counts only if the
    // tensor is known to have passed between streams.
    const bool shared = !uses.others.empty();
    const auto is_harmless = [&](const StreamUse& use) {
      return (!use.sure && !shared) || InFlight(process, use.command) == nullptr;
    };
    if (is_harmless(uses.first)) uses.first = {};
    if (shared) std::erase_if(uses.others, is_harmless);
    if (uses.first.command == 0 && uses.others.empty()) return;
    if (state.freed.size() == kMaxFreedInFlight) state.freed.clear();
    state.freed[tensor.address] = {tensor, free.queue, std::move(uses)};
  }

  // The end of a wait may be seen before that of the commands which it has waited for.
  void OnCommandEnd(const Process& process, const Command& command) override {
    if (!command.waits.empty() && !process.tensors.live.empty())
      states_[process].order.Finished(command.id);
  }

  void OnReleased(const Process& process, const Object& object) override {
    const auto* memory = object.As<Memory>();
    if (memory != nullptr && !InfoOf(memory->api).Has(ApiInfo::kPooled))
      states_[process].freed.clear();
  }

  void OnDestroyed(const Process& process, const Object& object) override {
    if (const Queue* queue = object.As<Queue>()) states_[process].order.Forget(*queue);
  }

  // The waits that put things in order may be among what is missing.
  void OnGap(const Process& process, bool) override { states_[process] = {}; }

 private:
  // The latest use of a tensor on one stream.
  struct StreamUse {
    uint64_t command = 0;  // 0: there is none.
    Handle queue = 0;
    bool sure = false;
  };
  // In the order of the streams' first uses. Most tensors have one, which needs no allocation.
  struct StreamUses {
    StreamUse first;
    std::vector<StreamUse> others;
  };
  struct Freed {
    Tensor tensor;
    Handle freed_on = 0;
    StreamUses uses;
  };
  struct State {
    CommandOrder order;
    FlatMap<StreamUses> uses;  // By Tensor::id.
    AddressMap<Freed> freed;
  };

  // Null if it has been seen to end, or waited for.
  static const Command* InFlight(const Process& process, uint64_t id) {
    const Command* command = process.commands.Find(id);
    return command != nullptr && !command->covered ? command : nullptr;
  }

  void CheckFirstUse(const Process& process, State& state, const Command& command,
                     const TensorPointer& heir) {
    auto [before, after] = state.freed.Around(heir.address);
    if (before.value != nullptr && heir.address - before.address < before.value->tensor.size) {
      CheckReuse(process, state, *before.value, command, heir);
      state.freed.Erase(before.address);
    }
    while (after.value != nullptr && after.address - heir.address < heir.size) {
      CheckReuse(process, state, *after.value, command, heir);
      state.freed.Erase(after.address);
      after = state.freed.Around(after.address).after;
    }
  }

  void CheckReuse(const Process& process, State& state, const Freed& freed, const Command& command,
                  const TensorPointer& heir) {
    // The driver's pool itself orders a reuse on another stream after the free.
    if (freed.tensor.origin == Tensor::Origin::kStreamPool &&
        freed.freed_on != command.queue->handle)
      return;
    const auto check = [&](const StreamUse& use) {
      if (use.command == 0) return;
      const Command* earlier = InFlight(process, use.command);
      if (earlier != nullptr && earlier->queue != command.queue && (use.sure || heir.sure()) &&
          !state.order.Precedes(use.command, command.id)) {
        Report(process, freed.tensor, *earlier, command, heir);
      }
    };
    check(freed.uses.first);
    std::ranges::for_each(freed.uses.others, check);
  }

  void Report(const Process& process, const Tensor& old, const Command& earlier,
              const Command& later, const TensorPointer& heir) {
    const std::string key = "reused-early/" + std::to_string(old.line);
    if (findings().Find(process, key) != nullptr) return;
    Finding finding{FindingKind::kUnorderedAccess,
                    {"reused-early.race"_phrase,
                     {{"noun", NounFor(old)},
                      {"size", Statement::Size{old.size}},
                      {"earlier_queue", Named(*earlier.queue)},
                      {"later_queue", Named(*later.queue)}}},
                    Severity::kWarning,
                    Confidence::kLikely};
    finding.Blame(Snapshot(process, earlier));
    finding.evidence.push_back(
        {"reused-early.order"_phrase, {{"earlier", Named(earlier)}, {"later", Named(later)}}});
    finding.related = {
        {"tensors.was-made"_phrase, process.StackOf(old.stack)},
        {"tensors.heir"_phrase, process.StackOf(heir.stack)},
        {{"site.enqueued"_phrase, {{"what", Named(later)}}}, SiteOf(process, later)}};
    finding.advice = old.of_framework ? "reused-early.advice-record-stream"_phrase
                                      : "reused-early.advice-free-later"_phrase;
    findings().Publish(process, key, std::move(finding));
  }

  PerProcess<State> states_;
};

const RegisterRule<ReusedEarly> kReusedEarlyRule("reused-early");

}  // namespace
}  // namespace clwatch
