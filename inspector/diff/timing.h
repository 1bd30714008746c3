// Whether the same work is slower in one run than in another, beyond the noise.
#pragma once

#include <optional>
#include <random>
#include <vector>

#include "base/nanos.h"

namespace clwatch::diff {

// A uniform sample of durations, of bounded size. The same input gives the same sample.
class Sample {
 public:
  void Add(Nanos duration);
  uint64_t count() const { return count_; }
  // It must not be empty. `fraction` is from 0 to 1.
  double Quantile(double fraction) const;

 private:
  std::vector<float> kept_;
  uint64_t count_ = 0;
  std::minstd_rand random_;
};

// The launches of one kernel with one shape in one run.
struct Timings {
  Sample sample;
  // Other programs can stretch these: the device is a CPU, or the host's clock measured them.
  bool exposed_to_load = false;
  // Processor time over wall time while kernels ran, if the device is a CPU; otherwise 0.
  double cpu_share = 0;
};

struct TimeGap {
  double median_a = 0, median_b = 0;
};

// Whether both have enough launches to be compared.
bool Comparable(const Timings& a, const Timings& b);

// Empty if they are not Comparable, or noise could explain the difference.
std::optional<TimeGap> FindGap(const Timings& a, const Timings& b);

}  // namespace clwatch::diff
