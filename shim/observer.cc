#include "shim/observer.h"

#include "shim/background.h"
#include "shim/exit.h"
#include "shim/scribe.h"
#include "shim/session.h"
#include "shim/stacks.h"
#include "trace/doorbell.h"

namespace clwatch::shim {
namespace {

constexpr Nanos kPeriod = 40 * kMillisecond;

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
    // Raised before the check, so that whoever forbids looking can wait for it to fall.
    looking_ = true;
    if (!stopped_ || exit_waiters_ > 0) LookAtAll();
    looking_ = false;
    AwaitRing(bell_, rung, kPeriod);
  }
}

void Observer::LookAtAll() {
  using enum Observed::Sight;
  const Nanos now = MonotonicNow();
  bool work = false, stale = false, blocked = false, untidy = false;
  for (Observed* next = first_; next; next = next->next_observed_) {
    const Observed::Sight sight = next->Look(now);
    work |= sight != kIdle;
    stale |= sight == kStale;
    blocked |= sight == kBlocked;
    untidy |= next->Untidy();
  }
  if (untidy) WakeTidier();
  // A driver that compiles at launch shows that it has finished by loading the result.
  if (work) session_.stacks().PublishModulesIfFree();
  sees_work_ = work;
  blocked_ = blocked;
  if (!blocked) looked_at_ = now;
  if (stale) session_.scribe().RequestSync();
}

void Observer::WakeTidier() {
  if (!has_tidier_) has_tidier_ = StartThread("clwatch-tidy", [this] { RunTidier(); });
  Ring(tidy_bell_);
}

void Observer::RunTidier() {
  while (true) {
    const uint32_t rung = tidy_bell_;
    tidying_ = true;
    for (Observed* next = first_; next; next = next->next_observed_) next->Tidy(stopped_);
    tidying_ = false;
    AwaitRing(tidy_bell_, rung, 3600 * kSecond);
  }
}

void Observer::Quiesce() {
  if (first_) {
    const Nanos asked = MonotonicNow();
    Ring(bell_);
    AwaitBriefly([&] { return looked_at_ >= asked; });
  }
  stopped_ = true;
  AwaitBriefly([&] { return !looking_ && !tidying_; });
}

Observer::WaitScope::WaitScope(Session& session)
    : observer_(session.exiting() ? &session.observer() : nullptr) {
  if (observer_) ++observer_->exit_waiters_;
}

Observer::WaitScope::~WaitScope() {
  if (observer_ && --observer_->exit_waiters_ == 0) {
    AwaitBriefly([this] { return !observer_->looking_; });
  }
}

}  // namespace clwatch::shim
