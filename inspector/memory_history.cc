#include "inspector/memory_history.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/model/times.h"

namespace clwatch {

std::vector<uint64_t> HighestLevels(const Series& history, Nanos start, Nanos stretch,
                                    size_t count) {
  const std::vector<Series::Point>& points = history.points();
  std::vector<uint64_t> levels;
  auto point = points.begin();
  for (uint64_t level = 0; levels.size() < count;) {
    uint64_t highest = level;
    for (; point != points.end() && Elapsed(start, point->time) / stretch <= std::ssize(levels);
         ++point) {
      highest = std::max(highest, point->highest);
      level = point->last;
    }
    levels.push_back(highest);
  }
  return levels;
}

Peak PeakOf(const Series& history, uint64_t seen, Nanos seen_at) {
  const Series::Point point = history.Peak();
  return point.highest > seen ? Peak{point.highest, point.time, true} : Peak{seen, seen_at};
}

Json HistoryJson(const Series& history) {
  Json points = Json::array();
  for (const Series::Point& point : history.points()) {
    points.push_back(
        {{"time_ns", point.time}, {"max_bytes", point.highest}, {"bytes", point.last}});
  }
  return points;
}

}  // namespace clwatch
