// The probe that takes the stacks of a stalled process's threads, or of all ranks of its job.
#pragma once

#include <functional>
#include <future>
#include <list>
#include <utility>

#include "watchdog/probes/probe.h"
#include "watchdog/processes/process_set.h"
#include "watchdog/threads/look.h"

namespace clwatch {

// Findings that want the stacks of one process at the same time share one look.
class ThreadStacks {
 public:
  ThreadStacks(ProcessSet& processes, Symbolizer& symbolizer)
      : processes_(processes), symbolizer_(symbolizer) {}

  ProbeType AsProbe();

  // Leaves such ranks out when it is their job that has stalled.
  void Skip(std::function<bool(const Process&)> is_skipped) { is_skipped_ = std::move(is_skipped); }

  // Starts a look in the background. Looks for a finding that is only a note have a limit of
  // their own, so that they never use up those for a real hang.
  void Take(WatchedProcess& watched, bool for_note = false);

  // Call each round: stores the looks that are done, also those whose probe has timed out.
  void Collect();

  // Whether a look is under way that is not yet overdue.
  bool Busy() const;

 private:
  struct Pending {
    size_t process = 0;
    Nanos started_at = 0;  // By our monotonic clock,
    Nanos taken = 0;       // and by the process's.
    std::future<Look> look;
  };
  struct LookCounts {
    size_t for_notes = 0, others = 0;
  };

  void TakeOfRanks(bool for_note);

  ProcessSet& processes_;
  Symbolizer& symbolizer_;
  std::list<Pending> pending_;
  PerProcess<LookCounts> counts_;
  std::function<bool(const Process&)> is_skipped_ = [](const Process&) { return false; };
};

}  // namespace clwatch
