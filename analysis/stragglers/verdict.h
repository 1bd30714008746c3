// Decides which ranks of a communicator hold up the rest, and whether that lasts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/stragglers/lateness.h"

namespace clwatch::stragglers {

// See rec::Straggler.
struct Verdict {
  std::vector<int64_t> ranks;
  std::string host;
  rec::Straggler figures;  // All but the two above.

  std::string Encoded(uint64_t communicator, StackId site, Nanos began) const;
};

// `all` has one entry for each rank of the communicator. Empty if none is a straggler.
std::optional<Verdict> FindStragglers(const std::vector<rec::Lateness>& all);

// Follows the verdicts on one communicator. Its clock is the latest sample of one of the ranks, so
// nothing changes while the job stands still.
class Persistence {
 public:
  enum class Change : uint8_t { kNone, kConfirmed, kOver };

  Change See(const std::optional<Verdict>& verdict, const Sample& latest);

  bool confirmed() const { return confirmed_; }
  Nanos since() const { return first_.ended; }

 private:
  std::vector<int64_t> suspects_;  // Those that every verdict has named, from `first_` to `last_`.
  Sample first_, last_;
  bool confirmed_ = false;
};

}  // namespace clwatch::stragglers
