// Holds one host's files in a trace folder to --max-trace.
#pragma once

#include <functional>
#include <string>

#include "base/nanos.h"
#include "trace/store/folder.h"

namespace clwatch {

struct TrimOptions {
  // The stem of the watched process that trims; empty for a watchdog. A watched process does not
  // work for another that is running, but asks that one to trim its own files.
  std::string self;
  Nanos grace = 2 * kSecond;  // See EvictProcesses.
  std::function<void()> meanwhile = [] {};
};

// Thins the host's oldest parts until its files fit in `max_bytes` with room for one more part, and
// removes old processes whole where that is not enough (evict.h). Other hosts' files are neither
// counted nor touched. Returns false, having done nothing, while another process is at it.
bool TrimHost(const HostFiles& host, uint64_t max_bytes, const TrimOptions& options = {});

}  // namespace clwatch
