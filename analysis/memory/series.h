// A level over time, for plots, in bounded memory.
#pragma once

#include <cstdint>
#include <vector>

#include "base/nanos.h"

namespace clwatch {

// Each point stands for a stretch of time. The stretches lengthen with the run, and keep its peaks.
class Series {
 public:
  static constexpr size_t kMaxPoints = 1024;

  struct Point {
    Nanos time = 0;  // When its stretch began.
    uint64_t highest = 0;
    uint64_t last = 0;  // The level stays here until the next point.
  };

  void Set(Nanos time, uint64_t level);
  const std::vector<Point>& points() const { return points_; }

 private:
  std::vector<Point> points_;
  uint64_t stretch_ = 100 * kMicrosecond;
};

}  // namespace clwatch
