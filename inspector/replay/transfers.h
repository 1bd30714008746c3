// Reduces OpenCL's many transfer calls to one: bytes go from a region, or the host, to another.
#pragma once

#include "analysis/model/command.h"
#include "inspector/replay/plan.h"

namespace clwatch::replay {

// For any command but a launch. An unmap does nothing until the capture says what it wrote.
decltype(Step::work) WorkOfTransfer(const Command& command, const rec::Enqueue& record);

}  // namespace clwatch::replay
