#include "inspector/diff/timing.h"

#include <algorithm>

namespace clwatch::diff {
namespace {

constexpr size_t kSampleSize = 256;
constexpr uint64_t kFewestLaunches = 5;

// Two runs differ by more than the launches within either show (clock speed, placement, what else
// ran), so no count of launches makes a small gap real. A significance test would say otherwise.
struct Threshold {
  double ratio;
  Nanos gap;
};
constexpr Threshold kOwnDevice{1.15, 5 * kMicrosecond};
constexpr Threshold kExposedToLoad{2.0, 200 * kMicrosecond};

// Noise only ever adds time, so the quickest launches say most about the work itself.
constexpr double kQuick = 0.05;

bool IsSlower(const Timings& slow, const Timings& fast) {
  Threshold least = slow.exposed_to_load || fast.exposed_to_load ? kExposedToLoad : kOwnDevice;
  // A run that got less of the processors is slower by that much, whatever its kernels do.
  if (slow.cpu_share > 0) least.ratio *= std::max(1.0, fast.cpu_share / slow.cpu_share);
  for (const double fraction : {kQuick, 0.5}) {
    const double longer = slow.sample.Quantile(fraction);
    const double shorter = fast.sample.Quantile(fraction);
    if (longer < shorter * least.ratio || longer - shorter < least.gap) return false;
  }
  return slow.sample.Quantile(kQuick) > fast.sample.Quantile(0.5);
}

}  // namespace

void Sample::Add(Nanos duration) {
  ++count_;
  if (kept_.size() < kSampleSize) {
    kept_.push_back(static_cast<float>(duration));
  } else if (const uint64_t slot = random_() % count_; slot < kSampleSize) {
    kept_[slot] = static_cast<float>(duration);
  }
}

double Sample::Quantile(double fraction) const {
  std::vector<float> values = kept_;
  const auto nth = values.begin() + static_cast<ptrdiff_t>(fraction * (values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

bool Comparable(const Timings& a, const Timings& b) {
  return std::min(a.sample.count(), b.sample.count()) >= kFewestLaunches;
}

std::optional<TimeGap> FindGap(const Timings& a, const Timings& b) {
  if (!Comparable(a, b) || (!IsSlower(a, b) && !IsSlower(b, a))) return std::nullopt;
  return TimeGap{a.sample.Quantile(0.5), b.sample.Quantile(0.5)};
}

}  // namespace clwatch::diff
