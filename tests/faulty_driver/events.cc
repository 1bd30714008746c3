// Drivers whose events tell less, or tell it later, than PoCL's.

#include <thread>

#include "tests/faulty_driver/faults.h"

namespace clwatch::faulty {
namespace {

struct Delayed {
  EventCallback callback;
  void* data;
};

void CL_CALLBACK CallLater(cl_event event, cl_int status, void* pending) {
  const Delayed delayed = *static_cast<Delayed*>(pending);
  delete static_cast<Delayed*>(pending);
  std::thread([=] {
    SleepMilliseconds(DelayMilliseconds());
    delayed.callback(event, status, delayed.data);
  }).detach();
}

}  // namespace

void NoRunning(Table& table, int) {
  static const Table next = table;
  table.clGetEventInfo = [](cl_event event, cl_event_info name, size_t size, void* value,
                            size_t* size_out) {
    const cl_int result = next.clGetEventInfo(event, name, size, value, size_out);
    if (result == CL_SUCCESS && name == CL_EVENT_COMMAND_EXECUTION_STATUS && value != nullptr) {
      cl_int& status = *static_cast<cl_int*>(value);
      if (status > CL_COMPLETE) status = CL_SUBMITTED;
    }
    return result;
  };
}

void LateCallbacks(Table& table, int) {
  static const Table next = table;
  table.clSetEventCallback = [](cl_event event, cl_int state, EventCallback callback, void* data) {
    if (callback == nullptr) return CL_INVALID_VALUE;
    // Never released: by then the program may have exited and the driver be gone.
    next.clRetainEvent(event);
    return next.clSetEventCallback(event, state, CallLater, new Delayed{callback, data});
  };
}

}  // namespace clwatch::faulty
