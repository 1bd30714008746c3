// Throws exceptions beside OpenCL calls, and through one.

#include <cstdio>

#include "tests/hosts/work.h"

int main() {
  const Bench bench = OpenBench();
  try {
    Fill(&bench, 1);
    throw 1;
  } catch (int thrown) {
    std::printf("caught %d\n", thrown);
  }

  // PoCL runs this callback inside the release.
  cl_mem doomed = clCreateBuffer(bench.context, 0, 4, nullptr, nullptr);
  clSetMemObjectDestructorCallback(
      doomed, [](cl_mem, void*) { throw 2; }, nullptr);
  try {
    clReleaseMemObject(doomed);
  } catch (int thrown) {
    std::printf("caught %d\n", thrown);
  }

  Fill(&bench, 5);
  std::printf("result %d\n", ReadBack(&bench));
  CloseBench(&bench);
}
