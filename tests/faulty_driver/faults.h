// An OpenCL layer that gives PoCL the faults of other drivers; layer.cc lists them. Each fault
// saves the table it is given and replaces some of its entries, so faults can be combined.
#pragma once

#include <CL/cl_icd.h>

#include <functional>

namespace clwatch::faulty {

using Table = cl_icd_dispatch;
using EventCallback = void(CL_CALLBACK*)(cl_event, cl_int, void*);

// The parameters that every clEnqueue call ends with, and those of a launch.
#define FAULTY_EVENT_PARAMETERS cl_uint wait_count, const cl_event *waits, cl_event *event
#define FAULTY_LAUNCH_PARAMETERS                                                      \
  cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset, \
      const size_t *global, const size_t *local, FAULTY_EVENT_PARAMETERS
#define FAULTY_LAUNCH_ARGUMENTS \
  queue, kernel, dimensions, offset, global, local, wait_count, waits, event

// Makes each call of `kEntry` run `kHook` first, which is given the call's arguments.
template <auto kEntry, auto kHook>
void Before(Table& table) {
  static std::remove_reference_t<decltype(table.*kEntry)> next;
  next = table.*kEntry;
  table.*kEntry = [](auto... arguments) {
    kHook(arguments...);
    return next(arguments...);
  };
}

// The driver itself, with no fault.
const Table& Driver();

// The driver with all its faults.
const Table& Faulty();

// What FAULTY_DRIVER gives as `delay`.
int DelayMilliseconds();

void SleepMilliseconds(double milliseconds);
[[noreturn]] void SleepForever();

cl_context ContextOf(cl_command_queue queue);

// Enqueues a command that runs `body` on the device's thread in place of the one asked for, so
// that its event has true states and times.
cl_int EnqueueStandIn(cl_command_queue queue, std::function<void()> body, FAULTY_EVENT_PARAMETERS);

void EarlyWait(Table& table, int wait);
void EarlyCompletion(Table& table, int launch);
void LateAllocationFailure(Table& table, int mib);
void Reset(Table& table, int launch);
void ResetSeenInWaits(Table& table, int launch);
void ResetSeenInStatus(Table& table, int launch);
void ResetSeenInCallback(Table& table, int launch);
void ResetSeenInEnqueues(Table& table, int launch);
void FewQueues(Table& table, int count);
void LazySubmission(Table& table, int);
void NoRunning(Table& table, int);
void LateCallbacks(Table& table, int);
void SleepingCompiler(Table& table, int milliseconds);
void BusyCompiler(Table& table, int milliseconds);
void BackgroundCompiler(Table& table, int);
void EndlessAllocation(Table& table, int);
void EndlessRelease(Table& table, int);
void EndlessTransfer(Table& table, int);
void LockedRelease(Table& table, int);
void Clover(Table& table, int);
void Rusticl(Table& table, int);
void Rocm(Table& table, int);
void Intel(Table& table, int);
void Vc4cl(Table& table, int);
void Nvidia(Table& table, int);
void Rename(Table& table, int);
void AmdTopology(Table& table, int);
void TellDisturbances(Table& table, int);

}  // namespace clwatch::faulty
