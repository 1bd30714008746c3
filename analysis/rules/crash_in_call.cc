// crash-in-call: the process crashed inside a call, and no other finding explains it.
#include <algorithm>

#include "analysis/model/mentions.h"
#include "analysis/rule.h"
#include "base/notation.h"

namespace clwatch {
namespace {

// A thread that has waited this long is asleep, so another one has crashed.
constexpr Nanos kAsleep = 200 * kMillisecond;

// The latest to begin. Within a callback, the code that runs is the program's own.
const Call* CallThatRuns(const Process& process) {
  const Call* latest = nullptr;
  for (const auto& [id, thread] : process.threads) {
    if (thread.depth == 0) continue;
    if (!thread.callbacks.empty() && thread.callbacks.back().depth >= thread.depth) continue;
    const Call& call = thread.calls().back();
    const bool waits =
        call.role == Role::kFinish || call.role == Role::kWaitEvents || call.command != 0;
    if (waits && process.now - call.begin > kAsleep) continue;
    if (latest == nullptr || call.position > latest->position) latest = &call;
  }
  return latest;
}

class CrashInCall : public Rule {
 public:
  void AfterEnd(const Process& process) override {
    const Call* call = process.crashed() ? CallThatRuns(process) : nullptr;
    const auto explains = [](const Finding* other) {
      return !other->resolved && (other->stall || other->Has(KindInfo::kFatal));
    };
    if (call == nullptr || !process.end || std::ranges::any_of(findings().Of(process), explains))
      return;
    Finding finding{FindingKind::kCrashInCall,
                    {Cause::kCrashedInCall,
                     Subject::Of(call->api),
                     {{"signal", SignalName(process.end->code)}}},
                    Severity::kError,
                    Confidence::kLikely};
    finding.At(process.StackOf(call->stack), "called");
    finding.advice =
        call->role == Role::kBuild
            ? "the driver's compiler crashed: try {no_optimising}, and report the source to its "
              "makers"
            : "check that call's arguments: drivers crash on a released or null handle, and on a "
              "list that is shorter than its count";
    if (call->object) {
      finding.related.push_back({"its " + std::string(NounOf(*call->object)) + " was created",
                                 process.StackOf(call->object->stack)});
    }
    finding.evidence.push_back({"Unless", "another thread crashed at the same time"});
    findings().Publish(process, "crash-in-call", std::move(finding));
  }
};

const RegisterRule<CrashInCall> kCrashInCallRule("crash-in-call");

}  // namespace
}  // namespace clwatch
