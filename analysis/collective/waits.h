// Who waits for whom across the ranks of a job, and which of those waits is the root.
#pragma once

#include <optional>
#include <set>

#include "analysis/collective/job.h"

namespace clwatch::collective {

// Ranks start and stop at their own pace, and connect during their first call. Those get this
// many times --stall-after.
inline constexpr Nanos kSetUpPatience = 6;

// How many of a member's open operations are looked at: a message to and from each of 1,024 peers.
inline constexpr size_t kMaxScannedOperations = 2048;

// A rank that has not arrived in a round.
struct MissingRank {
  int64_t rank = 0;                  // In the job.
  const Process* process = nullptr;  // Null if it has never called the library.
  const Member* member = nullptr;    // Null if it has not joined the communicator.
  bool behind = false;               // It has enqueued its part, but its stream has not got there.
  bool came = false;                 // It did come, but ended in the middle.
  OperationRef elsewhere;            // What it has long been waiting in instead.
  bool dead = false;  // It ended by itself, and was not merely killed with the rest of the job.
  bool cannot_come = false;  // It has ended or is exiting, or its communicator is closed or broken.
};

// A round in which some ranks have waited for at least half of --stall-after.
struct Wait {
  std::vector<OperationRef> waiters;  // By rank; never empty.
  std::vector<MissingRank> missing_ranks;
  std::vector<int64_t> untraced;  // The first few ranks of the communicator that we cannot judge,
  size_t untraced_count = 0;      // and how many there are.
  Nanos age = 0;
  Nanos limit = 0;        // The age from which it is reported,
  Nanos error_limit = 0;  // and from which it is an error. That is later if it can still end.
  bool observed = false;  // One of the waiters is seen to wait; otherwise it may have gone on.
  bool proven = true;
  // If ranks wait for each other and no minority is to blame: all those waits, this one too.
  std::vector<Wait> cycle;

  const Operation& first() const { return *waiters.front(); }
  bool overdue() const { return age >= limit; }
  bool is_error() const { return age >= error_limit; }
};

struct WaitSearch {
  const Job& job;
  const std::vector<const Process*>& processes;
  const std::set<const Communicator*>& ignored;
  Nanos now = 0;          // Ledger::now
  bool finished = false;  // There are no more records.
  // Snapshots are taken up to this far apart, so a younger wait may have begun after some of them.
  Nanos min_age = 0;
};

// The wait that the others follow from, if that is overdue.
std::optional<Wait> FindRootWait(const WaitSearch& search);

// The member's operations that wait for other ranks, and not merely for its own earlier work.
std::vector<OperationRef> WaitingOperationsOf(const Member& member);

// With every rank there, how long the collective may take by its history. One in a graph lasts as
// long as the whole graph, whose launch follows it on the stream.
Nanos TransferLimitOf(const Operation& operation);

// Whether the rank, which has a process, is at work that may be found to hang in a moment. That
// would be the root, so its finding is given a while to come.
bool MayAwaitStuckWork(const Wait& wait, const MissingRank& missing);

}  // namespace clwatch::collective
