// Programs that would notice a reference which --capture or --verify holds.

#include <atomic>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {

SCENARIO(context_released_first) {
  static std::atomic<bool> destroyed = false;
  {
    cl_device_id device = rig.device.id();
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    Check(clSetContextDestructorCallback(
        context, [](cl_context, void*) { destroyed = true; }, nullptr));
    const Buffer buffer(clCreateBuffer(context, 0, sizeof(cl_int), nullptr, nullptr));
    const Queue queue(clCreateCommandQueueWithProperties(context, device, nullptr, nullptr));
    rig.Write(queue, buffer, 1);
    Check(clFinish(queue));
    Check(clReleaseContext(context));
  }
  for (int tries = 0; !destroyed && tries < 500; ++tries) Sleep(0.01);
  Say(destroyed ? "destroyed" : "leaked");
}

SCENARIO(references_of_a_pending_read) {
  const Event gate(rig.NewUserEvent());
  cl_int number = 0;
  cl_event read = nullptr;
  Check(clEnqueueReadBuffer(rig.queue, rig.cell, CL_FALSE, 0, sizeof number, &number, 1,
                            gate.address(), &read));
  const Event owned(read);
  cl_uint count = 0;
  Check(clGetEventInfo(read, CL_EVENT_REFERENCE_COUNT, sizeof count, &count, nullptr));
  Say("references " + std::to_string(count));
  Check(clSetUserEventStatus(gate, CL_COMPLETE));
  rig.Finish();
}

}  // namespace clwatch::kernels
