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

SCENARIO(launch_then_read_out_of_order) {
  const Queue queue = rig.device.NewQueue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  rig.Launch({.tag = 7, .queue = queue});  // blame: out-of-order-launch
  rig.Read(queue, rig.cell);               // blame: out-of-order-read
  Check(clFinish(queue));
}

}  // namespace clwatch::kernels
