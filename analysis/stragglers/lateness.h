// All ranks leave a collective together, so one that spends less time in it than another came later
// by the difference. This compares a rank with a reference: a rank that waits a lot.
#pragma once

#include <optional>
#include <string>

#include "analysis/stragglers/samples.h"
#include "trace/schema/straggler.h"

namespace clwatch::stragglers {

// A rank that costs the others a smaller share of their time, in thousandths, is no straggler.
inline constexpr int32_t kMinCost = 100;

// The share of its time that the rank has lately spent in the communicator's collectives. A job in
// which no rank's is kMinCost has no straggler.
int32_t ShareInCollectives(const SampledRank& rank);

// Its recent samples, as an encoded rec::CollectiveTimes.
std::string TimesOf(const SampledRank& rank);

struct Comparison {
  rec::Lateness lateness;  // Its `host` points into the process.
  StackId site = 0;
  bool waits_longer = false;  // The rank would be the better reference.

  bool late() const { return lateness.steady && lateness.cost >= kMinCost; }
};

// Empty if they have too few collectives in common. `reference` may hold anything.
std::optional<Comparison> Compare(const SampledRank& rank, int64_t job_rank,
                                  const rec::CollectiveTimes& reference);

}  // namespace clwatch::stragglers
