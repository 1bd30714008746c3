#include "analysis/findings/explains.h"

#include <algorithm>

namespace clwatch {
namespace {

bool Says(const Finding& finding, Phrase phrase) { return finding.statement.phrase == phrase; }

// The driver passes the failure on as an error, which looks like a lost device. While its later
// calls keep timing out, a launch also looks hung.
bool MailboxTimeoutExplains(const Finding& timeout, const Finding& effect) {
  constexpr Nanos kLongestCall = 4 * kSecond;
  if (effect.kind == FindingKind::kDeviceLost)
    return !effect.stall && effect.began >= timeout.began;
  if (effect.kind != FindingKind::kKernelHang) return false;
  const bool still_failing = effect.updated >= timeout.began &&
                             effect.updated - timeout.last_seen < kLongestCall &&
                             Says(timeout, "mailbox.timed-out"_phrase);
  return still_failing || (effect.time <= timeout.time && effect.Blames(timeout.command));
}

// The driver's own word is better proof than a changed result, and that is better than a guess
// from timing.
bool EarlyReturnExplains(const Finding& proof, const Finding& effect) {
  if (Says(proof, "early-return.still-unfinished"_phrase) ||
      Says(proof, "mailbox.job-unfinished"_phrase))
    return Says(effect, "early-return.result-changed"_phrase) ||
           Says(effect, "mailbox.job-unfinished"_phrase);
  return Says(proof, "early-return.result-changed"_phrase) &&
         Says(effect, "early-return.too-quick"_phrase) && proof.command &&
         proof.command->stack == effect.command->stack &&
         proof.command->variant == effect.command->variant;
}

// Launches with each other's buffers are unordered too, but ordering them mends nothing.
bool SharedKernelExplains(const Finding& shared, const Finding& effect) {
  return effect.kind == FindingKind::kUnorderedAccess && shared.command &&
         std::ranges::count(effect.kernels, shared.command->variant) != 0;
}

// A refusal or a crash is only what came of it.
bool InvalidObjectExplains(const Finding& misuse, const Finding& effect) {
  if (effect.kind == FindingKind::kCallFailed)
    return effect.stack && std::ranges::count(misuse.refused_at, effect.stack->id) != 0;
  return misuse.crashed && effect.Has(KindInfo::kFatal);
}

// A site that is known to leak needs no second finding for what its objects keep alive.
bool LeakExplains(const Finding& leak, const Finding& effect) {
  return Says(effect, "object-leak.contexts-kept"_phrase) && leak.stack == effect.stack &&
         leak.severity != Severity::kNote;
}

// Once a job is stuck, its ranks cannot exit cleanly either: the library waits for the others.
bool StuckJobExplains(const Finding& stuck, const Finding& effect) {
  return !stuck.resolved && !stuck.speaks_for.empty() && effect.kind == FindingKind::kExitHang;
}

// Ranks whose kernels wait for each other all find the same cause. The first to find it speaks.
bool PartnerExplains(const Finding& stuck, const Finding& effect) {
  return !stuck.resolved && effect.kind == stuck.kind && effect.process != stuck.process &&
         effect.command && std::ranges::count(stuck.kernels, effect.command->variant) != 0 &&
         (effect.kernels.empty() || stuck.id < effect.id);
}

// Ranks keep in step, so each sees the slowdown that has been restated for the whole job.
bool JobSlowdownExplains(const Finding& of_job, const Finding& effect) {
  return of_job.restates != 0 && effect.kind == FindingKind::kSlowdown && effect.restates == 0 &&
         effect.began < of_job.updated && !Says(effect, "straggler.late"_phrase);
}

// A straggler slows the whole job when it appears. A slowdown at another time has another cause.
bool StragglerExplains(const Finding& straggler, const Finding& effect) {
  constexpr Nanos kMargin = 30 * kSecond;
  const bool same_time = effect.began <= straggler.time &&
                         effect.time >= straggler.began - kMargin &&
                         effect.time <= straggler.time + kMargin;
  return Says(straggler, "straggler.late"_phrase) && Says(effect, "slowdown.step-slowed"_phrase) &&
         (same_time || effect.ranks == straggler.ranks);
}

// A lost device refuses all that follows, until the program makes a new context. The stall that its
// reset ended is the same trouble, and so is the death of the process.
bool DeviceLostExplains(const Finding& lost, const Finding& effect) {
  if (lost.is_death) return false;
  if (effect.stall && effect.kind != lost.kind) return effect.Blames(lost.likeliest());
  const bool while_lost =
      effect.began >= lost.began && (lost.last_seen == 0 || effect.began < lost.last_seen);
  return while_lost && (effect.kind == FindingKind::kCallFailed || effect.kind == lost.kind);
}

// With no device, or no graph, the calls that need it fail too.
bool RefusalExplains(const Finding& refusal, const Finding& effect) {
  if (effect.kind != FindingKind::kCallFailed) return false;
  if (Says(refusal, "refusal.cannot-start"_phrase)) return effect.began >= refusal.began;
  return effect.stack && std::ranges::count(refusal.refused_at, effect.stack->id) != 0;
}

// A process that was stuck dies of that. A crash is put down to a call only if nothing else is
// fatal.
bool ExplainsDeath(const Finding& cause, const Finding& death) {
  return !cause.resolved &&
         (cause.stall || (death.kind == FindingKind::kCrashInCall && cause.Has(KindInfo::kFatal)));
}

// The other ranks only wait for one that is stuck on the host.
bool HostStallExplains(const Finding& stall, const Finding& effect) {
  return !stall.resolved && effect.kind == FindingKind::kCollectiveHang && !effect.ranks.empty() &&
         std::ranges::includes(stall.ranks, effect.ranks);
}

// That the program failed is news only if nothing tells why.
bool ExplainsFailure(const Finding& cause) {
  const bool is_refusal =
      cause.kind == FindingKind::kCallFailed && cause.severity != Severity::kNote;
  return !cause.resolved && (cause.severity == Severity::kError || cause.is_death || is_refusal);
}

}  // namespace

bool Explains(const Finding& cause, const Finding& effect) {
  if (cause.id == effect.id || cause.withdrawn()) return false;
  // A restatement knows more than its original, and so may also be milder.
  if (cause.restates == effect.id) return true;
  if (cause.severity > effect.severity) return false;
  if (cause.restates != 0 && cause.restates == effect.restates) return true;
  if (cause.process != effect.process &&
      !std::ranges::binary_search(cause.speaks_for, effect.process))
    return false;
  if (effect.is_death && ExplainsDeath(cause, effect)) return true;
  if (effect.kind == FindingKind::kProgramFailed) return ExplainsFailure(cause);
  switch (cause.kind) {
    case FindingKind::kHostStall:
      return HostStallExplains(cause, effect);
    case FindingKind::kCallFailed:
      return RefusalExplains(cause, effect);
    case FindingKind::kDeviceLost:
      return DeviceLostExplains(cause, effect);
    case FindingKind::kCollectiveHang:
    case FindingKind::kCollectiveMismatch:
    case FindingKind::kKernelHang:
    case FindingKind::kTransferHang:
      return StuckJobExplains(cause, effect) || PartnerExplains(cause, effect);
    case FindingKind::kSlowdown:
      return JobSlowdownExplains(cause, effect) || StragglerExplains(cause, effect);
    case FindingKind::kEarlyReturn:
      return EarlyReturnExplains(cause, effect);
    case FindingKind::kEventLeak:
    case FindingKind::kMemoryLeak:
    case FindingKind::kObjectLeak:
      return LeakExplains(cause, effect);
    case FindingKind::kForkAfterInit:
      return cause.stall && effect.kind == FindingKind::kForkAfterInit && !effect.stall;
    case FindingKind::kInvalidObject:
      return InvalidObjectExplains(cause, effect);
    case FindingKind::kMailboxTimeout:
      return MailboxTimeoutExplains(cause, effect);
    case FindingKind::kSharedKernel:
      return SharedKernelExplains(cause, effect);
    default:
      return false;
  }
}

}  // namespace clwatch
