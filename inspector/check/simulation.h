// Runs one launch in Oclgrind, which checks every access and barrier but is very slow.
#pragma once

#include "inspector/replay/run.h"

namespace clwatch::replay {

struct Simulation {
  std::vector<Problem> problems;  // The first of each kind.
  bool sampled = false;           // Only its first and last work-groups ran to the end,
  std::string failure;            // or not even those, for this reason.
};

// `folder` holds the launch's snapshots. Each of up to two tries gets `limit`.
Simulation Simulate(const Plan& plan, const Step& launch, const std::string& library,
                    const std::filesystem::path& folder, Nanos limit);

}  // namespace clwatch::replay
