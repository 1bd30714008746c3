// Filters a stream block by block. Every launch has the same sizes and arguments and so takes the
// same time, and every block is checked, so a wait that returns early shows as stale output.

#include <cstdio>
#include <string>
#include <vector>

#include "kernels/common/device.h"
#include "kernels/common/flags.h"

namespace clwatch::kernels {
namespace {

constexpr char kAbout[] =
    "Runs a FIR filter over a stream, and counts the blocks whose output is stale.\n"
    "With --fault, it reads each result on a second queue without waiting for the filter.";

constexpr char kSource[] = R"(
__kernel void fir(int taps, __global const float* weights, __global const float* input,
                  __global float* output) {
  const int i = get_global_id(0);
  float sum = 0.0f;
  for (int t = 0; t < taps; ++t) sum += weights[t] * input[i + t];
  output[i] = sum;
})";
constexpr size_t kGroup = 8;

struct Options {
  std::string device = "cpu";
  int blocks = 50;
  int samples = 16384;
  int taps = 1024;
  bool fault = false;
};

// Small integers, so that every sum is exact. The level tells a block from those near it.
std::vector<float> MakeSignal(size_t length, int level) {
  std::vector<float> values(length);
  for (size_t i = 0; i < length; ++i) values[i] = static_cast<float>(i % 5 + level % 100);
  return values;
}

bool IsFiltered(const std::vector<float>& weights, const std::vector<float>& input,
                const std::vector<float>& output) {
  // A sample of the outputs keeps the host's share of a block small.
  for (size_t i = 0; i < output.size(); i += output.size() / 32 + 1) {
    float sum = 0;
    for (size_t t = 0; t < weights.size(); ++t) sum += weights[t] * input[i + t];
    if (output[i] != sum) return false;
  }
  return true;
}

// Returns the number of stale blocks.
int Filter(const Options& options) {
  const Device device(options.device);
  const Queue queue = device.NewQueue();
  const Queue side_queue = options.fault ? device.NewQueue() : Queue();
  cl_command_queue reader = options.fault ? side_queue : queue;
  const Program program = device.Build(kSource);
  const Kernel kernel = NewKernel(program, "fir");

  const size_t samples = RoundUp(options.samples, kGroup);
  const std::vector<float> weights = MakeSignal(options.taps, 1);
  std::vector<float> result(samples);
  const size_t in_bytes = (samples + weights.size()) * sizeof(float);
  const size_t out_bytes = samples * sizeof(float);
  const Buffer taps = device.NewBuffer(weights.size() * sizeof(float), weights.data());
  const Buffer input = device.NewBuffer(in_bytes);
  const Buffer output = device.NewBuffer(out_bytes, result.data());
  SetArgs(kernel, options.taps, taps, input, output);

  int stale = 0;
  for (int block = 1; block <= options.blocks; ++block) {
    const std::vector<float> signal = MakeSignal(samples + weights.size(), block);
    Check(clEnqueueWriteBuffer(queue, input, CL_TRUE, 0, in_bytes, signal.data(), 0, nullptr,
                               nullptr));
    const Stopwatch watch;
    Check(
        clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &samples, &kGroup, 0, nullptr, nullptr));
    Check(options.fault ? clFlush(queue) : clFinish(queue));
    const double seconds = watch.Seconds();
    Check(clEnqueueReadBuffer(reader, output, CL_TRUE, 0, out_bytes, result.data(), 0, nullptr,
                              nullptr));
    const bool fresh = IsFiltered(weights, signal, result);
    stale += !fresh;
    std::printf("block %d  %.0f us%s\n", block, seconds * 1e6, fresh ? "" : "  STALE");
  }
  Check(clFinish(queue));
  return stale;
}

}  // namespace
}  // namespace clwatch::kernels

int main(int argc, char** argv) {
  using namespace clwatch::kernels;
  Options options;
  ParseFlags(argc, argv, kAbout,
             {{"--device", &options.device, "cpu, gpu or P:D"},
              {"--blocks", &options.blocks, "blocks to filter"},
              {"--samples", &options.samples, "samples in a block", 1 << 20},
              {"--taps", &options.taps, "length of the filter", 16384},
              {"--fault", &options.fault, "read results without waiting for them"}});
  const int stale = Filter(options);
  std::printf("%d of %d blocks were stale\n", stale, options.blocks);
  return stale == 0 ? 0 : 1;
}
