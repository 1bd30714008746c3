// --gpu-dump: arms the core dumps of CUDA's driver, and takes them of processes that hang.
#pragma once

#include <filesystem>

#include "watchdog/processes/launch.h"
#include "watchdog/watchdog.h"

namespace clwatch {

class GpuDumps {
 public:
  // Adds to the program's environment. Throws where a dump could do harm, or would never be taken.
  GpuDumps(const WatchOptions& options, Environment& environment);
  GpuDumps(const GpuDumps&) = delete;
  ~GpuDumps();

  // Of each process whose CUDA kernel hangs. The driver aborts it afterwards.
  void Take(Watchdog& watchdog) const;

 private:
  // Gives the reason if it cannot.
  std::string Request(WatchedProcess& watched) const;
  std::string Collect(const WatchedProcess& watched, Nanos deadline) const;
  std::filesystem::path PathOf(const char* stem, const WatchedProcess& watched) const;

  std::filesystem::path folder_;  // A dump holds the program's registers, so it is not kept.
};

}  // namespace clwatch
