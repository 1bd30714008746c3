// fork-after-init: a child uses OpenCL that its parent set up. The driver's threads, and its link
// to the device, did not come along.
#include "analysis/rule.h"

namespace clwatch {
namespace {

constexpr const char* kKind = "fork-after-init";
constexpr const char* kForkAdvice =
    "fork before the first OpenCL call, or exec in the child (in Python, use the \"spawn\" start "
    "method of multiprocessing)";

// Releasing does not count: a child's destructors do that without meaning to.
bool UsesParentsObject(const Process& process, const Call& call) {
  if (!IsOpenCl(call.api) || process.losses != 0) return false;
  const Queue* queue = call.object ? call.object->As<Queue>() : nullptr;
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
  bool WantsCalls(Role role) const override {
    return role == Role::kEnqueue || role == Role::kFlush || role == Role::kFinish ||
           role == Role::kWaitEvents;
  }

  void OnCallBegin(const Process& process, const Call& call) override {
    if (!process.forked_after_init || used_[process] || !UsesParentsObject(process, call)) return;
    used_[process] = true;
    Finding finding{kKind, Severity::kWarning};
    finding.summary = Origin(process) + ", and calls " + std::string(InfoOf(call.api).name) +
                      " on an object of its parent";
    finding.advice = kForkAdvice;
    finding.stack = process.StackOf(call.stack);
    finding.stack_role = "called";
    findings().Publish(process, kKind, std::move(finding));
  }

  // Even objects that the child made itself wait for threads that it does not have. A stall there
  // is this finding, unless the driver has shown that it works.
  void Annotate(const Process& process, Finding& finding) override {
    if (!process.forked_after_init || !finding.stall || finding.kind == "unset-user-event") return;
    const bool running = finding.command && finding.command->status == rec::kRunning;
    if (running || (!used_[process] && HasCompletedWork(process))) return;

    finding.evidence.insert(finding.evidence.begin(), {"Stuck", finding.summary});
    finding.kind = kKind;
    finding.summary = Origin(process) + ", and hangs: the driver's threads do not survive a fork";
    finding.confidence = used_[process] ? Confidence::kProven : Confidence::kLikely;
    finding.advice = kForkAdvice;
    findings().Withdraw(process, kKind);
  }

 private:
  static std::string Origin(const Process& process) {
    return "process " + std::to_string(process.pid) + " was forked after its parent " +
           std::to_string(process.parent_pid) + " had set up OpenCL";
  }

  static bool HasCompletedWork(const Process& process) {
    for (const auto& shape : process.shapes) {
      if (shape->completed != 0) return true;
    }
    return false;
  }

  PerProcess<bool> used_;
};

const RegisterRule<ForkAfterInit> kForkAfterInitRule("fork-after-init");

}  // namespace
}  // namespace clwatch
