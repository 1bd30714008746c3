// CLBlast's SGEMM on square matrices of 1024, waiting for each product.
//
// Usage: sgemm REPEATS [DEVICE]
// Prints the median seconds a product.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "kernels/common/device.h"

int main(int argc, char** argv) {
  using namespace clwatch::kernels;
  constexpr size_t kSize = 1024;
  constexpr int kRowMajor = 101, kNoTranspose = 111;
  const int repeats = argc > 1 ? std::atoi(argv[1]) : 0;
  if (repeats < 1) Fail("usage: sgemm REPEATS [cpu|gpu|P:D]");

  // Opened here so that building clwatch needs no CLBlast.
  using Sgemm =
      int (*)(int, int, int, size_t, size_t, size_t, float, cl_mem, size_t, size_t, cl_mem, size_t,
              size_t, float, cl_mem, size_t, size_t, cl_command_queue*, cl_event*);
  void* library = dlopen("libclblast.so.1", RTLD_NOW);
  if (!library) Fail(dlerror());
  const auto sgemm = reinterpret_cast<Sgemm>(dlsym(library, "CLBlastSgemm"));

  const Device device(argc > 2 ? argv[2] : "cpu");
  const Queue owned = device.NewQueue();
  cl_command_queue queue = owned;
  const std::vector<float> ones(kSize * kSize, 1);
  const auto matrix = [&] { return device.NewBuffer(ones.size() * sizeof(float), ones.data()); };
  const Buffer a = matrix(), b = matrix(), c = matrix();

  std::vector<double> seconds;
  for (int product = 0; product <= repeats; ++product) {
    const Stopwatch watch;
    Check(sgemm(kRowMajor, kNoTranspose, kNoTranspose, kSize, kSize, kSize, 1, a, 0, kSize, b, 0,
                kSize, 0, c, 0, kSize, &queue, nullptr));
    Check(clFinish(queue));
    if (product != 0) seconds.push_back(watch.Seconds());  // The first one compiles.
  }
  std::ranges::sort(seconds);
  std::printf("%.6f\n", seconds[seconds.size() / 2]);
}
