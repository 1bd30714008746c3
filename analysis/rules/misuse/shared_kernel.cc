// shared-kernel: between a thread's setting an argument and its launch, another thread set it to
// something else. Threads that take turns under a lock never do that.
#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>

#include "analysis/apis/dialect.h"
#include "analysis/opencl_c/kernel_signature.h"
#include "analysis/rule.h"
#include "base/hash.h"

namespace clwatch {
namespace {

constexpr size_t kMaxSharedKernels = 4096, kMaxOverwritten = 64;

uint64_t Digest(std::string_view value) {
  uint64_t bits = 0;
  if (value.size() > sizeof bits) return Hash(value);
  if (!value.empty()) std::memcpy(&bits, value.data(), value.size());
  return bits;
}

class SharedKernel : public Rule {
 public:
  bool WantsCommands(ApiFamily family) const override {
    return DialectOf(family).CanJudge(FindingKind::kSharedKernel);
  }

  bool WantsCalls(Role role) const override { return role == Role::kSetArg; }

  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    if (result.result != 0) return;
    State& state = states_[process];
    const rec::SetArg& set = call.set_arg;
    if (state.only_thread == 0) state.only_thread = call.thread;
    if (state.only_thread == call.thread && !state.threaded) {
      // All that a program with one thread costs: the arguments that it is just now setting.
      if (state.setting != set.kernel) state.just_set = 0;
      state.setting = set.kernel;
      state.just_set |= uint64_t{1} << set.index % 64;
      state.values[set.index % 64] = Digest(result.data);
      return;
    }
    if (!std::exchange(state.threaded, true)) {
      for (uint32_t index = 0; index < 64; ++index) {
        if ((state.just_set >> index & 1) != 0)
          state.kernels[state.setting].unused[index] = {state.only_thread, state.values[index]};
      }
    }
    if (state.kernels.size() == kMaxSharedKernels)
      ForgetAll(process, FindingKind::kSharedKernel, state.kernels);
    Shared& kernel = state.kernels[set.kernel];
    const Setting now{call.thread, Digest(result.data)};
    // A thread has lost nothing if it sets the argument anew, or if the other puts its value back.
    std::erase_if(kernel.overwritten, [&](const Overwritten& each) {
      return each.index == set.index && (each.thread == now.thread || each.value == now.value);
    });
    const auto [entry, added] = kernel.unused.try_emplace(set.index % 65536, now);
    const Setting before = std::exchange(entry->second, now);
    if (before.thread != now.thread && before.value != now.value &&
        kernel.overwritten.size() < kMaxOverwritten) {
      kernel.overwritten.push_back({set.index, before.thread, now.thread, before.value});
    }
  }

  void OnEnqueue(const Process& process, const Command& command,
                 const rec::Enqueue& record) override {
    if (!command.shape->variant) return;
    State& state = states_[process];
    state.just_set = 0;
    const auto found = state.threaded ? state.kernels.find(record.kernel) : state.kernels.end();
    if (found == state.kernels.end()) return;
    Shared& kernel = found->second;
    const auto lost = std::ranges::find(kernel.overwritten, command.thread, &Overwritten::thread);
    // A sound launch may be the one that they were set for, whichever thread makes it.
    if (lost == kernel.overwritten.end()) return kernel.unused.clear();
    Report(process, command, *lost);
    std::erase_if(kernel.overwritten,
                  [&](const Overwritten& each) { return each.thread == command.thread; });
  }

  void OnReleased(const Process& process, const Object& object) override {
    if (object.type != Kernel::kType) return;
    State& state = states_[process];
    state.kernels.erase(object.handle);
    if (state.setting == object.handle) state.just_set = 0;
  }

  void OnGap(const Process& process, bool) override {
    states_[process].kernels.clear();
    states_[process].just_set = 0;
  }

  void Annotate(const Process& process, const Finding& finding, Annotations annotations) override {
    if (finding.kind != FindingKind::kSharedKernel || !finding.command) return;
    if (const uint64_t count = states_[process].reported[finding.command->variant->id]; count > 1)
      annotations.evidence.push_back({"finding.such-launches"_phrase, {{"count", count}}});
  }

 private:
  struct Setting {
    uint32_t thread = 0;
    uint64_t value = 0;
  };
  struct Overwritten {
    uint32_t index = 0, thread = 0, by = 0;
    uint64_t value = 0;  // As `thread` had set it.
  };
  struct Shared {
    std::unordered_map<uint32_t, Setting> unused;  // By index: those that no launch has used.
    std::vector<Overwritten> overwritten;
  };
  struct State {
    uint32_t only_thread = 0;
    Handle setting = 0;
    uint64_t just_set = 0;
    std::array<uint64_t, 64> values{};
    bool threaded = false;
    std::unordered_map<Handle, Shared> kernels;
    std::unordered_map<uint32_t, uint64_t> reported;  // How often, by variant.
  };

  void Report(const Process& process, const Command& command, const Overwritten& lost) {
    const Variant& variant = *command.shape->variant;
    const std::string key = "shared-kernel/" + std::to_string(variant.id);
    if (++states_[process].reported[variant.id] > 1) return;
    Finding finding{FindingKind::kSharedKernel,
                    {"shared-kernel.argument-overwritten"_phrase,
                     Subject::Of(*command.shape),
                     {{"thread", uint64_t{lost.thread}},
                      {"other", uint64_t{lost.by}},
                      {"argument", NameOfArgument(variant, command.arguments, lost.index)}}},
                    Severity::kWarning};
    finding.Blame(Snapshot(process, command));
    finding.advice = "shared-kernel.advice-clone"_phrase;
    findings().Publish(process, key, std::move(finding));
  }

  PerProcess<State> states_;
};

const RegisterRule<SharedKernel> kSharedKernelRule("shared-kernel");

}  // namespace
}  // namespace clwatch
