// fork-after-init: a child uses a driver that its parent set up. The driver's threads, and its link
// to the device, did not come along.
#include <algorithm>

#include "analysis/apis/dialect.h"
#include "analysis/rule.h"

namespace clwatch {
namespace {

constexpr const char* kForkKey = "fork-after-init";

// Releasing does not count: a child's destructors do that without meaning to.
bool UsesParentsObject(const Process& process, const Call& call) {
  if (!DialectOf(call.api).lost_in_fork || process.losses != 0) return false;
  const Queue* queue = call.On<Queue>();
  switch (call.role) {
    case Role::kEnqueue:
    case Role::kFlush:
    case Role::kFinish:
      return queue != nullptr && (queue->id == 0 || !queue->context);
    case Role::kWaitEvents:
      return !call.awaited.empty() && call.awaited.front() == Dependency{};
    default:
      return false;
  }
}

class ForkAfterInit : public Rule {
 public:
  bool WantsCommands(ApiFamily family) const override {
    return DialectOf(family).CanJudge(FindingKind::kForkAfterInit);
  }

  bool WantsCalls(Role role) const override {
    return role == Role::kEnqueue || role == Role::kFlush || role == Role::kFinish ||
           role == Role::kWaitEvents;
  }

  void OnCallBegin(const Process& process, const Call& call) override {
    if (!process.forked_after_init || used_[process] || !UsesParentsObject(process, call)) return;
    used_[process] = true;
    Finding finding{FindingKind::kForkAfterInit,
                    Forked(process, "fork.uses-parent"_phrase, Subject::Of(call.api)),
                    Severity::kWarning};
    finding.advice = "fork.advice-spawn"_phrase;
    finding.At(process.StackOf(call.stack), "called");
    findings().Publish(process, kForkKey, std::move(finding));
  }

  void OnFindingsChanged(const Process& process) override {
    if (!process.forked_after_init) return;
    findings().Restate(process, kForkKey,
                       [&](const Finding& each) { return CauseOf(process, each); });
  }

 private:
  // Even objects that the child made itself wait for threads that it does not have. So the fork is
  // the cause of a stall there, unless the driver has shown that it works.
  std::optional<Finding> CauseOf(const Process& process, const Finding& stall) {
    if (!stall.stall || stall.kind == FindingKind::kUnsetUserEvent) return std::nullopt;
    const bool running = stall.command && stall.command->status == rec::kRunning;
    if (running || (!used_[process] && HasCompletedWork(process))) return std::nullopt;

    Finding finding = stall;
    finding.evidence.insert(finding.evidence.begin(),
                            Evidence{"fork.stuck"_phrase, {{"stall", stall.statement}}});
    finding.kind = FindingKind::kForkAfterInit;
    finding.statement = Forked(process, "fork.hangs"_phrase, stall.statement.subject);
    finding.confidence = used_[process] ? Confidence::kProven : Confidence::kLikely;
    finding.advice = "fork.advice-spawn"_phrase;
    return finding;
  }

  static Statement Forked(const Process& process, Phrase phrase, const Subject& subject) {
    return {phrase, subject, {{"pid", process.pid}, {"parent", process.parent_pid}}};
  }

  static bool HasCompletedWork(const Process& process) {
    return std::ranges::any_of(process.shapes, [](auto& shape) { return shape->completed != 0; });
  }

  PerProcess<bool> used_;
};

const RegisterRule<ForkAfterInit> kForkAfterInitRule("fork-after-init");

}  // namespace
}  // namespace clwatch
