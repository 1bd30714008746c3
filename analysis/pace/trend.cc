#include "analysis/pace/trend.h"

#include <algorithm>
#include <cmath>

namespace clwatch {
namespace {

using Samples = std::span<const StepSample>;

constexpr size_t kLeastSamples = 20, kLeastInLevel = 6, kSegments = 5;
constexpr double kGradualRise = 1.13, kAbruptRise = 1.18;

double StepTime(Samples samples, double fraction = 0.5) {
  std::vector<double> times;
  for (const StepSample& sample : samples) times.push_back(sample.step_time);
  return Quantile(std::move(times), fraction);
}

// By the median, so that one long wait does not make a short run look long.
double Seconds(Samples samples) {
  std::vector<double> seconds;
  for (const StepSample& sample : samples) seconds.push_back(sample.seconds);
  return Quantile(std::move(seconds), 0.5) * samples.size();
}

// Kendall's rank correlation with time: 1 if each sample is slower than all before it.
double Steadiness(Samples samples) {
  double sum = 0;
  for (size_t later = 1; later < samples.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      sum += samples[later].step_time > samples[earlier].step_time ? 1 : -1;
    }
  }
  return sum / (samples.size() * (samples.size() - 1) / 2.0);
}

// Each fifth of the run is slower than the one before, and no one jump is most of the rise.
std::optional<Rise> FindGradualRise(Samples samples, double least_seconds) {
  const size_t count = samples.size();
  const double seconds = Seconds(samples);
  if (seconds < least_seconds) return std::nullopt;
  double levels[kSegments];
  for (size_t i = 0; i < kSegments; ++i) {
    levels[i] = StepTime(samples.subspan(i * count / kSegments, count / kSegments));
  }
  const double rise = levels[kSegments - 1] - levels[0];
  if (levels[kSegments - 1] < levels[0] * kGradualRise) return std::nullopt;
  for (size_t i = 1; i < kSegments; ++i) {
    const double share = (levels[i] - levels[i - 1]) / rise;
    if (share < 0.03 || share > 0.65) return std::nullopt;
  }
  // A short run drifts by chance more easily.
  const Samples warm = samples.subspan(count / 20);
  if (Steadiness(warm) < (seconds < 1.5 ? 0.75 : 0.55)) return std::nullopt;
  const size_t edge = std::max<size_t>(count / 10, 3);
  const bool edges_agree = StepTime(samples.first(edge)) <= levels[0] &&
                           StepTime(samples.last(edge)) >= levels[kSegments - 1];
  const size_t shown = edges_agree ? edge : count / kSegments;
  return Rise{shown, count - shown, true};
}

// A machine's own speed can jump by half and back, which breaks the order of the fifths. A large
// rise still shows in that nearly every sample is slower than one a little before it.
bool IsSteep(Samples samples, size_t edge, double ratio) {
  double slower = 0;
  for (size_t i = edge; i < samples.size(); ++i)
    slower += samples[i].step_time > samples[i - edge].step_time;
  return ratio >= 1.5 && slower / (samples.size() - edge) >= (ratio < 2.5 ? 0.8 : 0.7);
}

// Load that comes and goes hides the order of neighbouring samples, but not that of the thirds.
bool IsNoisyDoubling(Samples samples, double ratio) {
  const size_t third = samples.size() / 3;
  const double middle = StepTime(samples.subspan(third, third));
  return ratio >= 2 && middle >= kGradualRise * StepTime(samples.first(third)) &&
         StepTime(samples.last(third)) >= kGradualRise * middle && Steadiness(samples) >= 0.5;
}

std::optional<Rise> FindLargeRise(Samples samples, double least_seconds) {
  const size_t count = samples.size(), edge = std::max<size_t>(count / 10, 3);
  if (Seconds(samples) < std::max(least_seconds, 1.0)) return std::nullopt;
  const double ratio = StepTime(samples.last(edge)) / StepTime(samples.first(edge));
  if (!IsSteep(samples, edge, ratio) && !IsNoisyDoubling(samples, ratio)) return std::nullopt;
  return Rise{edge, count - edge, true};
}

// A steady pace, then a slower one to the end, far apart for the noise in each. Whatever lies
// between them, a jump or a slope, is at least as slow as the first.
std::optional<Rise> FindNewLevel(Samples samples, double least_seconds) {
  const size_t count = samples.size();
  const auto enough = [&](double seconds) {
    const double wanted = seconds * count / Seconds(samples) + 1;
    return std::max(kLeastInLevel, static_cast<size_t>(std::min<double>(wanted, count)));
  };
  const size_t early_count = std::max(enough(1), count / 8), late_count = enough(least_seconds);
  if (early_count + late_count > count) return std::nullopt;
  const Samples early = samples.first(early_count), late = samples.last(late_count);
  const double before = StepTime(early), after = StepTime(late), rise = after - before;
  if (after < before * kAbruptRise) return std::nullopt;
  if (StepTime(early, 0.8) > before + rise / 4 || StepTime(late, 0.05) < after - rise / 2) {
    return std::nullopt;
  }
  // A pace that has come and gone before is a cycle or a busy machine.
  bool was_slow = false;
  for (size_t first = 0; first + 5 <= count; ++first) {
    const double level = StepTime(samples.subspan(first, 5));
    if (was_slow && level < before + rise / 3) return std::nullopt;
    was_slow |= first > 2 && level > after - rise / 3;
  }
  return Rise{early_count, count - late_count, false};
}

}  // namespace

double Quantile(std::vector<double> values, double fraction) {
  if (values.empty()) return 0;
  const auto nth = values.begin() + std::lround(fraction * (values.size() - 1));
  std::ranges::nth_element(values, nth);
  return *nth;
}

std::optional<Rise> FindRise(Samples samples, const Patience& patience) {
  if (samples.size() < kLeastSamples) return std::nullopt;
  if (auto rise = FindGradualRise(samples, patience.gradual_seconds)) return rise;
  if (auto rise = FindLargeRise(samples, patience.gradual_seconds)) return rise;
  return FindNewLevel(samples, patience.abrupt_seconds);
}

}  // namespace clwatch
