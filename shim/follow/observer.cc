#include "shim/follow/observer.h"

#include <ctime>

#include "base/doorbell.h"
#include "shim/background.h"
#include "shim/exit.h"
#include "shim/scribe/scribe.h"
#include "shim/session.h"
#include "shim/stacks/stacks.h"

namespace clwatch::shim {
namespace {

constinit thread_local bool is_cleaner [[gnu::tls_model("initial-exec")]] = false;

// cuda-gdb attaches by a call that it forces on the process, while all threads run. A query
// must not meet the driver in that state.
bool DebuggerIsDue(const Session& session) {
  const uint32_t until = session.segment().keep_out_until;
  return until != 0 && static_cast<uint32_t>(std::time(nullptr)) < until;
}

}  // namespace

template <typename Condition>
void Observer::AwaitBriefly(Condition condition) {
  constexpr Nanos kLongest = 250 * kMillisecond;
  for (const Nanos start = MonotonicNow(); !condition() && MonotonicNow() - start < kLongest;) {
    Doze(100 * kMicrosecond);
  }
}

void Observer::Add(Observed& work) {
  NoticeExitBeforeDriver();
  Observed* first = first_;
  do {
    work.next_observed_ = first;
  } while (!first_.compare_exchange_weak(first, &work));
  if (first) return;
  looked_at_ = MonotonicNow();
  if (!StartThread("clwatch-observe", [this] { Run(); })) {
    Warn("cannot start a thread; stalls in this process will go unnoticed");
  }
}

void Observer::Run() {
  while (true) {
    const uint32_t rung = bell_;
    // Set before `stopped_` is read, so that Quiesce can wait for it to clear.
    looking_ = true;
    if ((!stopped_ || exit_waiters_ > 0) && !DebuggerIsDue(session_)) LookAtAll();
    looking_ = false;
    AwaitRing(bell_, rung, kPeriod);
  }
}

void Observer::LookAtAll() {
  using enum Observed::Activity;
  const Nanos now = MonotonicNow();
  bool work = false, stale = false, blocked = false, needs_clean_up = false;
  for (Observed* next = first_; next; next = next->next_observed_) {
    const Observed::Activity activity = next->Look(now);
    work |= activity != kIdle;
    stale |= activity == kStale;
    blocked |= activity == kBlocked;
    needs_clean_up |= next->NeedsCleanUp();
  }
  if (needs_clean_up) WakeCleaner();
  // A driver that compiles at launch shows that it has finished by loading the result.
  if (work) session_.stacks().PublishModulesIfFree();
  sees_work_ = work;
  blocked_ = blocked;
  if (!blocked) looked_at_ = now;
  if (stale) session_.scribe().RequestSync();
}

void Observer::WakeCleaner() {
  if (!has_cleaner_.exchange(true)) {
    has_cleaner_ = StartThread("clwatch-clean", [this] { RunCleaner(); });
  }
  Ring(clean_up_bell_);
}

bool Observer::NeedsCleanUp() const {
  for (const Observed* next = first_; next; next = next->next_observed_) {
    if (next->NeedsCleanUp()) return true;
  }
  return cleaning_;
}

void Observer::CleanUpNow() {
  // A release by the cleaner can run one of the program's callbacks.
  if (stopped_ || is_cleaner || !NeedsCleanUp()) return;
  const uint32_t earlier = clean_up_bell_;
  WakeCleaner();
  AwaitBriefly([&] { return static_cast<int32_t>(cleaned_up_ - earlier) > 0; });
}

void Observer::RunCleaner() {
  is_cleaner = true;
  while (true) {
    const uint32_t rung = clean_up_bell_;
    cleaning_ = true;
    for (Observed* next = first_; next; next = next->next_observed_) next->CleanUp(stopped_);
    if (lock_check_due_.exchange(false) && !DebuggerIsDue(session_)) CheckLock();
    cleaning_ = false;
    cleaned_up_ = rung;
    AwaitRing(clean_up_bell_, rung, 3600 * kSecond);
  }
}

void Observer::CheckLockSoon() {
  lock_check_due_ = true;
  Ring(clean_up_bell_);
}

void Observer::CheckLock() {
  bool locked = false;
  for (Observed* next = first_; next && !stopped_; next = next->next_observed_)
    locked = locked || next->IsLocked();
  locked_ = locked;
}

void Observer::GiveWayToDebugger() const {
  while (DebuggerIsDue(session_)) Doze(5 * kMillisecond);
}

void Observer::LookNow() {
  const Nanos asked = MonotonicNow();
  Ring(bell_);
  AwaitBriefly([&] { return !first_ || looked_at_ >= asked; });
}

void Observer::Quiesce() {
  LookNow();
  stopped_ = true;
  AwaitBriefly([&] { return !looking_ && !cleaning_; });
}

Observer::WaitScope::WaitScope(Session& session)
    : observer_(session.observer()), exiting_(session.exiting()) {
  ++observer_.waiters_;
  if (exiting_) ++observer_.exit_waiters_;
}

Observer::WaitScope::~WaitScope() {
  --observer_.waiters_;
  if (exiting_ && --observer_.exit_waiters_ == 0) {
    AwaitBriefly([this] { return !observer_.looking_; });
  }
}

}  // namespace clwatch::shim
