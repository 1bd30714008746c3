// Programs for --capture and replay whose coarse-grained SVM is more than an array of numbers.

#include <cstring>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

constexpr size_t kSvmBytes = 4096;

// It begins with the number 7 and its own address, as memory from an allocator's free list may.
void* NewSvmWithAddress(const Rig& rig) {
  auto* words =
      static_cast<cl_ulong*>(clSVMAlloc(rig.device.context(), CL_MEM_READ_WRITE, kSvmBytes, 0));
  Check(clEnqueueSVMMap(rig.queue, CL_TRUE, CL_MAP_WRITE, words, kSvmBytes, 0, nullptr, nullptr));
  std::memset(words, 0, kSvmBytes);
  words[0] = 7;
  words[1] = reinterpret_cast<uintptr_t>(words);
  Check(clEnqueueSVMUnmap(rig.queue, words, 0, nullptr, nullptr));
  return words;
}

}  // namespace

// The kernel takes it as numbers (0), or as a structure whose pointer it leaves alone (1), follows
// (2) or compares (3).
SCENARIO(address_in_svm) {
  const Program program = rig.device.Build(R"(
typedef struct Node { long value; __global struct Node* next; } Node;
__kernel void numbers(__global int* numbers) { numbers[0] *= 3; }
__kernel void leaves(__global Node* node) { node->value *= 3; }
__kernel void follows(__global Node* node) { node->value = 3 * node->next->value; }
__kernel void compares(__global Node* node) { if (node->next == node) node->value *= 3; })");
  const char* const names[] = {"numbers", "leaves", "follows", "compares"};
  const Kernel kernel = NewKernel(program, names[rig.number]);
  void* shared = NewSvmWithAddress(rig);
  Check(clSetKernelArgSVMPointer(kernel, 0, shared));
  rig.LaunchAsIs(rig.queue, kernel);
  cl_long value = 0;
  Check(clEnqueueSVMMemcpy(rig.queue, CL_TRUE, &value, shared, sizeof value, 0, nullptr, nullptr));
  Say("value " + std::to_string(value));
  clSVMFree(rig.device.context(), shared);
}

// What is written to the SVM is read through the buffer.
SCENARIO(buffer_over_svm) {
  void* shared = clSVMAlloc(rig.device.context(), CL_MEM_READ_WRITE, kSvmBytes, 0);
  {
    const Buffer buffer(
        clCreateBuffer(rig.device.context(), CL_MEM_USE_HOST_PTR, kSvmBytes, shared, nullptr));
    const cl_int value = 21;
    Check(
        clEnqueueSVMMemcpy(rig.queue, CL_TRUE, shared, &value, sizeof value, 0, nullptr, nullptr));
    Say("value " + std::to_string(rig.Read(rig.queue, buffer)));
  }
  clSVMFree(rig.device.context(), shared);
}

}  // namespace clwatch::kernels
