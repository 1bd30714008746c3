// Makes of a job's snapshots what the ledger makes of its traces, so that the same code can find
// who waits for whom. Only the communicators in which a rank waits are restored.
#pragma once

#include <deque>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "analysis/collective/job.h"
#include "analysis/collective/partners.h"
#include "analysis/findings/finding.h"
#include "analysis/job/roster.h"

namespace clwatch::job {

class RestoredJob {
 public:
  // With `own_clocks`, the hosts' times have not been put on one clock, so they are compared by
  // when the ranks joined. Process::index is a place in `roster.ranks`.
  RestoredJob(const std::vector<HostReport>& hosts, const Roster& roster, bool own_clocks);
  RestoredJob(const RestoredJob&) = delete;
  RestoredJob& operator=(const RestoredJob&) = delete;

  // False if the job is past the limits, and so has not been restored in full.
  bool whole() const { return whole_; }
  const collective::Job& job() const { return job_; }
  collective::LaunchHistories& launches() { return launches_; }
  Nanos now() const { return now_; }

  // The stall that the rank's own watchdog has found in it.
  std::optional<Finding> StallOf(const Process& process) const;

 private:
  struct Seat {
    collective::Member* member;
    Packed<rec::SeriesPosition> positions;
    Packed<rec::RankCall> calls;
  };

  void AddProcess(const HostReport& host, const ListedRank& rank);
  void AddKernels(const Process& process, const rec::RankSnapshot& snapshot);
  void AddMembers(const Process& process, const rec::RankSnapshot& snapshot, bool own_clocks,
                  std::vector<Seat>& seats);
  void AddCalls(const Seat& seat, bool waiting);
  void AddPositions(const std::vector<Seat>& seats);
  // Equal stacks are one object.
  StackRef Shared(Packed<rec::ScriptFrame> frames);

  const Roster& roster_;
  std::deque<Process> processes_;
  collective::Job job_;
  collective::LaunchHistories launches_;
  std::unordered_map<uint64_t, collective::Communicator*> by_key_;
  std::unordered_map<uint64_t, size_t> numbers_;  // See Communicator::number.
  std::unordered_map<std::string_view, StackRef> stacks_;
  size_t operations_ = 0;
  Nanos now_ = 0;
  bool whole_ = true;
};

// The time that a field named `..._ago` stands for; 0 for "never".
Nanos TimeAgo(const Process& process, Nanos ago);

}  // namespace clwatch::job
