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

SCENARIO(launch_then_read_out_of_order) {
  const Queue queue = rig.device.NewQueue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  rig.Launch({.tag = 7, .queue = queue});  // blame: out-of-order-launch
  rig.Read(queue, rig.cell);               // blame: out-of-order-read
  Check(clFinish(queue));
}

}  // namespace clwatch::kernels
