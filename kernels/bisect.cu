// Finds each row's median by bisection, as samplers of language models find a threshold. It uses
// CUDA's runtime, which nvcc links statically.

#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

namespace {

constexpr char kAbout[] =
    "bisect [--fault spin|assert]\n"
    "Finds the median of each row of a matrix by bisection, with one block for each row.\n"
    "With --fault spin, one row of the last step holds -inf, so that its range never shrinks; the\n"
    "kernel gives up after about 4 s. With --fault assert, that row holds a NaN, which is refused.\n";
constexpr int kRows = 64, kColumns = 127, kBadRow = 37, kSteps = 100;
constexpr long long kMostCycles = 8'000'000'000;

__device__ float Bisect(float value, float low, float high) {
  const long long start = clock64();
  while (high - low > 1e-3f && !__syncthreads_or(clock64() - start > kMostCycles)) {
    const float middle = (low + high) / 2;
    (__syncthreads_count(value <= middle) > kColumns / 2 ? high : low) = middle;
  }
  return high;
}

__global__ void median(const float* rows, float* medians) {
  const float* row = rows + blockIdx.x * kColumns;
  assert(!isnan(row[threadIdx.x]));
  float low = row[0], high = row[0];
  for (int i = 1; i < kColumns; ++i) {
    low = fminf(low, row[i]);
    high = fmaxf(high, row[i]);
  }
  medians[blockIdx.x] = Bisect(row[threadIdx.x], low, high);
}

void Check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "bisect: %s\n", cudaGetErrorString(result));
  std::exit(2);
}

int CountWrong(std::vector<float> rows, const std::vector<float>& medians) {
  int wrong = 0;
  for (int i = 0; i < kRows; ++i) {
    const auto row = rows.begin() + i * kColumns;
    std::nth_element(row, row + kColumns / 2, row + kColumns);
    wrong += !(std::fabs(row[kColumns / 2] - medians[i]) < 2e-3f);
  }
  return wrong;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string fault = argc == 3 && argv[1] == std::string("--fault") ? argv[2] : "";
  if (argc != 1 && fault != "spin" && fault != "assert") {
    std::fputs(kAbout, stderr);
    return 2;
  }

  std::vector<float> rows(kRows * kColumns), medians(kRows);
  float *device_rows = nullptr, *device_medians = nullptr;
  Check(cudaMalloc(&device_rows, rows.size() * sizeof(float)));
  Check(cudaMalloc(&device_medians, kRows * sizeof(float)));
  int wrong = 0;
  for (int step = 1; step <= kSteps; ++step) {
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = std::sin(static_cast<float>(i * step));
    if (step == kSteps && !fault.empty()) {
      rows[kBadRow * kColumns] = fault == "spin" ? -INFINITY : NAN;
    }
    Check(cudaMemcpy(device_rows, rows.data(), rows.size() * sizeof(float), cudaMemcpyDefault));
    median<<<kRows, kColumns>>>(device_rows, device_medians);
    Check(cudaMemcpy(medians.data(), device_medians, kRows * sizeof(float), cudaMemcpyDefault));
    wrong += CountWrong(rows, medians);
  }
  std::printf("%d of %d medians are wrong\n", wrong, kSteps * kRows);
  Check(cudaDeviceReset());
  return wrong != 0;
}
