#include "trace/proc.h"

#include <cinttypes>
#include <cstdio>

#include "trace/file.h"

namespace clwatch {

std::string ReadProcFile(pid_t pid, const char* name, size_t limit) {
  return ReadSmallFile("/proc/" + std::to_string(pid) + "/" + name, limit);
}

std::optional<ProcessStatus> ReadProcessStatus(pid_t pid) {
  const std::string text = ReadProcFile(pid, "stat");
  const size_t name_end = text.rfind(')');  // The name may hold anything.
  ProcessStatus status;
  if (name_end == std::string::npos ||
      std::sscanf(&text[name_end],
                  ") %c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s"
                  " %" SCNu64,
                  &status.state, &status.parent, &status.start_ticks) != 3) {
    return std::nullopt;
  }
  return status;
}

}  // namespace clwatch
