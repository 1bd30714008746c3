#include "kernels/train/data.h"

#include <cmath>
#include <cstdint>

namespace clwatch::kernels {
namespace {

// The standard library's distributions differ between implementations.
class Noise {
 public:
  explicit Noise(unsigned seed) : state_(seed) {}

  // From -1 to 1.
  float Next() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<float>(state_ >> 40) / (1 << 23) - 1;
  }

 private:
  uint64_t state_;
};

std::vector<float> RandomFilters(int outputs, int inputs, Noise& noise) {
  std::vector<float> weights(outputs * inputs * kTaps);
  for (float& weight : weights) weight = noise.Next() * std::sqrt(3.0F / (inputs * kTaps));
  return weights;
}

}  // namespace

int Batch::Labelled() const {
  int count = 0;
  for (const int label : labels) count += label != kNoLabel;
  return count;
}

Batch MakeBatch(BatchShape shape, unsigned seed) {
  constexpr int kDirections[kClasses][2] = {{1, 0}, {0, 1}, {1, 1}, {1, -1}};
  Noise noise(seed);
  Batch batch;
  for (int sample = 0; sample < shape.samples; ++sample) {
    const int label = static_cast<int>((sample + seed) % kClasses);
    const auto [dx, dy] = kDirections[label];
    const float phase = 3 * noise.Next();
    batch.labels.push_back(label);
    for (int y = 0; y < shape.side; ++y) {
      for (int x = 0; x < shape.side; ++x) {
        batch.images.push_back(std::sin(1.5F * (dx * x + dy * y) + phase) + 0.3F * noise.Next());
      }
    }
  }
  return batch;
}

Parameters InitialWeights() {
  Noise noise(1);
  return {RandomFilters(kHiddenChannels, kInputChannels, noise),
          RandomFilters(kClasses, kHiddenChannels, noise)};
}

}  // namespace clwatch::kernels
