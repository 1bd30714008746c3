// What /proc says about a process.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace clwatch {

struct ProcessStatus {
  char state = '?';
  pid_t parent = 0;
  uint64_t start_ticks = 0;  // With the pid, it names one process for as long as the host is up.
};

std::optional<ProcessStatus> ReadProcessStatus(pid_t pid);

// The start of /proc/`pid`/`name`, or nothing.
std::string ReadProcFile(pid_t pid, const char* name, size_t limit = size_t{1} << 20);

}  // namespace clwatch
