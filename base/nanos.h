#pragma once

#include <cstdint>

namespace clwatch {

// Times and durations are nanoseconds.
using Nanos = int64_t;
inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanos kSecond = 1000 * kMillisecond;

}  // namespace clwatch
