// Looks at the host's side of processes that have stopped giving their GPU work. Unlike the other
// probes it runs before there is any finding, so it backs off and keeps to a budget, and it stores
// a snapshot only if the analysis will find a stall in it.
#pragma once

#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/host/wait_graph.h"
#include "report/symbolizer.h"
#include "watchdog/processes/process_set.h"
#include "watchdog/waits/job_look.h"

namespace clwatch {

class IdleGpuWatch {
 public:
  IdleGpuWatch(const Engine& engine, ProcessSet& processes, Symbolizer& symbolizer);

  // Call each round. It never blocks.
  void Step();

  // A thread that waits for other ranks, none of which is at work on this host. Only the merge of
  // all hosts can tell whether that is a stall.
  struct RankWait {
    std::string thread;  // An encoded rec::HostThread.
    Nanos age = 0;
    Nanos seen_at = 0;  // By our monotonic clock.
  };
  // As of the latest look; null if there is none.
  const RankWait* RankWaitOf(const Process& process) const;

 private:
  // Times are by our monotonic clock.
  struct Spell {
    Nanos began = 0;  // When the GPU fell idle; 0 while it has work.
    Nanos next_look = 0;
    int looks = 0, hurried_looks = 0;
    bool hurried = false;  // The last look saw what may be a stall.
  };
  // The stall in its latest snapshot.
  struct Stored {
    uint32_t identity = 0;
    bool is_error = false;
    Nanos age = 0;
  };
  struct State {
    Spell spell;
    std::optional<Stored> stored;
    size_t snapshots = 0;
    std::optional<RankWait> rank_wait;
  };

  void StartLook(Nanos now);
  void TakeLook(JobLook look, Nanos now);
  // Returns whether there is one that is still younger than --stall-after.
  bool NoteRankWait(const WatchedProcess& watched, const host::HostSnapshot& snapshot,
                    const std::vector<uint32_t>& waiters, Nanos now);
  void Schedule(const Process& process, const host::HostStall* stall, bool suspect, Nanos now);
  void Store(WatchedProcess& watched, const host::HostSnapshot& snapshot,
             const host::HostStall* stall, Nanos now);

  const Engine& engine_;
  ProcessSet& processes_;
  Symbolizer& symbolizer_;
  mutable PerProcess<State> states_;
  const std::shared_ptr<JobLooker> looker_ = std::make_shared<JobLooker>();
  std::future<JobLook> pending_;
  std::map<size_t, Nanos> looked_at_;  // The spells of that look, by Process::index.
  Nanos in_debt_until_ = 0;            // By then our looks so far will have been paid for.
  const uint64_t memory_kills_;
};

}  // namespace clwatch
