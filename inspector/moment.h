// Moments in a trace, as --at, --since and --until take them.
#pragma once

#include "inspector/playback.h"

namespace clwatch {

// The time of the traces' first record.
Nanos StartOf(const TracePaths& paths);

// "12s" from the start, "-2s" from the end, "14:03:22.5", "2025-03-01T14:03:22Z" or "@1740837802".
// Empty if `option` was not given; any other value is refused.
std::optional<Nanos> ReadMoment(const cli::Arguments& arguments, const std::string& option,
                                const TracePaths& paths);

}  // namespace clwatch
