#include "watchdog/probes/thread_stacks.h"

#include <algorithm>

#include "base/clock.h"
#include "watchdog/background.h"

namespace clwatch {
namespace {

constexpr Nanos kLookTimeout = 1500 * kMillisecond, kNextTickTimeout = 400 * kMillisecond;
// Stalls that come and go for weeks must not fill the notes, nor a large job cost a thread a rank.
constexpr size_t kMaxLooks = 100, kMaxPendingLooks = 64;

class ThreadStacksProbe : public Probe {
 public:
  explicit ThreadStacksProbe(const ThreadStacks& stacks) : stacks_(stacks) {}

  // A late rank's stack enters the finding only with the next tick.
  bool Poll(const Finding& finding, Nanos now) override {
    if (stacks_.Busy()) return false;
    if (done_at_ == 0) done_at_ = now;
    const bool lacks_stack =
        finding.statement.phrase == "collective.not-arrived"_phrase && finding.threads.empty();
    return !lacks_stack || now - done_at_ >= kNextTickTimeout;
  }

 private:
  const ThreadStacks& stacks_;
  Nanos done_at_ = 0;
};

}  // namespace

ProbeType ThreadStacks::AsProbe() {
  return {.when = ProbeType::When::kBeforeAnnouncing,
          .timeout = kLookTimeout + kNextTickTimeout,
          .start = [this](const Finding& finding) {
            const bool for_note = finding.severity != Severity::kError;
            WatchedProcess* watched = processes_.Find(finding.process);
            const bool of_ranks = finding.Has(KindInfo::kOfRanks);
            if (watched && !watched->peer() && !(of_ranks && is_skipped_(watched->process())))
              Take(*watched, for_note);
            if (of_ranks || !finding.ranks.empty()) TakeOfRanks(for_note);
            return std::make_unique<ThreadStacksProbe>(*this);
          }};
}

void ThreadStacks::Take(WatchedProcess& watched, bool for_note) {
  const Process& process = watched.process();
  LookCounts& counts = counts_[process];
  if (watched.gone() || !watched.verified() || pending_.size() == kMaxPendingLooks ||
      std::ranges::find(pending_, process.index, &Pending::process) != pending_.end() ||
      ++(for_note ? counts.for_notes : counts.others) > kMaxLooks) {
    return;
  }
  const Nanos now = MonotonicNow();
  try {
    pending_.push_back({process.index, now, process.started + now - process.uptime,
                        InBackground([pid = watched.pid()] { return LookAtThreads(pid); })});
  } catch (const std::system_error&) {
    // Out of threads: the verdict matters more.
  }
}

// Ranks with empty queues come first, since the others only wait.
void ThreadStacks::TakeOfRanks(bool for_note) {
  for (const bool idle : {true, false}) {
    for (WatchedProcess& each : processes_.all()) {
      if (!each.peer() && (each.process().commands.size() == 0) == idle && each.IsRank() &&
          !is_skipped_(each.process())) {
        Take(each, for_note);
      }
    }
  }
}

void ThreadStacks::Collect() {
  pending_.remove_if([&](Pending& pending) {
    if (!IsReady(pending.look)) return false;
    if (WatchedProcess* watched = processes_.Find(pending.process)) {
      watched->AddSnapshot(SnapshotOf(pending.look.get(), pending.taken,
                                      watched->process().executable, symbolizer_));
    }
    return true;
  });
}

bool ThreadStacks::Busy() const {
  return !pending_.empty() && MonotonicNow() - pending_.back().started_at < kLookTimeout;
}

}  // namespace clwatch
