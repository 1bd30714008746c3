// The device, or the whole process, goes down with a launch in flight.

#include <cstdlib>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

constexpr char kCrashingSource[] = R"(
__kernel void divergent(__global volatile int* cell) {
  __local int shared[64];
  const int id = get_local_id(0);
  shared[id] = id;
  if (id < 32) {
    barrier(CLK_LOCAL_MEM_FENCE);
    cell[id] = shared[63 - id];
  }
}

__kernel void store(__global volatile int* cell) { cell[get_global_id(0)] = 1; }
)";

void RunGroup(const Rig& rig, const char* name, cl_mem cell) {
  LeaveNoCore();
  const Program program = rig.device.Build(kCrashingSource);
  const Kernel kernel = NewKernel(program, name);
  SetArgs(kernel, cell);
  const size_t size = 64;
  Check(clEnqueueNDRangeKernel(rig.queue, kernel, 1, nullptr, &size, &size, 0, nullptr, nullptr));
  rig.Finish();
}

}  // namespace

SCENARIO(divergent_barrier) {
  RunGroup(rig, "divergent", rig.device.NewBuffer(64 * sizeof(cl_int)));  // blame: divergent
}

SCENARIO(null_store) {
  RunGroup(rig, "store", nullptr);  // blame: null-store
}

SCENARIO(host_aborts) {
  LeaveNoCore();
  std::abort();
}

// Carries on after errors, as programs that check none do. The rig's own launch is the first, so
// a tag is the launch's number for the faulty driver.
SCENARIO(ignore_errors) {
  for (int round = 0; round < 3; ++round) {
    cl_event last = nullptr;
    for (int i = 2; i <= 6; ++i) {
      if (last != nullptr) clReleaseEvent(std::exchange(last, nullptr));
      rig.TryLaunch({.tag = round * 5 + i, .event = &last});  // blame: ignore-errors
    }
    Say("clFinish: " + std::to_string(clFinish(rig.queue)));
    if (last != nullptr) Say("status: " + std::to_string(StatusOf(Event(last))));
  }
}

}  // namespace clwatch::kernels
