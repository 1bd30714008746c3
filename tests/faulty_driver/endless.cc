// Calls and commands that take very long, or never end.

#include <chrono>
#include <mutex>

#include "tests/faulty_driver/faults.h"

namespace clwatch::faulty {
namespace {

int compile_milliseconds = 0;

constexpr auto kNeverReturn = [](auto...) { SleepForever(); };

constexpr auto kSleep = [](auto...) {
  if (compile_milliseconds == 0) SleepForever();
  SleepMilliseconds(compile_milliseconds);
};

constexpr auto kSpin = [](auto...) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::milliseconds(compile_milliseconds);
  while (Clock::now() < end || compile_milliseconds == 0) continue;
};

}  // namespace

void SleepingCompiler(Table& table, int milliseconds) {
  compile_milliseconds = milliseconds;
  Before<&Table::clBuildProgram, kSleep>(table);
}

void BusyCompiler(Table& table, int milliseconds) {
  compile_milliseconds = milliseconds;
  Before<&Table::clBuildProgram, kSpin>(table);
}

void BackgroundCompiler(Table& table, int) {
  table.clBuildProgram = [](cl_program program, cl_uint count, const cl_device_id* devices,
                            const char* options, auto notify, void* data) {
    const cl_int status = Driver().clBuildProgram(program, count, devices, options, notify, data);
    return notify != nullptr && status == CL_BUILD_PROGRAM_FAILURE ? CL_SUCCESS : status;
  };
}

void EndlessAllocation(Table& table, int) { Before<&Table::clCreateBuffer, kNeverReturn>(table); }

void EndlessRelease(Table& table, int) { Before<&Table::clReleaseContext, kNeverReturn>(table); }

void EndlessTransfer(Table& table, int) {
  table.clEnqueueReadBuffer = [](cl_command_queue queue, cl_mem, cl_bool blocking, size_t, size_t,
                                 void*, FAULTY_EVENT_PARAMETERS) {
    const cl_int status = EnqueueStandIn(queue, SleepForever, wait_count, waits, event);
    return status == CL_SUCCESS && blocking ? Driver().clFinish(queue) : status;
  };
}

void LockedRelease(Table& table, int) {
  static std::mutex reading;
  static Table next;
  next = table;
  table.clEnqueueReadBuffer = [](auto... arguments) {
    const std::lock_guard lock(reading);
    return next.clEnqueueReadBuffer(arguments...);
  };
  table.clReleaseEvent = [](cl_event event) {
    const std::lock_guard lock(reading);
    return next.clReleaseEvent(event);
  };
}

}  // namespace clwatch::faulty
