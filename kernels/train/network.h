// The network on an OpenCL device.
#pragma once

#include <vector>

#include "kernels/common/device.h"
#include "kernels/common/gemm.h"
#include "kernels/train/data.h"

namespace clwatch::kernels {

enum class AtomicAdd {
  kSound,
  kEndlessOnNan,
  kBoundedOnNan,  // Spins for about three seconds.
};

// The queue and the kernels that the layers share.
struct Engine {
  Engine(const Device& device, BatchShape shape, AtomicAdd add);

  // Runs a kernel of layers.cl over `count` items.
  template <typename... Values>
  void Map(cl_kernel kernel, int count, const Values&... values) const {
    SetArgs(kernel, count, values...);
    const size_t local = 64;
    const size_t global = RoundUp(count, local);
    Check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &global, &local, 0, nullptr, nullptr));
  }

  Buffer NewFloats(int count) const;
  // Waits for all earlier work.
  std::vector<float> Read(cl_mem buffer, int count) const;

  const Device& device;
  BatchShape shape;
  Queue queue;
  Gemm forward, weight_gradient, input_gradient;
  Program layers;
  Kernel im2col, col2im, relu, relu_bwd, mean_pool, mean_pool_bwd, softmax_bwd, sgd_step;
};

// A 3x3 convolution, by im2col and GEMM.
class Conv {
 public:
  Conv(const Engine& engine, int outputs, int inputs, const std::vector<float>& weights);

  void Forward(cl_mem input, cl_mem output) const;
  // `input_gradient` may be null. Forward must have run.
  void Backward(cl_mem output_gradient, cl_mem input_gradient, cl_uint patience) const;
  void Update(float rate) const;
  std::vector<float> ReadGradient() const;

 private:
  const Engine& engine_;
  int outputs_, inputs_;
  int depth_;  // Weights for each output channel.
  Buffer weights_, gradient_, columns_;
};

class Network {
 public:
  Network(const Device& device, BatchShape shape, const Parameters& weights, AtomicAdd add);

  // Takes one step of gradient descent, and returns the loss before it.
  double Train(const Batch& batch) const;
  // Those of the last step.
  Parameters ReadGradients() const;

 private:
  void Forward(const Batch& batch) const;
  void Backward(const Batch& batch) const;

  Engine engine_;
  Conv first_, second_;
  Buffer images_, labels_, hidden_, scores_, logits_, losses_;
  Buffer hidden_gradient_, score_gradient_, logit_gradient_;
  cl_uint patience_ = 0;
};

}  // namespace clwatch::kernels
