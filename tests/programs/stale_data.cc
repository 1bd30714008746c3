// Ways to read a result before it is there.

#include "tests/programs/scenario.h"

namespace clwatch::kernels {

// The launch cannot end before the wait has returned, which only the faulty driver lets happen.
SCENARIO(wait_for_held_launch) {
  SharedCell shared(rig);
  cl_event event = nullptr;
  rig.Launch({.turns = kForever, .cell = shared.buffer, .event = &event});  // blame: held-launch
  Check(rig.number == 0 ? clFinish(rig.queue) : clWaitForEvents(1, &event));
  Sleep(0.2);
  shared.EndLaunch();
  Poll(Event(event));
}

SCENARIO(launch_then_read_elsewhere) {
  const Queue second = rig.device.NewQueue();
  rig.Launch({.tag = 7});  // blame: unordered-launch
  Check(clFlush(rig.queue));
  rig.Read(second, rig.cell);  // blame: unordered-read
  // Not clFinish: on rusticl 22.3 that really does return early once the queue has been flushed.
  rig.Read(rig.queue, rig.cell);
}

// A blocking write returns once the host's memory is free again, not once the data has arrived.
SCENARIO(blocking_write_then_launch_elsewhere) {
  const Queue second = rig.device.NewQueue();
  const Kernel copy = NewKernel(rig.program, "copy");
  const Buffer result = rig.NewCell();
  SetArgs(copy, rig.cell, result);
  rig.Write(rig.queue, rig.cell, 7);  // blame: blocking-write
  rig.LaunchAsIs(second, copy);       // blame: launch-after-write
  Check(clFinish(second));
}

// Both transfers are of `number` rows out of 8; if those are not all, they are different ones.
SCENARIO(rows_written_and_read_elsewhere) {
  const Queue second = rig.device.NewQueue();
  char host[2][64] = {};
  const Buffer grid = rig.device.NewBuffer(sizeof host[0]);
  const auto rows = static_cast<size_t>(rig.number);
  const size_t top[3] = {}, bottom[3] = {0, 8 - rows, 0}, region[3] = {8, rows, 1};
  Check(clEnqueueWriteBufferRect(rig.queue, grid, CL_FALSE, top, top, region, 0, 0, 0, 0, host[0],
                                 0, nullptr, nullptr));
  Check(clEnqueueReadBufferRect(second, grid, CL_TRUE, bottom, top, region, 0, 0, 0, 0, host[1], 0,
                                nullptr, nullptr));
  rig.Finish();
}

// A release flushes the queue, and waits for nothing.
SCENARIO(release_instead_of_wait) {
  static const cl_int value = 7;
  Check(clEnqueueWriteBuffer(rig.device.NewQueue(), rig.cell, CL_FALSE, 0, sizeof value, &value, 0,
                             nullptr, nullptr));
  rig.Read(rig.queue, rig.cell);  // blame: read-after-release
}

// Three buffers are set up on a queue that is never waited for, and used from three places.
SCENARIO(set_up_elsewhere) {
  const Queue second = rig.device.NewQueue();
  const Buffer cells[] = {rig.NewCell(), rig.NewCell(), rig.NewCell()};
  static const cl_int zero = 0;
  for (const Buffer& cell : cells) {
    Check(clEnqueueWriteBuffer(second, cell, CL_FALSE, 0, sizeof zero, &zero, 0, nullptr, nullptr));
  }
  rig.Launch({.cell = cells[0]});  // blame: first-use
  rig.Launch({.cell = cells[1]});
  rig.Launch({.cell = cells[2]});  // blame: third-use
  rig.Finish();
}

// A launch on another queue sets the flag to `number`.
SCENARIO(spin_on_flag) {
  const Program program = rig.device.Build(
      "kernel void await(volatile global int* flag) { while (flag[0] == 0) {} }\n"
      "kernel void raise(volatile global int* flag, int value) { flag[0] = value; }");
  const Kernel await = NewKernel(program, "await"), raise = NewKernel(program, "raise");
  const Queue second = rig.device.NewQueue();
  const Buffer flag = rig.NewCell();
  SetArgs(await, flag);
  SetArgs(raise, flag, rig.number);
  rig.LaunchAsIs(rig.queue, await);  // blame: await-flag
  Check(clFlush(rig.queue));
  rig.LaunchAsIs(second, raise);
  Check(clFinish(second));
  rig.Finish();
}

// A race, and then a long and blameless life.
SCENARIO(early_race) {
  launch_then_read_elsewhere(rig);
  AwaitGo();
  for (int i = 0; i < 100'000; ++i) {
    rig.Launch({.tag = i});
    if (i % 100 == 99) rig.Finish();
  }
}

// With the same arguments, the tenth launch has nothing to do.
SCENARIO(work_depends_on_data) {
  const int turns = rig.TurnsFor(0.03);
  const cl_int masks[2][32] = {{}, {0, 1}};
  const Program program = rig.device.Build(
      "kernel void masked(global const volatile int* mask, global int* out, int turns) {\n"
      "  for (int turn = 0; turn < turns && !mask[1]; ++turn) {}\n"
      "  out[0] = mask[1];\n}");
  const Kernel masked = NewKernel(program, "masked");
  const Buffer mask = rig.device.NewBuffer(sizeof masks[0], masks[0]);
  SetArgs(masked, mask, rig.cell, turns);
  for (int i = 1; i <= 12; ++i) {
    Check(clEnqueueWriteBuffer(rig.queue, mask, CL_TRUE, 0, sizeof masks[0], masks[i == 10], 0,
                               nullptr, nullptr));
    rig.LaunchAsIs(rig.queue, masked);
    rig.Read(rig.queue, rig.cell);
  }
}

SCENARIO(launch_then_read_out_of_order) {
  const Queue queue = rig.device.NewQueue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  rig.Launch({.tag = 7, .queue = queue});  // blame: out-of-order-launch
  rig.Read(queue, rig.cell);               // blame: out-of-order-read
  Check(clFinish(queue));
}

}  // namespace clwatch::kernels
