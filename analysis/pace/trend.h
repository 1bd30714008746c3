// Tells a sustained rise in a series of step times from warm-up and noise.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace clwatch {

struct StepSample {
  double step_time = 0;  // The mean over the sample.
  double seconds = 0;    // How long the sample lasted.
};

struct Rise {
  // The samples before `early_end` show the old pace, those from `late_begin` on the new one.
  size_t early_end = 0, late_begin = 0;
  bool gradual = false;
};

// The least time for which a rise must have lasted. A run that goes on can afford to wait for more.
struct Patience {
  double gradual_seconds = 0, abrupt_seconds = 0;
};

std::optional<Rise> FindRise(std::span<const StepSample> samples, const Patience& patience);

// 0 for no values.
double Quantile(std::vector<double> values, double fraction);

}  // namespace clwatch
