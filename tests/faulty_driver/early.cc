// Drivers that say work is done before it is.

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "tests/faulty_driver/faults.h"

namespace clwatch::faulty {
namespace {

// Picks the occurrence with a given number, or all for 0.
struct Chosen {
  bool Next() { return ++seen == number || number == 0; }

  int number = 0;
  std::atomic<int> seen = 0;
};

constexpr double kClaimedMilliseconds = 0.5;

// Where the real work runs, out of the program's sight. There is one, for the first context.
cl_command_queue HiddenQueue(cl_command_queue beside) {
  static cl_command_queue hidden = nullptr;
  static std::once_flag once;
  std::call_once(once, [beside] {
    cl_device_id device = nullptr;
    Driver().clGetCommandQueueInfo(beside, CL_QUEUE_DEVICE, sizeof device, &device, nullptr);
    hidden = Driver().clCreateCommandQueue(ContextOf(beside), device, 0, nullptr);
    // The driver must not be torn down under running work.
    std::atexit([] { Driver().clFinish(hidden); });
  });
  return hidden;
}

cl_int LaunchLate(FAULTY_LAUNCH_PARAMETERS) {
  cl_command_queue hidden = HiddenQueue(queue);
  cl_event gate = Driver().clCreateUserEvent(ContextOf(queue), nullptr);
  const cl_int status = Driver().clEnqueueNDRangeKernel(hidden, kernel, dimensions, offset, global,
                                                        local, 1, &gate, nullptr);
  if (status != CL_SUCCESS) return status;
  Driver().clFlush(hidden);
  const auto pretend = [gate] {
    SleepMilliseconds(kClaimedMilliseconds);
    std::thread([gate] {
      SleepMilliseconds(DelayMilliseconds());
      Driver().clSetUserEventStatus(gate, CL_COMPLETE);
      Driver().clReleaseEvent(gate);
    }).detach();
  };
  return EnqueueStandIn(queue, pretend, wait_count, waits, event);
}

}  // namespace

void EarlyWait(Table& table, int wait) {
  static const Table next = table;
  static Chosen chosen = {wait};
  table.clFinish = [](cl_command_queue queue) {
    return chosen.Next() ? next.clFlush(queue) : next.clFinish(queue);
  };
  table.clWaitForEvents = [](cl_uint count, const cl_event* events) {
    return chosen.Next() ? CL_SUCCESS : next.clWaitForEvents(count, events);
  };
}

void EarlyCompletion(Table& table, int launch) {
  static const Table next = table;
  static Chosen chosen = {launch};
  table.clEnqueueNDRangeKernel = [](FAULTY_LAUNCH_PARAMETERS) {
    return (chosen.Next() ? LaunchLate : next.clEnqueueNDRangeKernel)(FAULTY_LAUNCH_ARGUMENTS);
  };
}

}  // namespace clwatch::faulty
