// The processes that a watchdog follows: finds them, and feeds their records to the analysis.
#pragma once

#include <list>
#include <map>
#include <vector>

#include "base/clock.h"
#include "watchdog/processes/discovery.h"
#include "watchdog/processes/watched_process.h"

namespace clwatch {

class ProcessSet {
 public:
  ProcessSet(const WatchOptions& options, Discovery discovery, Engine& engine, DiskWriter& disk)
      : options_(options), discovery_(std::move(discovery)), engine_(engine), disk_(disk) {}

  // Feeds what has come, for a bounded time.
  void Read();
  // Feeds all that is left of the processes that have gone.
  void ReadToEnd();
  // False if the last Read left records waiting.
  bool caught_up() const { return caught_up_; }
  // Whether it has caught up, or is outrun for good and as near to the present as it can get.
  bool UpToDate();

  // For each child of ours that has been reaped.
  void SetWaitStatus(pid_t pid, int status) { reaped_[pid] = status; }

  // Those that have gone and have no records left, in the order in which they ended.
  std::vector<WatchedProcess*> Drained();
  // Destroys `watched`, and frees what the engine holds of it.
  void Forget(WatchedProcess& watched);

  // By Process::index. Null once it has been forgotten.
  WatchedProcess* Find(size_t process);
  std::list<WatchedProcess>& all() { return watched_; }
  // How many there have been, not counting peers.
  size_t own_seen() const { return own_seen_; }
  Discovery& discovery() { return discovery_; }

 private:
  void Discover(Discovery::Listing listing);
  void Feed();
  void SkipIfOutrun();
  void FeedSensorReadings();

  const WatchOptions& options_;
  Discovery discovery_;
  Engine& engine_;
  DiskWriter& disk_;
  Sensors sensors_;
  std::list<WatchedProcess> watched_;
  std::map<pid_t, int> reaped_;  // Wait statuses, until the next discovery hands them on.
  Nanos discovered_at_ = 0;
  bool caught_up_ = true;
  Nanos caught_up_at_ = MonotonicNow();
  Nanos measured_since_ = MonotonicNow();  // How fast a backlog is read.
  uint64_t fed_while_behind_ = 0;
  size_t own_seen_ = 0;
};

}  // namespace clwatch
