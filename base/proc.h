// What /proc says about a process.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace clwatch {

struct ProcessStatus {
  char state = '?';
  pid_t parent = 0, session = 0;
  uint64_t threads = 0;
  uint64_t address_space = 0;  // In bytes; 0 once it has begun to die.
  int exit_code = 0;           // Of a zombie, as waitpid would give it.
  uint64_t start_ticks = 0;    // With the pid, it names one process for as long as the host is up.
};

std::optional<ProcessStatus> ReadProcessStatus(pid_t pid);

// The start of /proc/`pid`/`name`, or nothing.
std::string ReadProcFile(pid_t pid, const char* name, size_t limit = size_t{1} << 20);

}  // namespace clwatch
