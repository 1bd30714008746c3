// The task: tell which of four ways the stripes in a noisy picture run. The network is
// convolution, ReLU, convolution, mean over the picture, softmax.
#pragma once

#include <vector>

namespace clwatch::kernels {

inline constexpr int kInputChannels = 1, kHiddenChannels = 16, kClasses = 4;
inline constexpr int kTaps = 9;  // Filters are 3x3.
inline constexpr int kNoLabel = -1;

struct BatchShape {
  int samples;
  int side;

  int area() const { return side * side; }
  int pixels() const { return samples * area(); }
};

struct Batch {
  std::vector<float> images;  // [sample][y][x]
  std::vector<int> labels;

  int Labelled() const;
};

// One number for each weight of the two layers: [output channel][input channel][tap].
struct Parameters {
  std::vector<float> first, second;
};

// Both are the same on every machine.
Batch MakeBatch(BatchShape shape, unsigned seed);
Parameters InitialWeights();

}  // namespace clwatch::kernels
