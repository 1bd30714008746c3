// The steps between the times of successive records. Any step can be stored, but a round one takes
// fewer bits: one of at most four significant binary digits, or a multiple of 1,024 ns.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/nanos.h"
#include "trace/schema/record.h"

namespace clwatch {

inline constexpr unsigned kMaxStepShift = 10;

// Round steps near `step` are the multiples of 1 << StepShift(step).
constexpr unsigned StepShift(uint64_t step) {
  return std::min(static_cast<unsigned>(std::bit_width(step | 8)) - 4, kMaxStepShift);
}

// Numbers the round steps 1, 2, 3 and so on, in rising order. 0 for any other step.
constexpr uint64_t StepCode(uint64_t step) {
  const unsigned shift = StepShift(step);
  const bool round = step >> shift << shift == step && step >> 63 == 0;
  return round ? uint64_t{8} * shift + (step >> shift) : 0;
}

constexpr uint64_t StepOfCode(uint64_t code) {
  const uint64_t shift = std::min<uint64_t>((code | (code < 8 ? 8 : 0)) / 8 - 1, kMaxStepShift);
  return (code - 8 * shift) << shift;
}

// There are two of these for most launches, and nothing measures the time between them.
constexpr bool HasCoarseTime(RecordType type) {
  return type == RecordType::kTensor || type == RecordType::kTensorFreed;
}

// Moves the times of a series so that its steps are round. Their order is kept, a step changes by
// at most an eighth, and the errors do not add up: a time stays within about 0.5 µs.
class TimeRounder {
 public:
  Nanos Round(Nanos time) {
    // Unsigned, since the times in a salvaged segment may be anything.
    const auto exact = static_cast<uint64_t>(time);
    const uint64_t step = exact - exact_;
    const auto lag = static_cast<int64_t>(exact_ - rounded_);
    exact_ = exact;
    if (static_cast<int64_t>(step) < 0) return static_cast<Nanos>(rounded_ = exact);
    const unsigned shift = StepShift(step);
    const int64_t half = int64_t{1} << shift >> 1;
    const uint64_t wanted = step + static_cast<uint64_t>(std::clamp(lag, -half, half) + half);
    rounded_ += std::max<uint64_t>(wanted >> shift << shift, 1);
    return static_cast<Nanos>(rounded_);
  }

  // For a record of which only the order matters. Within a millisecond of the last time that was
  // rounded, it follows the record before it by 1 ns, which takes no room at all.
  Nanos RoundCoarsely(Nanos time) {
    const bool soon = static_cast<uint64_t>(time) - exact_ < uint64_t{kMillisecond};
    return soon ? static_cast<Nanos>(++rounded_) : Round(time);
  }

  Nanos last() const { return static_cast<Nanos>(rounded_); }

 private:
  uint64_t exact_ = 0, rounded_ = 0;
};

}  // namespace clwatch
