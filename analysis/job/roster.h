// Sorts the ranks that have been heard of into jobs. One meeting place may serve several jobs, and
// may still hold what earlier ones left.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "trace/schema/job.h"

namespace clwatch::job {

// What one watchdog has published. It is untrusted, and must outlive all that is made of it.
struct HostReport {
  enum class Presence : uint8_t {
    kAnswered,
    kFinished,  // Its watchdog has ended, and this is its last word.
    kSilent,    // This is from earlier, and tells only which ranks it has.
  };
  Presence presence{};
  std::string_view name;
  Nanos taken = 0;                 // By its own clock,
  Nanos placed_at = 0;             // and by that of the merge.
  Packed<std::string_view> ranks;  // Each is an encoded rec::RankSnapshot.
};

struct ListedRank {
  size_t host = 0;  // A place among the reports.
  Nanos now = 0;    // RankSnapshot::now by the clock of the merge.
  rec::RankSnapshot snapshot;
};

struct Roster {
  uint64_t id = 0;
  int64_t size = 0;                      // How many ranks the job should have.
  std::vector<ListedRank> ranks;         // Those with a valid snapshot, by rank.
  std::vector<ListedRank> silent;        // Those that are on silent hosts.
  std::unordered_set<uint64_t> awaited;  // The keys of the communicators in which a rank waits.
  bool has_communicators = false;
};

// More than these are not read.
inline constexpr size_t kMaxListedRanks = 65536, kMaxListedMembers = size_t{1} << 23;

// Ranks are of one job if they share a communicator, or if one launcher has started them to work
// together. Empty if the reports are past the limits.
std::vector<Roster> SortIntoJobs(const std::vector<HostReport>& hosts);

// Whether the job is whole and has ended, and all its ranks have made the same calls.
bool CallsAgree(const Roster& job);

}  // namespace clwatch::job
