// Holds a host of many processes to --max-trace. Thinning alone cannot, since it keeps a few
// records of each.
#pragma once

#include "base/nanos.h"
#include "trace/store/folder.h"

namespace clwatch {

bool CountsTowardsLimit(const std::filesystem::path& file);

// Each process takes time to read, however small it is. A host with more than this many loses the
// oldest of those that a watchdog has checked.
inline constexpr size_t kManyProcesses = 10'000;

// Removes whole processes, oldest first, until the host's files take at most `room` bytes. It
// spares those that did not exit, that have a capture or a note of trouble, the newest, and those
// of a run that wrote within `grace`, which its watchdog may have yet to read.
// Stops at one larger than `largest`, which is better thinned. The caller holds the host's
// TrimLock.
void EvictProcesses(const HostFiles& host, uint64_t room, uint64_t largest, Nanos grace);

}  // namespace clwatch
