// What the doubles of real drivers share. PoCL does the work, and they decide what its events say.
// Devices stay CPUs of PoCL's version, since their kernels run, and are compiled, as PoCL's are.
#pragma once

#include <vector>

#include "tests/faulty_driver/faults.h"

namespace clwatch::faulty {

struct Identity {
  const char *platform, *platform_vendor, *device, *device_vendor;
};
void Impersonate(Table& table, const Identity& identity);

// One call of any clEnqueue function.
struct Enqueuing {
  cl_command_queue queue = nullptr;
  std::vector<cl_event> waits;
  std::vector<cl_mem> memory;
  cl_kernel kernel = nullptr;
  bool moves_host_data = false;  // A read, write or map.
  bool blocking = false;
  // Makes the call without blocking, on that queue. Null if it was refused.
  std::function<cl_event(cl_command_queue)> forward;
};

// Returns what `forward` did, once the call may return.
using EnqueueHook = cl_event (*)(const Enqueuing&);
void HookEnqueues(Table& table, EnqueueHook hook);

// A query for a status has flushed or blocked.
void NoteDisturbance();

cl_command_queue QueueOf(cl_event event);
cl_int StatusOf(const Table& table, cl_event event);

}  // namespace clwatch::faulty
