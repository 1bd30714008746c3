// Objects that are released too early, too often or never; and their lawful likes.

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <vector>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

cl_context ContextOf(cl_command_queue queue) {
  cl_context context = nullptr;
  Check(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr));
  return context;
}

}  // namespace

// What comes of that is up to the driver, so it crashes by itself if the driver does not.
SCENARIO(release_borrowed_context) {
  LeaveNoCore();
  clReleaseContext(ContextOf(rig.queue));  // blame: last-release
  clReleaseContext(ContextOf(rig.queue));  // blame: extra-release
  std::signal(SIGSEGV, SIG_DFL);
  std::raise(SIGSEGV);
}

// The driver keeps the context for its queue, which gives the handle back.
SCENARIO(regain_context) {
  Queue queue = Device().NewQueue();
  cl_context context = ContextOf(queue);
  Check(clRetainContext(context));
  const Buffer buffer(clCreateBuffer(context, 0, 4, nullptr, nullptr));
  Check(clReleaseContext(context));
}

// The first launch keeps the buffer in the driver, so the second does not crash.
SCENARIO(release_before_launch) {
  cl_event gate = rig.NewUserEvent();
  Buffer cell = rig.NewCell();
  rig.Launch({.cell = cell, .after = gate});
  cell = Buffer();                        // blame: early-release
  rig.LaunchAsIs(rig.queue, rig.kernel);  // blame: launch-after-release
  Check(clSetUserEventStatus(Event(gate), CL_COMPLETE));
  rig.Finish();
}

// With `number` 1 it waits first, and with 2 it only unmaps. The gate stays shut for a fill that
// would write to freed memory.
SCENARIO(free_shared_memory) {
  const cl_int zero = 0;
  cl_event gate = rig.NewUserEvent();
  void* shared = clSVMAlloc(rig.device.context(), CL_MEM_READ_WRITE, 64, 0);
  if (rig.number == 2) {
    Check(clEnqueueSVMMap(rig.queue, CL_TRUE, CL_MAP_WRITE, shared, 64, 0, nullptr, nullptr));
    Check(clEnqueueSVMUnmap(rig.queue, shared, 1, &gate, nullptr));
  } else {
    Check(clEnqueueSVMMemFill(rig.queue, shared, &zero, sizeof zero, 64, 1, &gate, nullptr));
  }
  if (rig.number == 1) {
    Check(clSetUserEventStatus(gate, CL_COMPLETE));
    rig.Finish();
  }
  clSVMFree(rig.device.context(), shared);  // blame: early-free
  std::_Exit(0);
}

SCENARIO(wait_for_released_event) {
  cl_event gate = rig.NewUserEvent(), event = nullptr;
  rig.Launch({.after = gate, .event = &event});
  Check(clReleaseEvent(event));  // blame: event-release
  rig.Launch({.after = event});  // blame: dead-event
  Check(clSetUserEventStatus(Event(gate), CL_COMPLETE));
  rig.Finish();
}

SCENARIO(callback_reads_released_event) {
  static std::atomic<bool> called = false;
  const auto look = [](cl_event event, cl_int, void*) {
    StatusOf(event);
    called = true;
  };
  cl_event gate = rig.NewUserEvent(), event = nullptr;
  rig.Launch({.after = gate, .event = &event});
  Check(clSetEventCallback(Event(event), CL_COMPLETE, look, nullptr));
  Check(clSetUserEventStatus(Event(gate), CL_COMPLETE));
  while (!called) Sleep(0.01);
}

// With `number`, they are a pool, all of which it goes on using.
SCENARIO(kernel_each_step) {
  std::vector<cl_kernel> kernels;
  for (int step = 0; step < 100; ++step) {
    kernels.push_back(clCreateKernel(rig.program, "count", nullptr));  // blame: leaked-kernel
    rig.Launch({.kernel = kernels.back()});
    if (rig.number != 0) rig.Launch({.kernel = kernels[step / 4]});
    rig.Finish();
  }
}

// Each of `number` contexts is released, but not one event.
SCENARIO(forgotten_event) {
  for (int i = 0; i < rig.number; ++i) {
    const Queue queue = Device().NewQueue();
    cl_event event = nullptr;
    Check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &event));  // blame: forgotten-event
    Check(clFinish(queue));
  }
}

}  // namespace clwatch::kernels
