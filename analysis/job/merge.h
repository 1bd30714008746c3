// From the snapshots of a job's ranks to its one verdict. The watchdog that merges uses this, and
// so does the report of a large job. Who waits for whom is found by the code that does so on one
// host: collective/ and host/.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/findings/finding.h"
#include "analysis/job/roster.h"

namespace clwatch::job {

struct MergeOptions {
  // How far apart the snapshots may have been taken.
  Nanos spread = 0;
  // They come from traces: each was taken when its rank ended, and is on its own host's clock.
  bool stored = false;
};

// A host of the job, and what the verdict means for its ranks, which go by RankSnapshot::id.
struct Recipient {
  size_t host = 0;                // A place among the reports.
  std::vector<uint32_t> ranks;    // Those that the verdict is about.
  std::vector<uint32_t> covered;  // See rec::JobVerdict.
  std::optional<uint32_t> culprit;
  bool waits = false;     // One of its ranks is in a collective, or has a stall of its own.
  bool at_fault = false;  // One of its ranks is named.
};

struct MergedJob {
  uint64_t id = 0;
  std::optional<Finding> finding;  // None if nothing is overdue.
  std::vector<Recipient> recipients;
  // See rec::JobVerdict.
  bool undecided = false;
  Statement call;
  Nanos age = 0;

  bool has_silent_hosts = false;
  bool too_large = false;
  // A kernel is about to be found stuck, so the snapshots should be taken again in a moment.
  bool premature = false;
  // Ranks are stuck in these, so the next snapshots should have their launches.
  std::set<std::string> kernels;
};

MergedJob Merge(const std::vector<HostReport>& hosts, const Roster& roster,
                const MergeOptions& options);

}  // namespace clwatch::job
