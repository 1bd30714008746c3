// Holds a trace folder to --max-trace.
#pragma once

#include <functional>

#include "base/nanos.h"
#include "trace/store/folder.h"

namespace clwatch {

// Replaces the parts of `files` up to `last_part` with what NeededRecords picks from them.
// `meanwhile` is called between blocks. Returns false if the result could not be stored.
bool ThinParts(const ProcessFiles& files, uint32_t last_part,
               const std::function<void()>& meanwhile);

// Thins the oldest parts, of whichever process, until the folder's records fit in `max_bytes`
// with room for one more part, and removes old processes whole where that is not enough (evict.h).
// Does nothing while another process is at it.
void TrimFolder(const std::filesystem::path& folder, uint64_t max_bytes,
                const std::function<void()>& meanwhile, Nanos grace = 2 * kSecond);

}  // namespace clwatch
