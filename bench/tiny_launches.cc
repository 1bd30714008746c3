// The worst case for a tracer: a kernel that does almost nothing, both arguments set before each
// launch, and a clFinish after every hundred.
//
// Usage: tiny_launches LAUNCHES [DEVICE]
// Prints the median and the mean microseconds a launch, and the process's peak resident KiB.
#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include "kernels/common/device.h"

// Not getrusage, whose figure includes the process that started us.
static long PeakResidentKib() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  long kib = 0;
  status >> kib;
  return kib;
}

int main(int argc, char** argv) {
  using namespace clwatch::kernels;
  constexpr int kBatch = 100;
  constexpr size_t kItems = 64;
  constexpr size_t kMaxSamples = 20000;  // So that our own memory is the same for any length.
  const long batches = argc > 1 ? std::atol(argv[1]) / kBatch : 0;
  if (batches < 2) Fail("usage: tiny_launches LAUNCHES [cpu|gpu|P:D]");

  const Device device(argc > 2 ? argv[2] : "cpu");
  const Queue queue = device.NewQueue();
  const Program program = device.Build(
      "kernel void add(global int* sums, int step) { sums[get_global_id(0)] += step; }");
  const Kernel kernel = NewKernel(program, "add");
  const std::array<cl_int, kItems> zeros{};
  const Buffer sums = device.NewBuffer(sizeof zeros, zeros.data());

  std::vector<double> samples(std::min<size_t>(batches - 1, kMaxSamples));
  double total = 0;
  for (long batch = 0; batch < batches; ++batch) {
    const Stopwatch watch;
    for (int launch = 0; launch < kBatch; ++launch) {
      SetArgs(kernel, sums, cl_int{1});
      Check(
          clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &kItems, nullptr, 0, nullptr, nullptr));
    }
    Check(clFinish(queue));
    if (batch == 0) continue;  // It may have compiled.
    total += samples[(batch - 1) % samples.size()] = watch.Seconds() * 1e6 / kBatch;
  }

  std::ranges::sort(samples);
  std::printf("%.4f %.4f %ld\n", samples[samples.size() / 2],
              total / static_cast<double>(batches - 1), PeakResidentKib());
}
