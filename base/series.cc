#include "base/series.h"

#include <algorithm>
#include <utility>

namespace clwatch {

void Series::Merge(const Point& point) {
  if (points_.empty() || (point.time > points_.back().time &&
                          static_cast<uint64_t>(point.time - points_.back().time) >= stretch_)) {
    points_.push_back(point);
    return;
  }
  points_.back().highest = std::max(points_.back().highest, point.highest);
  points_.back().last = point.last;
}

void Series::Append(Point point) {
  point.time = std::max<Nanos>(point.time, 0);
  Merge(point);
  while (points_.size() > max_points_) {
    stretch_ *= 2;
    for (const Point& each : std::exchange(points_, {})) Merge(each);
  }
}

// Two peaks in overlapping stretches need not have coincided, so each is added to the other's
// level.
void Series::Add(const Series& other) {
  const std::vector<Point> own = std::exchange(points_, {});
  auto ours = own.begin(), theirs = other.points_.begin();
  uint64_t our_level = 0, their_level = 0;
  while (ours != own.end() || theirs != other.points_.end()) {
    const bool is_ours =
        theirs == other.points_.end() || (ours != own.end() && ours->time <= theirs->time);
    const Point& point = is_ours ? *ours++ : *theirs++;
    const uint64_t beside = is_ours ? their_level : our_level;
    (is_ours ? our_level : their_level) = point.last;
    Append({point.time, point.highest + beside, point.last + beside});
  }
}

Series::Point Series::Peak() const {
  return points_.empty() ? Point{} : *std::ranges::max_element(points_, {}, &Point::highest);
}

}  // namespace clwatch
