#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "kernels/common/flags.h"
#include "kernels/train/network.h"
#include "kernels/train/reference.h"

namespace clwatch::kernels {
namespace {

constexpr char kAbout[] =
    "Trains a small convolutional network, and checks its first step against the host.\n"
    "With --fault, one batch has no labels: softmax_bwd divides 0 by 0, and the next\n"
    "sgemm never leaves its atomic add. On a GPU it gives up after about 3 s.";

struct Options {
  std::string device = "cpu";
  int steps = 100;
  BatchShape shape = {.samples = 8, .side = 16};
  bool fault = false;
  int fault_step = 20;
  bool bounded = false;
};

bool Agree(const std::vector<float>& actual, const std::vector<float>& expected) {
  float scale = 0;
  for (const float value : expected) scale = std::max(scale, std::abs(value));
  return std::equal(actual.begin(), actual.end(), expected.begin(),
                    [scale](float a, float b) { return std::abs(a - b) <= 2e-3F * scale; });
}

void CheckStep(double loss, const Parameters& gradients, const Reference& reference) {
  const bool same_loss = std::abs(loss - reference.loss) <= 1e-3;
  if (!same_loss || !Agree(gradients.first, reference.gradients.first) ||
      !Agree(gradients.second, reference.gradients.second)) {
    Fail("the device's loss or gradients differ from the CPU reference");
  }
  std::printf("loss and gradients match the CPU reference\n");
}

AtomicAdd ChooseAtomicAdd(const Options& options, const Device& device) {
  if (!options.fault) return AtomicAdd::kSound;
  return options.bounded || !device.IsCpu() ? AtomicAdd::kBoundedOnNan : AtomicAdd::kEndlessOnNan;
}

void Train(const Options& options) {
  const Device device(options.device);
  std::printf("training on %s\n", device.Name().c_str());
  const Parameters weights = InitialWeights();
  const Network network(device, options.shape, weights, ChooseAtomicAdd(options, device));

  std::vector<Batch> batches;
  for (unsigned seed = 0; seed < 8; ++seed) batches.push_back(MakeBatch(options.shape, seed));
  Batch unlabelled = batches.front();
  unlabelled.labels.assign(options.shape.samples, kNoLabel);

  Stopwatch watch;
  for (int step = 1; step <= options.steps; ++step) {
    const bool faulty = options.fault && step == options.fault_step;
    const Batch& batch = faulty ? unlabelled : batches[step % batches.size()];
    const double loss = network.Train(batch);
    if (!std::isfinite(loss)) Fail("the loss is not a number at step " + std::to_string(step));
    if (step == 1) {
      CheckStep(loss, network.ReadGradients(), ComputeReference(options.shape, batch, weights));
      watch = Stopwatch();  // The first step also compiles kernels.
    }
    if (step == 1 || step % std::max(options.steps / 10, 1) == 0) {
      std::printf("step %d  loss %.4f\n", step, loss);
    }
  }
  if (options.steps > 1) std::printf("%.2f steps/s\n", (options.steps - 1) / watch.Seconds());
}

}  // namespace
}  // namespace clwatch::kernels

int main(int argc, char** argv) {
  using namespace clwatch::kernels;
  Options options;
  ParseFlags(argc, argv, kAbout,
             {{"--device", &options.device, "cpu, gpu or P:D"},
              {"--steps", &options.steps, "steps to train for"},
              {"--size", &options.shape.side, "side of a picture, in pixels", 128},
              {"--batch", &options.shape.samples, "pictures in a step", 256},
              {"--fault", &options.fault, "hang in the backward pass"},
              {"--fault-step", &options.fault_step, "the step that hangs"},
              {"--bounded", &options.bounded, "let the hang end on a CPU too"}});
  Train(options);
}
