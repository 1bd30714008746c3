// From the answers to one inquiry to the verdicts that the merger publishes. It does no I/O and
// reads no clock, so it can run on any thread.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "analysis/job/roster.h"

namespace clwatch::exchange {

// What the merger has read of one watchdog.
struct Answer {
  job::HostReport::Presence presence{};
  std::string host;
  Nanos taken = 0, placed_at = 0;  // See job::HostReport.
  std::string ranks;
};
using Answers = std::map<std::string, std::shared_ptr<const Answer>>;  // By the watchdog's id.

struct ConclusionInput {
  Answers answers;
  uint64_t inquiry = 0;
  Nanos now = 0;     // By the wall clock, to number revisions.
  Nanos spread = 0;  // From the inquiry to its last answer.
  std::string own_id;
  std::string previous;  // The encoded Verdicts that stand.
  // With these, a job that has silent hosts, or ranks that nobody has told of, is left for later.
  bool awaits_silent = false, awaits_unknown = false;
};

struct Conclusion {
  bool incomplete = false;                    // Nothing else is set then.
  std::string verdicts;                       // Encoded.
  bool premature = false, too_large = false;  // See job::MergedJob.
  std::set<std::string> kernels;
  std::set<std::string> silent;  // The ids of the watchdogs of these jobs that did not answer.

  bool any_stands = false, all_errors = true;
  // Of the verdicts that are new or have changed.
  bool any_news = false, news_is_error = false;
  Nanos news_age = INT64_MAX;
  Nanos until_limit = INT64_MAX;  // When the first note will become an error.
};

Conclusion Conclude(const ConclusionInput& input);

}  // namespace clwatch::exchange
