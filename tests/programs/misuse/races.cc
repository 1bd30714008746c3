// Threads that share a kernel, and host memory that a transfer still needs.

#include <thread>
#include <vector>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

void WriteLater(const Rig& rig, const cl_int* value) {
  Check(clEnqueueWriteBuffer(rig.queue, rig.cell, CL_FALSE, 0, sizeof *value, value, 0, nullptr,
                             nullptr));
}

void WriteLocal(const Rig& rig, bool waits) {
  const cl_int value = 7;
  WriteLater(rig, &value);  // blame: local-write
  if (waits) rig.Finish();
}

}  // namespace

// With `number`, the other thread takes its turn before this one begins, as under a lock.
SCENARIO(two_threads_one_kernel) {
  const auto other_turn = [&] { std::thread([&] { rig.Launch({.tag = 2}); }).join(); };
  if (rig.number != 0) other_turn();
  SetArgs(rig.kernel, rig.cell, 1, 1);
  if (rig.number == 0) other_turn();
  rig.LaunchAsIs(rig.queue, rig.kernel);  // blame: shared-kernel
  rig.Finish();
}

// With `number`, the function waits before it returns.
SCENARIO(write_from_local) {
  WriteLocal(rig, rig.number != 0);
  clFinish(rig.queue);
}

// With `number`, it waits before it reuses the memory.
SCENARIO(reuse_source) {
  std::vector<cl_int> staging = {1};
  WriteLater(rig, staging.data());  // blame: reused-source
  if (rig.number != 0) rig.Finish();
  staging[0] = 2;
  rig.Finish();
}

}  // namespace clwatch::kernels
