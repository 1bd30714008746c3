// Follows the waits of a snapshot from one thread, and finds their root.
//
// A wait can be ended by any one of its targets. So a thread is stuck only if every thread that it
// reaches is: one that works, or waits for input, or sleeps while it holds what is wanted, makes
// the wait innocent.
#pragma once

#include <optional>
#include <vector>

#include "analysis/host/snapshot.h"

namespace clwatch::host {

// The surer causes come first.
enum class RootCause : uint8_t {
  kStopped,        // The root's process is stopped.
  kInheritedLock,  // It was locked by a thread that the fork left behind.
  kOrphanedMutex,  // Its owner has exited.
  kStaleLockFile,
  kCycle,
  kGil,  // Its holder waits in native code.
  kFullPipe,
  kDeadHelper,
  kRanksDiffer,
  kRanksMissing,
  kRanksAlike,   // All are in the same call.
  kStuckWorker,  // A loader's worker is in one sleep or read.
  kIdleWorkers,
  kStarved,  // All who could end the wait are waiting too.
};

struct HostStall {
  RootCause cause{};
  bool endless = false;  // Nothing can end it but a signal.
  Nanos age = 0;
  std::vector<const SeenThread*> chain;    // From the waiter to the root.
  std::vector<const SeenThread*> members;  // Of a cycle, in order; or a thread of each rank.
  std::vector<const SeenThread*> reached;  // All that it waits for, however indirectly.
  const SeenProcess* helper = nullptr;     // For kDeadHelper.
  std::vector<int64_t> missing_ranks;      // The first few.

  const SeenThread& waiter() const { return *chain.front(); }
  const SeenThread& root() const { return *chain.back(); }
  // Equal for all waiters of one stall.
  uint32_t Identity() const;
};

// The threads that can end the wait of `thread`. Null stands for one that was not seen.
std::vector<const SeenThread*> TargetsOf(const HostSnapshot& snapshot, const SeenThread& thread);

struct StallSearch {
  // Also counts waits that have been seen only once, to tell whether another look is worth while.
  bool at_first_sight = false;
  bool a_rank_has_failed = false;
  // Finds, as kRanksMissing, the ranks that are stuck unless one on another host can come.
  bool ranks_elsewhere = false;
};

// Empty if each of these threads may go on. The result points into the snapshot.
std::optional<HostStall> FindHostStall(const HostSnapshot& snapshot,
                                       const std::vector<uint32_t>& waiters,
                                       const StallSearch& search = {});

}  // namespace clwatch::host
