// Program threads stamp their records with the cheapest counter there is. The stamps become
// times later, by interpolation between readings of both clocks.
#pragma once

#include <algorithm>
#include <ctime>

#include "base/nanos.h"

namespace clwatch {

inline Nanos ReadClock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

inline Nanos MonotonicNow() { return ReadClock(CLOCK_MONOTONIC); }

void SleepFor(Nanos duration);

// Whether the kernel trusts the processor's cycle counter to agree across cores.
bool CycleCounterIsSteady();

inline uint64_t ReadStamp([[maybe_unused]] bool cycle_counter) {
#if defined(__x86_64__)
  if (cycle_counter) return __builtin_ia32_rdtsc();
#endif
  return MonotonicNow();
}

struct ClockReading {
  uint64_t stamp = 0;
  Nanos monotonic = 0;

  static ClockReading Take(bool cycle_counter);
};

class StampScale {
 public:
  // Times come out as the monotonic clock plus `epoch`.
  StampScale(ClockReading from, ClockReading to, Nanos epoch);

  Nanos TimeOf(uint64_t stamp) const {
    const double before = static_cast<double>(static_cast<int64_t>(stamp_ - stamp)) * rate_;
    return static_cast<Nanos>(time_ - static_cast<Nanos>(std::clamp(before, -1e17, 1e17)));
  }

 private:
  uint64_t stamp_, time_;
  double rate_ = 1;
};

}  // namespace clwatch
