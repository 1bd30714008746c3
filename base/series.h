// A level over time, in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/nanos.h"

namespace clwatch {

// Each point stands for a stretch of time. The stretches lengthen with the run, and keep its peaks.
class Series {
 public:
  struct Point {
    Nanos time = 0;  // When its stretch began. Never negative.
    uint64_t highest = 0;
    uint64_t last = 0;  // The level stays here until the next point.
  };

  static constexpr size_t kUsualMaxPoints = 1024;

  Series() = default;
  explicit Series(size_t max_points) : max_points_(max_points) {}

  void Set(Nanos time, uint64_t level) { Append({time, level, level}); }
  void Append(Point point);
  // Raises the level at each time by that of `other`.
  void Add(const Series& other);

  const std::vector<Point>& points() const { return points_; }
  // The first of the highest points; all zero if there is none.
  Point Peak() const;

 private:
  void Merge(const Point& point);

  std::vector<Point> points_;
  size_t max_points_ = kUsualMaxPoints;
  uint64_t stretch_ = 100 * kMicrosecond;
};

}  // namespace clwatch
