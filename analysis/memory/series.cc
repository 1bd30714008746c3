#include "analysis/memory/series.h"

#include <algorithm>
#include <utility>

#include "analysis/model/times.h"

namespace clwatch {

void Series::Set(Nanos time, uint64_t level) {
  const auto add = [this](const Point& point) {
    if (points_.empty() ||
        static_cast<uint64_t>(Elapsed(points_.back().time, point.time)) >= stretch_) {
      points_.push_back(point);
      return;
    }
    points_.back().highest = std::max(points_.back().highest, point.highest);
    points_.back().last = point.last;
  };
  add({time, level, level});
  while (points_.size() > kMaxPoints) {
    stretch_ *= 2;
    std::ranges::for_each(std::exchange(points_, {}), add);
  }
}

}  // namespace clwatch
