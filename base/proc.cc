#include "base/proc.h"

#include <array>
#include <cstdlib>

#include "base/file.h"

namespace clwatch {

std::string ReadProcFile(pid_t pid, const char* name, size_t limit) {
  return ReadSmallFile("/proc/" + std::to_string(pid) + "/" + name, limit);
}

std::optional<ProcessStatus> ReadProcessStatus(pid_t pid) {
  const std::string text = ReadProcFile(pid, "stat");
  const size_t name_end = text.rfind(')');  // The name may hold anything.
  if (name_end == std::string::npos || name_end + 2 >= text.size()) return std::nullopt;

  // Numbered as in proc(5), where the state is the third.
  std::array<uint64_t, 53> fields{};
  const char* next = &text[name_end + 3];
  for (size_t number = 4; number < fields.size(); ++number) {
    char* end = nullptr;
    fields[number] = std::strtoull(next, &end, 10);
    next = end;
  }
  return ProcessStatus{.state = text[name_end + 2],
                       .parent = static_cast<pid_t>(fields[4]),
                       .session = static_cast<pid_t>(fields[6]),
                       .threads = fields[20],
                       .address_space = fields[23],
                       .exit_code = static_cast<int>(fields[52]),
                       .start_ticks = fields[22]};
}

}  // namespace clwatch
