// Telling when a driver is compiling, which may rightly take far longer than anything else.
#pragma once

#include "analysis/model.h"

namespace clwatch {

// A busy compiler gets this many times --stall-after.
inline constexpr Nanos kBusyCompilerFactor = 12;

// Whether drivers are known to run their compiler inside this call.
bool MayCompile(const Call& call);

// Whether the driver has yet to compile the kernel for this launch.
bool AwaitsCompiler(const Process& process, const Command& command);

// Follows whether a process is using the processor, itself or through a child.
class BusyMeter {
 public:
  void OnTick(const Process& process);

  bool busy() const { return busy_; }
  Nanos last_busy() const { return last_busy_; }

 private:
  Nanos window_start_ = 0, window_cpu_ = 0;
  Nanos last_busy_ = 0;
  bool busy_ = false;
};

}  // namespace clwatch
