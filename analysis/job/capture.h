// Takes the snapshot of a rank from the model of its process. restore.h does the reverse.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/collective/job.h"
#include "analysis/collective/partners.h"
#include "analysis/findings/finding.h"
#include "analysis/job/stack_table.h"

namespace clwatch::job {

// What the analysis knows of a process as a rank. It lasts until the engine is next fed.
struct LocalRank {
  const Process* process = nullptr;
  std::vector<const collective::Member*> members;
  const collective::LaunchHistory* launches = nullptr;
  const Finding* stall = nullptr;  // The worst for which IsOwnStall holds.

  // The number of ranks in its job, by its communicators or its launcher; 0 or 1 if it is no rank.
  int64_t JobSize() const;
  int64_t JobRank() const;
  // Whether it waits for other ranks in a collective.
  bool Waits() const;
  // For how long, at most.
  Nanos WaitAge() const;
};

// The rule that keeps the ledger: see Engine::FindRule.
class RankSource {
 public:
  virtual ~RankSource() = default;
  virtual LocalRank RankOf(const Process& process) = 0;
};

// Whether it is a stall in one process, on its GPU or on the host, that may hold up a job.
bool IsOwnStall(const Finding& finding);
// Whether it is a stall among ranks, of which one host may see only a part.
bool IsStallOfRanks(const Finding& finding);

struct CaptureOptions {
  // Only which rank it is and of which communicators, as is needed if its host falls silent.
  bool identity_only = false;
  Nanos now = 0;  // By the clock of its trace, which stops while the process is idle.
  std::vector<std::string> kernels;  // Those in which other ranks are stuck.
  NameFrames name_frames;
  std::function<std::string(const Finding&)> word;  // Gives an encoded rec::Announcement.
  std::string host_wait;                            // See rec::RankSnapshot.
  Nanos host_wait_seen = 0;
};

inline constexpr size_t kMaxKernelsCompared = 4, kMaxPositions = 2048;

// An encoded rec::RankSnapshot.
std::string CaptureRank(const LocalRank& rank, const CaptureOptions& options);

}  // namespace clwatch::job
