// What is known of ranks that are steadily last to their collectives. Only Straggler is stored in a
// trace; the others pass between watchdogs. None holds a time of day, so no clocks are compared.
#pragma once

#include <cstdint>
#include <string_view>

#include "trace/schema/records.h"

namespace clwatch::rec {

// How long one rank spent in some recent collectives of a communicator.
struct CollectiveTimes {
  struct Sample {
    uint64_t sequence = 0;
    Nanos duration = 0;
    CLWATCH_FIELDS(sequence, duration)
  };
  uint32_t rank = 0;       // In the communicator.
  Packed<Sample> samples;  // Ascending.
  CLWATCH_FIELDS(rank, samples)
};

// How one rank compares with the CollectiveTimes of another. Shares of its time are in thousandths.
struct Lateness {
  uint32_t rank = 0;  // In the communicator.
  int64_t job_rank = 0;
  std::string_view host;
  // It spent less time than the other in nearly every collective, or nearly every one of a kind.
  bool steady = false;
  Nanos lag = 0;        // The median difference in those.
  int32_t cost = 0;     // The share that such lags add up to.
  int32_t waiting = 0;  // The share in collectives and messages, on all its communicators.
  int32_t working = 0;  // The share in its own kernels and copies.
  Nanos queued = 0;     // The median time from those calls until its GPU got to them.
  CLWATCH_FIELDS(rank, job_rank, host, steady, lag, cost, waiting, working, queued)
};

// The verdict. A watchdog notes it where it rests on ranks whose traces it does not read.
struct Straggler {
  static constexpr auto kType = RecordType::kStraggler;
  enum class Cause : uint8_t { kUnknown, kKernels, kHost };
  uint64_t communicator = 0;  // Its key.
  bool over = false;          // The rest is then empty.
  Packed<int64_t> ranks;      // Ascending, as the job numbers them.
  std::string_view host;      // If they are all on one, and the communicator spans several.
  bool whole_host = false;    // They are several, and no other rank of it is on that host.
  Cause cause{};
  Nanos lag = 0;
  int32_t cost = 0, working = 0, others_working = 0;  // See Lateness.
  StackId site = 0;  // The call to which this process, which is among the late ones, comes late.
  Nanos began = 0;
  CLWATCH_FIELDS(communicator, over, ranks, host, whole_host, cause, lag, cost, working,
                 others_working, site, began)
};

}  // namespace clwatch::rec
