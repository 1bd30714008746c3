// Which command to blame for a lost device or a crash.
#pragma once

#include <optional>

#include "analysis/stalls/wait_graph.h"

namespace clwatch {

// What the device (any, if null) was at when it failed.
struct InFlight {
  Head head;
  Nanos ran = 0;  // For how long, as far as is known.
};
std::optional<InFlight> FindInFlight(const Process& process, const Device* device);

// The same for a crash of the process, which any queue's command may have caused, however short.
std::optional<InFlight> FindCrashSuspects(const Process& process);

// Those of a fault's suspects that can have caused it: kernels, or failing that, other work.
std::optional<InFlight> FindFaulted(const Process& process, const rec::DeviceFault& fault);

// For how long a command at the head of its queue has been running.
Nanos RunningFor(const Process& process, const Command& command);

}  // namespace clwatch
