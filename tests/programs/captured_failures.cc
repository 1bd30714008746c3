// Programs that hang or crash, for replay to examine and shrink.

#include <cmath>

#include "tests/programs/captured.h"

namespace clwatch::kernels {

// Integers that look like NaNs reach the stuck kernel. With the number 1, so does a true NaN, by
// way of a copy; another, made earlier, goes nowhere.
SCENARIO(hang_on_data) {
  const Program program = rig.device.Build(R"(
__kernel void unrelated(__global float* out) { out[get_global_id(0)] = NAN; }
__kernel void minus_one(__global int* out) { out[get_global_id(0)] = -1; }
__kernel void divide(__global float* values, float by) { values[get_global_id(0)] /= by; }
__kernel void stuck(__global volatile int* marks, __global const float* values) {
  while (marks[0] == -1 || values[0] == 5.0f) {}
})",
                                           R"(-DTEXT=*/x\x??/%s)");
  const Numbers zeros(kCount);
  const Buffer spare = rig.device.NewBuffer(kBytes), marks = rig.device.NewBuffer(kBytes);
  const Buffer values = rig.device.NewBuffer(kBytes, zeros.data());
  const Buffer copy = rig.device.NewBuffer(kBytes);
  const auto run = [&](const char* name, size_t items, const auto&... arguments) {
    const Kernel kernel = NewKernel(program, name);
    SetArgs(kernel, arguments...);
    RunOver(rig.queue, kernel, items);
  };
  run("unrelated", kCount, spare);
  run("minus_one", kCount, marks);
  run("divide", kCount, values, rig.number == 1 ? 0.0F : 2.0F);
  Check(clEnqueueCopyBuffer(rig.queue, values, copy, 0, 0, kBytes, 0, nullptr, nullptr));
  run("stuck", 1, marks, copy);  // blame: stuck-on-data
  rig.Finish();
}

SCENARIO(crash_after_write) {
  const Program program = rig.device.Build(R"(
__kernel void scatter(__global int* numbers) {
  numbers[(long)numbers[1023] << 32] = 1;
})");
  const Buffer buffer = rig.device.NewBuffer(kBytes);
  const Kernel kernel = NewKernel(program, "scatter");
  SetArgs(kernel, buffer);
  for (const Numbers& host : {Numbers(kCount), Counting(1)}) {
    Check(clEnqueueWriteBuffer(rig.queue, buffer, CL_TRUE, 0, kBytes, host.data(), 0, nullptr,
                               nullptr));
    RunOver(rig.queue, kernel, 1);
    rig.Finish();
  }
}

// A kernel from a binary passes a NaN on. The one that hangs on it is from a binary too, or with
// the number 1 from source.
SCENARIO(hang_in_binary) {
  const Program source = rig.device.Build(R"(
__kernel void pass_on(__global const float* from, __global float* to) { to[0] = from[0]; }
__kernel void stuck(__global volatile float* values) { while (isnan(values[0])) {} })");
  const Program binary = ThroughBinary(rig, source);
  const float nan = NAN;
  const Buffer from = rig.device.NewBuffer(sizeof nan, &nan), to = rig.NewCell();
  const Kernel pass_on = NewKernel(binary, "pass_on");
  const Kernel stuck = NewKernel(rig.number == 1 ? source : binary, "stuck");
  SetArgs(pass_on, from, to);
  SetArgs(stuck, to);
  RunOver(rig.queue, pass_on, 1);
  RunOver(rig.queue, stuck, 1);
  rig.Finish();
}

SCENARIO(linked_through_binary) {
  const Program helper = FromSource(rig, "int times(int number) { return number * FACTOR; }");
  const Program main = FromSource(rig, R"(#include "times.h"
__kernel void triple(__global int* all) { all[get_global_id(0)] = times(all[get_global_id(0)]); })");
  const Program header = FromSource(rig, "int times(int number);");
  const char* name = "times.h";
  Check(clCompileProgram(helper, 0, nullptr, "-DFACTOR=3", 0, nullptr, nullptr, nullptr, nullptr));
  Check(clCompileProgram(main, 0, nullptr, "", 1, header.address(), &name, nullptr, nullptr));
  const cl_program parts[] = {helper, main};
  const Program linked(
      clLinkProgram(rig.device.context(), 0, nullptr, "", 2, parts, nullptr, nullptr, nullptr));
  TripleAndRead(rig, ThroughBinary(rig, linked), rig.device.NewBuffer(kBytes, Counting(1).data()));
}

// The test provides include/shift.h.
SCENARIO(crash_with_header_from_macro) {
  const Program program = rig.device.Build(R"(#define HEADER "shift.h"
#include HEADER
__kernel void scatter(__global int* numbers) { numbers[(long)numbers[1023] << SHIFT] = 1; })",
                                           "-I include");
  const Buffer buffer = rig.device.NewBuffer(kBytes, Counting(1).data());
  const Kernel kernel = NewKernel(program, "scatter");
  SetArgs(kernel, buffer);
  RunOver(rig.queue, kernel, 1);
  rig.Finish();
}

// The kernel is in the second of the linked parts.
SCENARIO(crash_in_linked_program) {
  const Program library = FromSource(rig, "long far(long index) { return index << 32; }");
  const Program main = FromSource(rig, R"(long far(long index);
__kernel void scatter(__global int* numbers) { numbers[far(numbers[1023])] = 1; })");
  const cl_program parts[] = {library, main};
  for (cl_program part : parts) {
    Check(clCompileProgram(part, 0, nullptr, "", 0, nullptr, nullptr, nullptr, nullptr));
  }
  const Program program(
      clLinkProgram(rig.device.context(), 0, nullptr, "", 2, parts, nullptr, nullptr, nullptr));
  const Buffer buffer = rig.device.NewBuffer(kBytes, Counting(1).data());
  const Kernel kernel = NewKernel(program, "scatter");
  SetArgs(kernel, buffer);
  RunOver(rig.queue, kernel, 1);
  rig.Finish();
}

}  // namespace clwatch::kernels
