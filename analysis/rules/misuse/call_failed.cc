// call-failed: a launch, transfer, argument or creation was refused, and no retry made up for it.
// Programs probe and tune, so a refusal is reported only once they have had time to try again.
#include <algorithm>

#include "analysis/apis/dialect.h"
#include "analysis/misuse/refusal.h"
#include "analysis/rule.h"
#include "base/units.h"

namespace clwatch {
namespace {

constexpr size_t kMaxRefusals = 64;

// What a call was for. A later call that succeeds with the same aim may make up for it.
struct Aim {
  Role role{};
  Api api{};
  std::shared_ptr<const Variant> kernel;
  std::shared_ptr<const Shape> launch;
  uint64_t target = 0;  // The argument's index, or the memory's id.

  static Aim Of(const Process& process, const Call& call, const Command* command) {
    Aim aim{call.role, call.api};
    if (const auto found = process.kernels.find(call.set_arg.kernel);
        found != process.kernels.end()) {
      aim.kernel = found->second->variant;
      aim.target = call.set_arg.index;
    } else if (command != nullptr && command->shape->variant) {
      aim.kernel = command->shape->variant;
      aim.launch = command->shape;
    } else if (command != nullptr && !command->uses.empty()) {
      aim.target = command->uses.back().memory->id;
    }
    return aim;
  }

  bool creates() const { return role == Role::kCreate || role == Role::kAllocate; }
  bool Matches(const Aim& other) const {
    if (role != other.role || !kernel != !other.kernel) return false;
    if (creates()) return true;
    return target == other.target &&
           (kernel ? kernel->name == other.kernel->name : target != 0 || api == other.api);
  }
};

// A tuner varies how the work is done. A launch that differs only in how much there is, is other
// work.
bool IsOtherWay(const Shape& refused, const Shape& accepted) {
  return accepted.variant && accepted.variant->name == refused.variant->name &&
         (accepted.variant != refused.variant || accepted.local != refused.local ||
          accepted.global == refused.global);
}

struct Refusal {
  Aim aim;
  StackId site = 0;
  uint32_t thread = 0;
  Finding finding;
  uint64_t count = 0, followers = 0;
  bool latest = true;  // Its thread has had no other command accepted since.
  bool made_up = false;
  bool changed = true, published = false;
};

class CallFailed : public Rule {
 public:
  bool WantsCalls(Role role) const override {
    return role != Role::kQuery && role != Role::kPoll && role != Role::kRetain &&
           role != Role::kRelease && role != Role::kOther;
  }

  void OnCallBegin(const Process& process, const Call& call) override {
    if (call.role == Role::kBuild) ++states_[process].builds_open;
  }

  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    if (call.role == Role::kBuild) return OnBuildEnd(process, result.result);
    if (result.result == 0) {
      if (any_refused_) OnAccepted(process, call);
    } else if (call.role != Role::kEnqueue) {
      OnRefused(process, call, nullptr, result.result);
    }
  }

  void OnCommandEnd(const Process& process, const Command& command) override {
    if (command.outcome != Command::Outcome::kRejected) return;
    const Call* call = process.CurrentCall(/*returned=*/true);
    if (call != nullptr) OnRefused(process, *call, &command, command.status);
  }

  void OnGap(const Process& process, bool dropped) override {
    State& state = states_[process];
    state.builds_open = 0;
    // The retry may be among what is missing.
    std::erase_if(state.refusals, [&](const Refusal& each) { return dropped || !each.published; });
  }

  void OnTick(const Process& process) override { PublishDue(process, /*last=*/false); }
  void OnLastWord(const Process& process) override { PublishDue(process, /*last=*/true); }

 private:
  struct State {
    std::vector<Refusal> refusals;
    bool other_failure = false;  // One that another rule reports, and that leaves a bad object.
    uint64_t builds_open = 0;
    Nanos last_build = 0;
  };

  void OnBuildEnd(const Process& process, int32_t result) {
    State& state = states_[process];
    state.builds_open -= state.builds_open != 0;
    state.last_build = process.now;
    state.other_failure |= result != 0;
  }

  void OnRefused(const Process& process, const Call& call, const Command* command, int32_t code) {
    const ResultClass result = ClassOf(call.api, code);
    State& state = states_[process];
    const Memory* memory = call.made ? call.made->As<Memory>() : nullptr;
    const bool no_queue =
        result == ResultClass::kQueueLost && (!call.object || call.object->id == 0);
    const bool exhausted =
        result == ResultClass::kExhausted && (command != nullptr || call.role == Role::kCreate);
    const bool too_large =
        result == ResultClass::kTooLarge && memory != nullptr && memory->size != 0;
    if (too_large || !(IsRefusal(result) || no_queue || exhausted)) {
      state.other_failure |= call.role == Role::kAllocate;
      return;
    }
    if (call.role == Role::kWaitEvents && call.awaited.empty()) return;
    const bool is_null = !NullOperand(call, command).empty();
    if ((result == ResultClass::kBadObject || no_queue) && FollowsFromEarlier(state, call, is_null))
      return;

    const Aim aim = Aim::Of(process, call, command);
    auto refusal = std::ranges::find_if(state.refusals, [&](const Refusal& each) {
      return each.site == call.stack && each.aim.api == aim.api &&
             (!aim.kernel || each.aim.Matches(aim));
    });
    if (refusal == state.refusals.end()) {
      if (state.refusals.size() == kMaxRefusals) return;
      refusal = state.refusals.insert(refusal, {.site = call.stack, .made_up = true});
    }
    if (refusal->made_up) {
      *refusal = {.aim = aim,
                  .site = call.stack,
                  .thread = call.thread,
                  .finding = Describe(process, call, command, code),
                  .published = refusal->published};
    }
    ++refusal->count;
    refusal->latest = refusal->changed = any_refused_ = true;
  }

  // A creation that seemed made up for was not, if the null that it gave is used.
  static bool FollowsFromEarlier(State& state, const Call& call, bool is_null) {
    if (state.other_failure && (is_null || call.role == Role::kCreate)) return true;
    for (Refusal& earlier : state.refusals) {
      if (earlier.site == call.stack) continue;
      if (earlier.made_up && !(is_null && earlier.aim.creates())) continue;
      earlier.made_up = false;
      earlier.changed = true;
      earlier.finding.severity = Severity::kWarning;
      ++earlier.followers;
      return true;
    }
    return false;
  }

  void OnAccepted(const Process& process, const Call& call) {
    std::vector<Refusal>& refusals = states_[process].refusals;
    if (std::ranges::all_of(refusals, &Refusal::made_up)) return;
    const Command* command = process.commands.Find(call.command);
    const Aim aim = Aim::Of(process, call, command);
    for (Refusal& refusal : refusals) {
      if (refusal.made_up) continue;
      const bool latest = refusal.latest;
      if (refusal.thread == call.thread && command != nullptr &&
          !aim.launch == !refusal.aim.launch) {
        refusal.latest = false;
      }
      if (!refusal.aim.Matches(aim) || (aim.creates() && refusal.followers != 0)) continue;
      if (aim.launch && !IsOtherWay(*refusal.aim.launch, *aim.launch)) continue;
      if (latest || command == nullptr) {
        refusal.made_up = true;
        Statement outcome = refusal.finding.statement;
        outcome.cause = Cause::kMadeUpFor;
        findings().Resolve(process, KeyOf(refusal), std::move(outcome));
      } else if (aim.launch && refusal.finding.severity != Severity::kNote) {
        Soften(refusal.finding);
        refusal.changed = true;
      }
    }
  }

  static void Soften(Finding& finding) {
    finding.severity = Severity::kNote;
    finding.evidence.push_back({"Unless", "this was a trial: the kernel also ran in another way"});
  }

  static Finding Describe(const Process& process, const Call& call, const Command* command,
                          int32_t code) {
    Finding finding{FindingKind::kCallFailed,
                    {Cause::kRefused,
                     command != nullptr && command->shape->variant ? Subject::Of(*command->shape)
                                                                   : Subject::Of(call.api),
                     {{"error", DescribeError(call.api, code)}}},
                    Severity::kWarning};
    if (std::string why = ExplainRefusal(process, call, command); !why.empty()) {
      finding.statement.Set("why", std::move(why));
    }
    finding.At(process.StackOf(call.stack), "called");
    finding.began = call.begin;
    finding.advice = "mend that call, and check its result: what it was to do was never done";
    const Memory* memory = call.made ? call.made->As<Memory>() : nullptr;
    bool empty =
        memory != nullptr && memory->size == 0 && memory->kind == rec::Memory::Kind::kBuffer;
    if (command != nullptr) {
      finding.Blame(Snapshot(process, *command));
      const Shape& shape = *command->shape;
      empty = shape.variant ? std::ranges::count(shape.global, 0) != 0
                            : shape.bytes == 0 && !command->uses.empty();
      const auto ran = [&](const auto& other) {
        return other->completed != 0 && other.get() != &shape && other->stack == shape.stack &&
               IsOtherWay(shape, *other);
      };
      if (shape.variant && std::ranges::any_of(process.shapes, ran)) Soften(finding);
    }
    // With nothing to do, nothing was left undone.
    if (empty) finding.severity = Severity::kNote;
    return finding;
  }

  static std::string KeyOf(const Refusal& refusal) {
    const std::string kernel = refusal.aim.kernel ? refusal.aim.kernel->name : "";
    return "call-failed/" + std::to_string(refusal.site) + "/" +
           std::string(InfoOf(refusal.aim.api).name) + "/" + kernel;
  }

  void PublishDue(const Process& process, bool last) {
    if (!any_refused_) return;
    State& state = states_[process];
    for (Refusal& refusal : state.refusals) {
      const Nanos waited = process.AwakeSince(std::max(refusal.finding.began, state.last_build));
      const bool due = last || (state.builds_open == 0 && waited >= process.settings.stall_after);
      if (refusal.made_up || !refusal.changed || !due) continue;
      refusal.changed = false;
      refusal.published = true;
      Finding finding = refusal.finding;
      if (refusal.count > 1)
        finding.evidence.push_back(
            {"In all", Counted(refusal.count, "refusal") + " at this call site"});
      if (refusal.followers != 0) {
        finding.evidence.push_back(
            {"Then", Counted(refusal.followers, "later call") + " failed for want of it"});
      }
      findings().Publish(process, KeyOf(refusal), std::move(finding));
    }
  }

  PerProcess<State> states_;
  bool any_refused_ = false;  // Spares healthy runs a look-up for each call.
};

const RegisterRule<CallFailed> kCallFailedRule("call-failed");

}  // namespace
}  // namespace clwatch
