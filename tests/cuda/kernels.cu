// The kernels of the scenarios on a real GPU, where every loop ends within eight seconds.
// spin.nvcudmp.xz is a core dump of Spin, so the lines of Await and Spin must keep their numbers.
#undef NDEBUG
#include <cassert>

__device__ unsigned long long Now() {
  unsigned long long nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

__device__ void Await(volatile unsigned* word, unsigned least, unsigned long long nanoseconds) {
  const unsigned long long until = Now() + min(nanoseconds, 8'000'000'000ULL);
  while (*word < least && Now() < until) continue;  // blame: cuda-loop
}

// Thread 77 waits for the flag, and the rest of its block for thread 77.
__global__ void Spin(volatile unsigned* flag, unsigned long long nanoseconds) {
  if (blockIdx.x * blockDim.x + threadIdx.x == 77) Await(flag, 1, nanoseconds);
  __syncthreads();
  if (threadIdx.x == 0) flag[1] = blockIdx.x;
}

// A barrier for the whole grid. The first blocks to give up let all later ones through.
__global__ void Meet(unsigned* counter, unsigned long long nanoseconds) {
  if (threadIdx.x == 0) {
    atomicAdd(counter, 1);
    Await(counter, gridDim.x, nanoseconds);
    atomicMax(counter, gridDim.x);
  }
  __syncthreads();
}

namespace math {
template <typename T, int kUnroll>
__global__ void Add(T* values, T amount, int count) {
#pragma unroll kUnroll
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    values[i] += amount;
  }
}
template __global__ void Add<float, 4>(float*, float, int);
}  // namespace math

__global__ void Check(int value) { assert(value >= 0); }
