// Too much memory, and things that are never given back.

#include <vector>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

// A buffer that can stand for a cell. Only its first page is ever touched.
Buffer NewLargeCell(const Rig& rig, size_t bytes) {
  Buffer buffer = rig.device.NewBuffer(bytes);
  const cl_int zero = 0;
  Check(clEnqueueFillBuffer(rig.queue, buffer, &zero, sizeof zero, 0, 2 * sizeof zero, 0, nullptr,
                            nullptr));
  return buffer;
}

}  // namespace

// Holds 48, 72 and then 80 MiB.
SCENARIO(grow_to_80_mib) {
  const Buffer first = NewLargeCell(rig, 48 * kMiB);   // blame: biggest-holder
  const Buffer second = NewLargeCell(rig, 24 * kMiB);  // blame: passes-64-mib
  const Buffer third = NewLargeCell(rig, 8 * kMiB);
  Say("launch: " + std::to_string(rig.TryLaunch({.cell = third})));
  rig.Finish();
}

SCENARIO(images_and_svm) {
  const cl_image_format format = {CL_RGBA, CL_FLOAT};
  cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D};
  shape.image_width = 2048;
  shape.image_height = 1024;
  cl_int status = CL_SUCCESS;
  const Buffer image(clCreateImage(rig.device.context(), 0, &format, &shape, nullptr, &status));
  Check(status);
  void* shared = clSVMAlloc(rig.device.context(), CL_MEM_READ_WRITE, 40 * kMiB, 0);  // blame: svm
  if (shared == nullptr) Fail("no SVM");
  clSVMFree(rig.device.context(), shared);
}

SCENARIO(refused_allocation) {
  cl_context context = rig.device.context();
  cl_int status = CL_SUCCESS;
  const Buffer buffer(clCreateBuffer(context, 0, 100 * kMiB, nullptr, &status));  // blame: refused
  Say("allocation: " + std::to_string(status));
}

SCENARIO(hold_40_mib) {
  const Buffer held = NewLargeCell(rig, 40 * kMiB);  // blame: hold
  rig.Finish();
  AwaitGo();
}

// 40 MiB on each of two devices, or with `number` twice on the first.
SCENARIO(two_devices) {
  const Device first("0:0"), second(rig.number == 0 ? "0:1" : "0:0");
  const Buffer buffers[] = {first.NewBuffer(40 * kMiB), second.NewBuffer(40 * kMiB)};
}

// Keeps every result until the end. With `number`, it reads each as it lets go of it.
SCENARIO(keep_buffers) {
  std::vector<Buffer> kept;
  for (int i = 0; i < 200; ++i) {
    kept.push_back(NewLargeCell(rig, kMiB / 2));  // blame: kept-buffer
    rig.Launch({.cell = kept.back()});
    rig.Finish();
  }
  for (Buffer& buffer : kept) {
    if (rig.number != 0) rig.Read(rig.queue, buffer);
    buffer = Buffer();
  }
}

// Creates, enqueues and releases with no wait, much faster than the device works: 600 MiB in all.
SCENARIO(run_ahead) {
  const int turns = rig.TurnsFor(0.002);
  rig.Launch({.turns = turns * 200});
  for (int i = 0; i < 600; ++i) {
    const Buffer temporary = NewLargeCell(rig, kMiB);  // blame: run-ahead-buffer
    rig.Launch({.turns = turns, .cell = temporary});   // blame: run-ahead-launch
    Check(clFlush(rig.queue));
  }
  rig.Finish();
}

SCENARIO(leak_events) {
  for (int i = 0; i < 20'000; ++i) {
    cl_event released = nullptr;
    rig.Launch({.event = &released});
    Check(clReleaseEvent(released));
    cl_event leaked = nullptr;
    rig.Launch({.event = &leaked});  // blame: leaked-event
    if (i % 50 == 49) rig.Finish();
  }
}

SCENARIO(leak_buffers) {
  auto* leaked = new std::vector<Buffer>;
  for (int i = 0; i < 600; ++i) {
    leaked->push_back(NewLargeCell(rig, kMiB / 2));  // blame: leaked-buffer
    rig.Launch({.cell = leaked->back()});
    rig.Finish();
    Sleep(0.002);
  }
}

}  // namespace clwatch::kernels
