// The ranks that this watchdog answers for, and their snapshots.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "analysis/job/capture.h"
#include "watchdog/probes/idle_gpu.h"
#include "watchdog/processes/process_set.h"
#include "watchdog/verdict/announcer.h"

namespace clwatch::exchange {

class OwnRanks {
 public:
  OwnRanks(Engine& engine, ProcessSet& processes, const IdleGpuWatch& idle_gpu,
           Announcer& announcer)
      : source_(*engine.FindRule<job::RankSource>()),
        processes_(processes),
        idle_gpu_(idle_gpu),
        announcer_(announcer) {}

  // Finds them anew. The four below are as of then.
  void Refresh();
  // Whether their job has ranks that are not ours.
  bool spread() const { return spread_; }
  // Changes when a rank comes, ends or joins a communicator.
  uint64_t membership() const { return membership_; }
  Nanos stall_after() const { return stall_after_; }
  // For how long one of them has waited for other ranks, in a collective or on the host.
  Nanos longest_wait() const { return longest_wait_; }

  std::vector<WatchedProcess*> Living() const;
  bool Waits(const Process& process) const { return source_.RankOf(process).Waits(); }

  // An encoded rec::RankSnapshot. Of `options`, only `identity_only` and `kernels` need be set.
  std::string Capture(const WatchedProcess& watched, job::CaptureOptions options) const;
  // The last snapshots of those that have ended, oldest first.
  const std::deque<std::string>& ended() const { return ended_; }

  // Call for each process of ours that has ended, before it is forgotten.
  void OnEnded(WatchedProcess& watched);

 private:
  job::RankSource& source_;
  ProcessSet& processes_;
  const IdleGpuWatch& idle_gpu_;
  Announcer& announcer_;
  std::deque<std::string> ended_;
  uint64_t ended_count_ = 0;
  int64_t last_job_size_ = 0;
  bool spread_ = false;
  uint64_t membership_ = 0;
  Nanos longest_wait_ = 0;
  Nanos stall_after_ = rec::Settings().stall_after;
};

// The present by the clock of the process's trace, which goes no further while it is idle.
Nanos NowOf(const Process& process);

// Writes a record that may be larger than a note, and feeds it to the analysis.
void AddLargeNote(WatchedProcess& watched, RecordType type, const std::string& payload);

}  // namespace clwatch::exchange
