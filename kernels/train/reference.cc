#include "kernels/train/reference.h"

#include <algorithm>
#include <cmath>

namespace clwatch::kernels {
namespace {

using Values = std::vector<double>;

// Calls visit(output, weight, input) with the indices of each product in a convolution.
template <typename Visit>
void ForEachProduct(BatchShape shape, int outputs, int inputs, Visit visit) {
  const int side = shape.side;
  const int pixels = shape.pixels();
  for (int weight = 0; weight < outputs * inputs * kTaps; ++weight) {
    const int output = weight / kTaps / inputs;
    const int input = weight / kTaps % inputs;
    const int dx = weight % 3 - 1;
    const int dy = weight % kTaps / 3 - 1;
    for (int pixel = 0; pixel < pixels; ++pixel) {
      const int x = pixel % side + dx;
      const int y = pixel / side % side + dy;
      if (x < 0 || x >= side || y < 0 || y >= side) continue;
      visit(output * pixels + pixel, weight, input * pixels + pixel + dy * side + dx);
    }
  }
}

Values Convolve(BatchShape shape, int outputs, const std::vector<float>& weights,
                const Values& input) {
  Values output(outputs * shape.pixels());
  ForEachProduct(shape, outputs, input.size() / shape.pixels(),
                 [&](int o, int w, int i) { output[o] += weights[w] * input[i]; });
  return output;
}

// Returns the gradient of the input.
Values ConvolveBackward(BatchShape shape, const std::vector<float>& weights, const Values& input,
                        const Values& output_gradient, std::vector<float>& weight_gradient) {
  Values of_input(input.size());
  Values of_weights(weights.size());
  ForEachProduct(shape, output_gradient.size() / shape.pixels(), input.size() / shape.pixels(),
                 [&](int o, int w, int i) {
                   of_weights[w] += output_gradient[o] * input[i];
                   of_input[i] += output_gradient[o] * weights[w];
                 });
  weight_gradient.assign(of_weights.begin(), of_weights.end());
  return of_input;
}

// Returns the loss, and replaces the scores by their gradient.
double PooledCrossEntropy(BatchShape shape, const Batch& batch, Values& scores) {
  const int area = shape.area();
  double loss = 0;
  for (int sample = 0; sample < shape.samples; ++sample) {
    const auto picture = [&](int c) { return &scores[c * shape.pixels() + sample * area]; };
    double odds[kClasses];
    double total = 0;
    for (int c = 0; c < kClasses; ++c) {
      double sum = 0;
      for (int p = 0; p < area; ++p) sum += picture(c)[p];
      odds[c] = std::exp(sum / area);
      total += odds[c];
    }
    const int label = batch.labels[sample];
    const double share = label == kNoLabel ? 0 : 1.0 / batch.Labelled();
    if (label != kNoLabel) loss -= share * std::log(odds[label] / total);
    for (int c = 0; c < kClasses; ++c) {
      std::fill_n(picture(c), area, share * (odds[c] / total - (c == label)) / area);
    }
  }
  return loss;
}

}  // namespace

Reference ComputeReference(BatchShape shape, const Batch& batch, const Parameters& weights) {
  const Values images(batch.images.begin(), batch.images.end());
  Values hidden = Convolve(shape, kHiddenChannels, weights.first, images);
  for (double& value : hidden) value = std::max(value, 0.0);
  Values scores = Convolve(shape, kClasses, weights.second, hidden);

  Reference result;
  result.loss = PooledCrossEntropy(shape, batch, scores);
  Values gradient =
      ConvolveBackward(shape, weights.second, hidden, scores, result.gradients.second);
  for (size_t i = 0; i < hidden.size(); ++i) {
    if (hidden[i] <= 0) gradient[i] = 0;
  }
  ConvolveBackward(shape, weights.first, images, gradient, result.gradients.first);
  return result;
}

}  // namespace clwatch::kernels
