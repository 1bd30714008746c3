// The profiling of NVIDIA's driver, as measured on release 580: clSetCommandQueueProperty switches
// it, and a command has times if it was on at its enqueue. PoCL's queues beneath always have it.

#include <mutex>
#include <unordered_map>

#include "tests/faulty_driver/real_drivers.h"

namespace clwatch::faulty {
namespace {

Table under_nvidia;
std::mutex profiling_mutex;
std::unordered_map<void*, bool> profiling_on;  // Of queues and events.

bool IsProfiled(void* object) {
  const std::lock_guard lock(profiling_mutex);
  return profiling_on[object];
}

void SetProfiled(void* object, bool on) {
  const std::lock_guard lock(profiling_mutex);
  profiling_on[object] = on;
}

cl_event NvidiaEnqueue(const Enqueuing& call) {
  cl_event event = call.forward(call.queue);
  if (event == nullptr) return event;
  SetProfiled(event, IsProfiled(call.queue));
  if (call.blocking) under_nvidia.clWaitForEvents(1, &event);
  return event;
}

cl_command_queue NewNvidiaQueue(cl_context context, cl_device_id device,
                                cl_command_queue_properties flags, cl_int* error) {
  cl_command_queue queue =
      under_nvidia.clCreateCommandQueue(context, device, flags | CL_QUEUE_PROFILING_ENABLE, error);
  SetProfiled(queue, (flags & CL_QUEUE_PROFILING_ENABLE) != 0);
  return queue;
}

}  // namespace

void Nvidia(Table& table, int) {
  Impersonate(table, {"NVIDIA CUDA", "NVIDIA Corporation", "NVIDIA H100", "NVIDIA Corporation"});
  under_nvidia = table;
  HookEnqueues(table, NvidiaEnqueue);
  table.clCreateCommandQueue = NewNvidiaQueue;
  table.clCreateCommandQueueWithProperties = [](cl_context context, cl_device_id device,
                                                const cl_queue_properties* list, cl_int* error) {
    const bool has_flags = list != nullptr && list[0] == CL_QUEUE_PROPERTIES;
    return NewNvidiaQueue(context, device, has_flags ? list[1] : 0, error);
  };
  table.clSetCommandQueueProperty = [](cl_command_queue queue, cl_command_queue_properties which,
                                       cl_bool on, cl_command_queue_properties*) {
    if ((which & CL_QUEUE_PROFILING_ENABLE) != 0) SetProfiled(queue, on != CL_FALSE);
    return CL_SUCCESS;
  };
  table.clGetEventProfilingInfo = [](cl_event event, auto... rest) {
    return IsProfiled(event) ? under_nvidia.clGetEventProfilingInfo(event, rest...)
                             : CL_PROFILING_INFO_NOT_AVAILABLE;
  };
}

}  // namespace clwatch::faulty
