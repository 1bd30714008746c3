// Makes a plan from a trace.
#pragma once

#include "inspector/replay/plan.h"

namespace clwatch::replay {

struct Planned {
  Plan plan;
  std::vector<uint32_t> other_pids;  // Those that have commands too.
};

// Without a `pid`, for the process that was left with unfinished commands, or else the busiest.
// Throws TraceError.
Planned PlanFromTrace(const std::vector<std::filesystem::path>& paths, std::optional<uint64_t> pid);

}  // namespace clwatch::replay
