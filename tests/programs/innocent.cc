// Sound programs that resemble faulty ones.

#include <cstdio>
#include <thread>
#include <vector>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {

SCENARIO(idle) { AwaitGo(); }

// A queue that takes 2.5 s to drain, and an enqueuing thread blocked for all that time.
SCENARIO(long_queue) {
  const int turns = rig.TurnsFor(0.025);
  for (int i = 0; i < 100; ++i) rig.Launch({.turns = turns});
  rig.Finish();
}

// The kernel ends when the test says so.
SCENARIO(slow_kernel) {
  SharedCell shared(rig);
  rig.Launch({.turns = kForever, .cell = shared.buffer});  // blame: slow-kernel
  const std::jthread releaser([&shared] {
    AwaitGo();
    shared.EndLaunch();
  });
  rig.Finish();
}

SCENARIO(quick_with_other_arguments) {
  const int turns = rig.TurnsFor(0.016);
  for (int i = 0; i < 50; ++i) {
    rig.Launch({.turns = i == 40 ? 1 : turns});
    rig.Finish();
  }
}

// One buffer of 32 MiB under many names.
SCENARIO(views_of_one_buffer) {
  const Buffer whole = rig.device.NewBuffer(32 * kMiB);
  std::vector<Buffer> views;
  cl_int status = CL_SUCCESS;
  for (size_t i = 0; i < 8; ++i) {
    const cl_buffer_region region = {i * kMiB, 24 * kMiB};
    views.emplace_back(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
    Check(status);
  }
  const cl_image_format format = {CL_RGBA, CL_FLOAT};
  cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER};
  shape.image_width = 2 * kMiB;
  shape.buffer = whole;
  for (int i = 0; i < 4; ++i) {
    views.emplace_back(clCreateImage(rig.device.context(), 0, &format, &shape, nullptr, &status));
    Check(status);
  }
}

SCENARIO(remade_buffers) {
  for (int i = 0; i < 5; ++i) {
    const Buffer buffer = rig.device.NewBuffer(32 * kMiB);
    rig.Write(rig.queue, buffer, i);
    rig.Finish();
  }
}

SCENARIO(ordered_by_event) {
  const Queue second = rig.device.NewQueue();
  cl_event written = nullptr;
  rig.Launch({.tag = 7, .turns = rig.TurnsFor(0.1), .event = &written});
  Check(clFlush(rig.queue));
  Check(clEnqueueBarrierWithWaitList(second, 1, Event(written).address(), nullptr));
  if (rig.Read(second, rig.cell) != 7) Fail("stale result");
}

SCENARIO(ordered_by_host_wait) {
  const Queue second = rig.device.NewQueue();
  rig.Launch({.tag = 7});
  rig.Finish();
  cl_event written = nullptr;
  rig.Launch({.tag = 8, .queue = second, .event = &written});
  Check(clWaitForEvents(1, Event(written).address()));
  if (rig.Read(rig.queue, rig.cell) != 8) Fail("stale result");
}

SCENARIO(two_readers) {
  const Queue queues[] = {rig.device.NewQueue(), rig.device.NewQueue()};
  const Buffer results[] = {rig.NewCell(), rig.NewCell()};
  const Kernel copy = NewKernel(rig.program, "copy");
  for (int i = 0; i < 10; ++i) {
    SetArgs(copy, rig.cell, results[i % 2]);
    rig.LaunchAsIs(queues[i % 2], copy);
  }
  for (const Queue& queue : queues) Check(clFinish(queue));
}

SCENARIO(late_user_event) {
  const Event gate(rig.NewUserEvent());  // blame: late-user-event
  rig.Launch({.after = gate});
  const std::jthread setter([&gate] {
    AwaitGo();
    Check(clSetUserEventStatus(gate, CL_COMPLETE));
  });
  rig.Finish();
}

// Work is left unflushed for as long as the test likes, but nobody is waiting for it.
SCENARIO(flushes_later) {
  rig.Launch();
  AwaitGo();
  rig.Finish();
}

// More than a pipe holds, and none of it is written before exit.
SCENARIO(output_at_exit) {
  static char buffer[4 * kMiB];
  FILE* output = fdopen(1, "w");
  std::setvbuf(output, buffer, _IOFBF, sizeof buffer);
  std::fputs(std::string(2 * kMiB, '.').c_str(), output);
}

SCENARIO(waits_for_callback) {
  const Event signal(rig.NewUserEvent());
  cl_event event = nullptr;
  rig.Launch({.event = &event});
  Check(clSetEventCallback(Event(event), CL_COMPLETE, SetUserEvent, signal));
  rig.Finish();
  Check(clWaitForEvents(1, signal.address()));
}

}  // namespace clwatch::kernels
