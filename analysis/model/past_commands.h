// Commands of which only totals are left. See rec::CommandTotals.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "analysis/model/command.h"
#include "trace/schema/history.h"

namespace clwatch {

struct PastCommands {
  std::shared_ptr<const Shape> shape;  // Never null. Without a site or sizes, it stands for many.
  const Queue* queue = nullptr;        // Null if it has gone, or if there were several.
  uint64_t completed = 0, failed = 0;
  uint64_t moved = 0, moved_timed = 0;
  rec::Times times;           // Of no more than `completed`.
  std::vector<Nanos> latest;  // The last few of those.
  uint64_t deepest = 0;
  TimeAccuracy accuracy{};  // The worst of those times.
};

}  // namespace clwatch
