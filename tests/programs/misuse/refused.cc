// Calls and builds that fail, in programs that check nothing; and programs that try again.

#include <vector>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

cl_int LaunchSized(const Rig& rig, size_t global, size_t local) {
  return clEnqueueNDRangeKernel(rig.queue, rig.kernel, 1, nullptr, &global, &local, 0, nullptr,
                                nullptr);
}

Program TryBuild(const Rig& rig, const std::string& source, const char* options = "") {
  const char* text = source.c_str();
  Program program(clCreateProgramWithSource(rig.device.context(), 1, &text, nullptr, nullptr));
  clBuildProgram(program, 0, nullptr, options, nullptr, nullptr);
  return program;
}

constexpr char kNeedsWidth[] = R"(__kernel void widen(__global int* all) {
  all[0] = WIDTH;
})";

}  // namespace

// The local size is `number`.
SCENARIO(refused_launches) {
  for (int i = 0; i < 5; ++i) LaunchSized(rig, 96, rig.number);  // blame: refused-launch
  rig.Finish();
}

SCENARIO(tuned_launches) {
  for (size_t local = 1 << 20; LaunchSized(rig, 64, local) != CL_SUCCESS;) local /= 2;
  rig.Finish();
}

SCENARIO(refused_argument) {
  const Kernel twin = NewKernel(rig.program, "twin");
  const cl_long wide = 1;
  SetArgs(twin, rig.cell, 0);
  clSetKernelArg(twin, 2, sizeof wide, &wide);  // blame: refused-argument
  clEnqueueTask(rig.queue, twin, 0, nullptr, nullptr);
}

SCENARIO(unset_argument) {
  const Kernel twin = NewKernel(rig.program, "twin");
  SetArgs(twin, rig.cell, 0);
  clEnqueueTask(rig.queue, twin, 0, nullptr, nullptr);  // blame: unset-argument
}

SCENARIO(read_past_the_end) {
  cl_int all[4] = {};
  clEnqueueReadBuffer(rig.queue, rig.cell, 1, 4, 16, all, 0, nullptr, nullptr);  // blame: long-read
}

SCENARIO(misspelt_kernel) {
  cl_kernel missing = clCreateKernel(rig.program, "cuont", nullptr);  // blame: misspelt
  const Kernel twin = NewKernel(rig.program, "twin");
  if (rig.number != 0) return;
  clSetKernelArg(missing, 0, sizeof(cl_mem), rig.cell.address());
  clSetKernelArg(missing, 1, sizeof rig.number, &rig.number);
}

SCENARIO(queues_until_refused) {
  cl_context context = rig.device.context();
  std::vector<Queue> queues;
  do {
    queues.emplace_back(
        clCreateCommandQueue(context, rig.device.id(), 0, nullptr));  // blame: next-queue
  } while (queues.back() != nullptr);
}

SCENARIO(launches_one_by_one) {
  for (int tag = 2; tag <= 6; ++tag) {
    rig.TryLaunch({.tag = tag});  // blame: one-by-one
    clFinish(rig.queue);
  }
}

// With `number`, it tries again with the macro that was missing.
SCENARIO(failed_build) {
  Program program = TryBuild(rig, kNeedsWidth);  // blame: failed-build
  if (rig.number != 0) program = TryBuild(rig, std::string("#define WIDTH 4\n") + kNeedsWidth);
  const Kernel kernel(clCreateKernel(program, "widen", nullptr));
  clSetKernelArg(kernel, 0, sizeof(cl_mem), rig.cell.address());
}

// With `number`, it forgets to build.
SCENARIO(build_with_callback) {
  const char* text = kNeedsWidth;
  const Program program(
      clCreateProgramWithSource(rig.device.context(), 1, &text, nullptr, nullptr));
  const auto built = [](cl_program, void*) {};
  if (rig.number == 0) clBuildProgram(program, 0, nullptr, "", built, nullptr);
  const Kernel kernel(clCreateKernel(program, "widen", nullptr));  // blame: not-built
}

}  // namespace clwatch::kernels
