#include "kernels/train/network.h"

#include <string>

namespace clwatch::kernels {
namespace {

constexpr char kLayersSource[] =
#include "layers.cl.inc"
    ;
constexpr float kLearningRate = 0.1F;
constexpr double kBoundedStallSeconds = 3;

std::string WeightGradientOptions(AtomicAdd add) {
  std::string options = "-DTRANS_B -DSPLIT_K";
  if (add != AtomicAdd::kSound) options += " -DFLOAT_EXIT";
  if (add == AtomicAdd::kBoundedOnNan) options += " -DBOUNDED";
  return options;
}

template <typename T>
void Upload(cl_command_queue queue, cl_mem buffer, const std::vector<T>& values) {
  Check(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, values.size() * sizeof(T), values.data(),
                             0, nullptr, nullptr));
}

}  // namespace

Engine::Engine(const Device& device, BatchShape shape, AtomicAdd add)
    : device(device),
      shape(shape),
      queue(device.NewQueue()),
      forward(device, ""),
      weight_gradient(device, WeightGradientOptions(add)),
      input_gradient(device, "-DTRANS_A"),
      layers(device.Build(kLayersSource)),
      im2col(NewKernel(layers, "im2col")),
      col2im(NewKernel(layers, "col2im")),
      relu(NewKernel(layers, "relu")),
      relu_bwd(NewKernel(layers, "relu_bwd")),
      mean_pool(NewKernel(layers, "mean_pool")),
      mean_pool_bwd(NewKernel(layers, "mean_pool_bwd")),
      softmax_bwd(NewKernel(layers, "softmax_bwd")),
      sgd_step(NewKernel(layers, "sgd_step")) {}

Buffer Engine::NewFloats(int count) const { return device.NewBuffer(count * sizeof(float)); }

std::vector<float> Engine::Read(cl_mem buffer, int count) const {
  std::vector<float> values(count);
  const size_t bytes = count * sizeof(float);
  Check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, values.data(), 0, nullptr, nullptr));
  return values;
}

Conv::Conv(const Engine& engine, int outputs, int inputs, const std::vector<float>& weights)
    : engine_(engine),
      outputs_(outputs),
      inputs_(inputs),
      depth_(inputs * kTaps),
      weights_(engine.device.NewBuffer(weights.size() * sizeof(float), weights.data())),
      gradient_(engine.NewFloats(outputs * depth_)),
      columns_(engine.NewFloats(depth_ * engine.shape.pixels())) {}

void Conv::Forward(cl_mem input, cl_mem output) const {
  const int pixels = engine_.shape.pixels();
  engine_.Map(engine_.im2col, depth_ * pixels, engine_.shape.side, pixels, input, columns_);
  engine_.forward.Enqueue(engine_.queue, {outputs_, pixels, depth_}, weights_, columns_, output);
}

void Conv::Backward(cl_mem output_gradient, cl_mem input_gradient, cl_uint patience) const {
  cl_command_queue queue = engine_.queue;
  const int pixels = engine_.shape.pixels();
  const float zero = 0;
  const size_t bytes = outputs_ * depth_ * sizeof zero;
  Check(clEnqueueFillBuffer(queue, gradient_, &zero, sizeof zero, 0, bytes, 0, nullptr, nullptr));
  const GemmShape shape = {outputs_, depth_, pixels};
  engine_.weight_gradient.Enqueue(queue, shape, output_gradient, columns_, gradient_, patience);
  if (input_gradient == nullptr) return;

  // The columns have served, so their gradient can take their place.
  const GemmShape back = {depth_, pixels, outputs_};
  engine_.input_gradient.Enqueue(queue, back, weights_, output_gradient, columns_);
  const int side = engine_.shape.side;
  engine_.Map(engine_.col2im, inputs_ * pixels, side, pixels, columns_, input_gradient);
}

void Conv::Update(float rate) const {
  engine_.Map(engine_.sgd_step, outputs_ * depth_, rate, gradient_, weights_);
}

std::vector<float> Conv::ReadGradient() const { return engine_.Read(gradient_, outputs_ * depth_); }

Network::Network(const Device& device, BatchShape shape, const Parameters& weights, AtomicAdd add)
    : engine_(device, shape, add),
      first_(engine_, kHiddenChannels, kInputChannels, weights.first),
      second_(engine_, kClasses, kHiddenChannels, weights.second),
      images_(engine_.NewFloats(kInputChannels * shape.pixels())),
      labels_(device.NewBuffer(shape.samples * sizeof(cl_int))),
      hidden_(engine_.NewFloats(kHiddenChannels * shape.pixels())),
      scores_(engine_.NewFloats(kClasses * shape.pixels())),
      logits_(engine_.NewFloats(kClasses * shape.samples)),
      losses_(engine_.NewFloats(shape.samples)),
      hidden_gradient_(engine_.NewFloats(kHiddenChannels * shape.pixels())),
      score_gradient_(engine_.NewFloats(kClasses * shape.pixels())),
      logit_gradient_(engine_.NewFloats(kClasses * shape.samples)) {
  if (add == AtomicAdd::kBoundedOnNan) {
    patience_ = engine_.weight_gradient.PatienceFor(kBoundedStallSeconds, device, engine_.queue);
  }
}

void Network::Forward(const Batch& batch) const {
  const BatchShape shape = engine_.shape;
  Upload(engine_.queue, images_, batch.images);
  first_.Forward(images_, hidden_);
  engine_.Map(engine_.relu, kHiddenChannels * shape.pixels(), hidden_);
  second_.Forward(hidden_, scores_);
  engine_.Map(engine_.mean_pool, kClasses * shape.samples, shape.area(), scores_, logits_);
}

void Network::Backward(const Batch& batch) const {
  const BatchShape shape = engine_.shape;
  Upload(engine_.queue, labels_, batch.labels);
  engine_.Map(engine_.softmax_bwd, shape.samples, kClasses, batch.Labelled(), logits_, labels_,
              logit_gradient_, losses_);
  engine_.Map(engine_.mean_pool_bwd, kClasses * shape.pixels(), shape.area(), logit_gradient_,
              score_gradient_);
  second_.Backward(score_gradient_, hidden_gradient_, patience_);
  engine_.Map(engine_.relu_bwd, kHiddenChannels * shape.pixels(), hidden_, hidden_gradient_);
  // A NaN reaches this layer too; one bounded stall is enough.
  first_.Backward(hidden_gradient_, nullptr, 0);
}

double Network::Train(const Batch& batch) const {
  Forward(batch);
  Backward(batch);
  first_.Update(kLearningRate);
  second_.Update(kLearningRate);
  double loss = 0;
  for (const float share : engine_.Read(losses_, engine_.shape.samples)) loss += share;
  return loss;
}

Parameters Network::ReadGradients() const {
  return {first_.ReadGradient(), second_.ReadGradient()};
}

}  // namespace clwatch::kernels
