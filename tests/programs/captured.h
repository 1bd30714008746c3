// What the programs for --capture and replay share.
#pragma once

#include <numeric>
#include <vector>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {

using Numbers = std::vector<cl_int>;

// Large enough to go into the capture's files.
inline constexpr size_t kCount = 1024;
inline constexpr size_t kBytes = kCount * sizeof(cl_int);
inline constexpr char kTriple[] = R"(
__kernel void triple(__global int* numbers) { numbers[get_global_id(0)] *= 3; })";

inline Numbers Counting(int first) {
  Numbers numbers(kCount);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

inline void RunOver(cl_command_queue queue, cl_kernel kernel, size_t items) {
  Check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, nullptr, 0, nullptr, nullptr));
}

inline Numbers ReadAll(const Rig& rig, cl_mem buffer) {
  Numbers numbers(kCount);
  Check(clEnqueueReadBuffer(rig.queue, buffer, CL_TRUE, 0, kBytes, numbers.data(), 0, nullptr,
                            nullptr));
  return numbers;
}

inline void TripleAndRead(const Rig& rig, cl_program program, cl_mem buffer) {
  const Kernel kernel = NewKernel(program, "triple");
  SetArgs(kernel, buffer);
  RunOver(rig.queue, kernel, kCount);
  Say("last " + std::to_string(ReadAll(rig, buffer).back()));
}

inline Program FromSource(const Rig& rig, const char* source) {
  return Program(clCreateProgramWithSource(rig.device.context(), 1, &source, nullptr, nullptr));
}

inline Program ThroughBinary(const Rig& rig, cl_program original) {
  size_t size = 0;
  Check(clGetProgramInfo(original, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr));
  std::vector<unsigned char> binary(size);
  const unsigned char* bytes = binary.data();
  Check(clGetProgramInfo(original, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr));
  cl_device_id device = rig.device.id();
  Program program(
      clCreateProgramWithBinary(rig.device.context(), 1, &device, &size, &bytes, nullptr, nullptr));
  Check(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
  return program;
}

}  // namespace clwatch::kernels
