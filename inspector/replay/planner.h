// Makes a plan from a trace.
#pragma once

#include <set>

#include "analysis/findings/finding.h"
#include "inspector/replay/plan.h"

namespace clwatch::replay {

struct Planned {
  Plan plan;
  std::vector<uint32_t> other_pids;  // Those that have commands too.
};

// Without a `pid`, for the process that was left with unfinished commands, or else the busiest.
// Throws TraceError.
Planned PlanFromTrace(const std::vector<std::filesystem::path>& paths, std::optional<uint64_t> pid);

// Reads the trace again, for those of these commands that it has.
std::map<uint64_t, CommandRef> FindCommands(const Plan& plan, const std::set<uint64_t>& ids);

}  // namespace clwatch::replay
