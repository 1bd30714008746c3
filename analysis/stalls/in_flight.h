// Which errors, messages and deaths are signs of a lost device, and which command to blame.
#pragma once

#include <optional>
#include <string>

#include "analysis/stalls/wait_graph.h"

namespace clwatch {

inline constexpr int32_t kAllocationFailure = -4;  // CL_MEM_OBJECT_ALLOCATION_FAILURE
inline constexpr int32_t kErrorInWaitList = -14;   // CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
inline constexpr int32_t kInvalidQueue = -36;      // CL_INVALID_COMMAND_QUEUE

// Whether a wait that fails with this says that the device did.
bool IsDeviceError(int32_t code);
// Whether this is one of the errors that reject a call's arguments.
bool IsArgumentError(int32_t code);
// "CL_OUT_OF_RESOURCES (-5)", "error -1234"
std::string DescribeError(int32_t code);

// Whether a message to a context's callback tells of a fault, rather than giving advice.
bool TellsOfFault(std::string_view message);

// "SIGSEGV"; empty unless a fault of the process itself raises this signal.
std::string_view CrashSignalName(int signal);

// What the device (any, if null) was at when it failed.
struct InFlight {
  Head head;
  Nanos ran = 0;  // For how long, as far as is known.
};
std::optional<InFlight> FindInFlight(const Process& process, const Device* device);

// The same for a crash of the process, which any queue's command may have caused, however short.
std::optional<InFlight> FindCrashSuspects(const Process& process);

// For how long a command at the head of its queue has been running.
Nanos RunningFor(const Process& process, const Command& command);

}  // namespace clwatch
