// Says what span of a run the figures of `stats` and `memory` cover.
#pragma once

#include <string>
#include <string_view>

#include "analysis/engine.h"
#include "report/json.h"

namespace clwatch {

// A paragraph, or nothing if no history was dropped. `whole_only` names the figures that totals do
// not give.
std::string CoverageText(const Engine& engine, std::string_view whole_only);

// For each process: when it began, from when its history is whole, and whether totals cover the
// rest.
Json CoverageJson(const Engine& engine);

}  // namespace clwatch
