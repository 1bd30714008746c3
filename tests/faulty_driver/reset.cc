// A device that is reset while a launch runs. Drivers differ in how they let on.

#include <atomic>
#include <mutex>
#include <set>

#include "tests/faulty_driver/faults.h"

namespace clwatch::faulty {
namespace {

struct Signs {
  bool waits = false;  // Waits fail, and so does each later launch.
  bool status = false;
  bool callback = false;
  bool enqueues = false;
};

using ContextCallback = void(CL_CALLBACK*)(const char*, const void*, size_t, void*);

Table beneath;
Signs signs;
int fatal_launch = 0;
std::atomic<int> launches = 0;
std::atomic<bool> lost = false;
ContextCallback context_callback = nullptr;
void* context_callback_data = nullptr;

// The events of the fatal launch and of those after it. They are retained for good, so that no
// other event gets their address.
std::mutex doomed_mutex;
auto& doomed = *new std::set<cl_event>;

void RunUntilReset() {
  SleepMilliseconds(DelayMilliseconds());
  lost = true;
  if (signs.callback && context_callback != nullptr) {
    context_callback("CL_OUT_OF_RESOURCES error: the GPU hung and was reset", nullptr, 0,
                     context_callback_data);
  }
}

cl_int Launch(FAULTY_LAUNCH_PARAMETERS) {
  const int number = ++launches;
  if (number < fatal_launch) return beneath.clEnqueueNDRangeKernel(FAULTY_LAUNCH_ARGUMENTS);
  if (lost && (signs.waits || signs.enqueues)) return CL_OUT_OF_RESOURCES;
  const auto body = [number] {
    if (number == fatal_launch) RunUntilReset();
  };
  const cl_int status = EnqueueStandIn(queue, body, wait_count, waits, event);
  if (status == CL_SUCCESS && event != nullptr) {
    beneath.clRetainEvent(*event);
    const std::lock_guard lock(doomed_mutex);
    doomed.insert(*event);
  }
  return status;
}

// A doomed command never completes: it fails, or stays as it was where only waits let on.
cl_int GetEventInfo(cl_event event, cl_event_info name, size_t size, void* value,
                    size_t* size_out) {
  const cl_int result = beneath.clGetEventInfo(event, name, size, value, size_out);
  if (result != CL_SUCCESS || name != CL_EVENT_COMMAND_EXECUTION_STATUS || value == nullptr) {
    return result;
  }
  const std::lock_guard lock(doomed_mutex);
  if (lost && doomed.contains(event)) {
    if (signs.waits) *static_cast<cl_int*>(value) = CL_SUBMITTED;
    if (signs.status) *static_cast<cl_int*>(value) = CL_OUT_OF_RESOURCES;
  }
  return result;
}

cl_int AfterWait(cl_int result, cl_int error) { return lost && signs.waits ? error : result; }

void InstallReset(Table& table, int launch, Signs chosen) {
  beneath = table;
  signs = chosen;
  fatal_launch = launch;
  table.clEnqueueNDRangeKernel = Launch;
  table.clGetEventInfo = GetEventInfo;
  table.clCreateContext = [](const cl_context_properties* properties, cl_uint count,
                             const cl_device_id* devices, ContextCallback callback, void* data,
                             cl_int* status) {
    context_callback = callback;
    context_callback_data = data;
    return beneath.clCreateContext(properties, count, devices, callback, data, status);
  };
  table.clFinish = [](cl_command_queue queue) {
    return AfterWait(beneath.clFinish(queue), CL_INVALID_COMMAND_QUEUE);
  };
  table.clWaitForEvents = [](cl_uint count, const cl_event* events) {
    return AfterWait(beneath.clWaitForEvents(count, events), CL_OUT_OF_RESOURCES);
  };
  table.clEnqueueReadBuffer = [](auto... arguments) {
    return AfterWait(beneath.clEnqueueReadBuffer(arguments...), CL_OUT_OF_RESOURCES);
  };
}

}  // namespace

void Reset(Table& table, int launch) { InstallReset(table, launch, {true, true, true}); }

void ResetSeenInWaits(Table& table, int launch) { InstallReset(table, launch, {.waits = true}); }

void ResetSeenInStatus(Table& table, int launch) { InstallReset(table, launch, {.status = true}); }

void ResetSeenInEnqueues(Table& table, int launch) {
  InstallReset(table, launch, {.enqueues = true});
}

void ResetSeenInCallback(Table& table, int launch) {
  InstallReset(table, launch, {.callback = true});
}

}  // namespace clwatch::faulty
