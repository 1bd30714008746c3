// Shrinks a run that failed at a launch to the fewest launches that fail in the same way.
#pragma once

#include "inspector/replay/run.h"

namespace clwatch::replay {

// Each launch starts from a snapshot of its memory, so it needs no other command unless the fault
// depends on state outside of memory objects. Returns the launches, the failing one last, and
// leaves their snapshots in `folder`. Returns none, and sets `problem`, if no few of them fail.
std::vector<Step> Minimize(const Plan& plan, const Run& failed, const RunSettings& settings,
                           const std::filesystem::path& folder, std::string& problem);

// Takes the plan's launch with this number, whether or not it fails. Otherwise as above.
std::vector<Step> Extract(const Plan& plan, uint64_t command, const RunSettings& settings,
                          const std::filesystem::path& folder, std::string& problem);

}  // namespace clwatch::replay
