#include "kernels/common/gemm.h"

#include <algorithm>
#include <cmath>

namespace clwatch::kernels {
namespace {

constexpr char kSource[] =
#include "gemm.cl.inc"
    ;
constexpr size_t kTile = 8;
constexpr size_t kSplits = 4;

}  // namespace

Gemm::Gemm(const Device& device, const std::string& options)
    : program_(device.Build(kSource, options)),
      kernel_(NewKernel(program_, "sgemm")),
      splits_(options.find("-DSPLIT_K") == std::string::npos ? 1 : kSplits) {}

void Gemm::Enqueue(cl_command_queue queue, GemmShape shape, cl_mem a, cl_mem b, cl_mem c,
                   cl_uint patience) const {
  SetArgs(kernel_, shape.m, shape.n, shape.k, a, b, c, patience);
  const size_t global[] = {RoundUp(shape.n, kTile), RoundUp(shape.m, kTile), splits_};
  const size_t local[] = {kTile, kTile, 1};
  Check(clEnqueueNDRangeKernel(queue, kernel_, 3, nullptr, global, local, 0, nullptr, nullptr));
}

cl_uint Gemm::PatienceFor(double seconds, const Device& device, cl_command_queue queue) const {
  const Kernel probe = NewKernel(program_, "time_retries");
  const float poison = NAN;
  const Buffer sum = device.NewBuffer(sizeof poison, &poison);
  const auto time = [&](cl_uint patience) {
    SetArgs(probe, sum, patience);
    // As many groups contend for the sum as will in sgemm.
    const size_t local = 1;
    const Stopwatch watch;
    Check(clEnqueueNDRangeKernel(queue, probe, 1, nullptr, &splits_, &local, 0, nullptr, nullptr));
    Check(clFinish(queue));
    return watch.Seconds();
  };

  time(0);  // Some drivers compile at the first launch.
  constexpr cl_uint kMost = 1U << 30;
  constexpr double kLongEnoughToTime = 0.1;
  cl_uint patience = 256;
  double taken = time(patience);
  while (taken < kLongEnoughToTime && patience < kMost) {
    patience *= 2;
    taken = time(patience);
  }
  return static_cast<cl_uint>(std::min<double>(kMost, patience * seconds / taken));
}

}  // namespace clwatch::kernels
