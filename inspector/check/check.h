// `replay --check`: gathers what the child's checks saw, and has Oclgrind look at chosen launches.
#pragma once

#include "inspector/replay/run.h"

namespace clwatch::replay {

// `run` is that of a Job with `checks`.
CheckResult FinishCheck(const Plan& plan, const Run& run, const RunSettings& settings);

}  // namespace clwatch::replay
