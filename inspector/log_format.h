// One line for a call.
#pragma once

#include "inspector/call_log.h"
#include "report/symbolizer.h"

namespace clwatch {

struct LogFormat {
  Nanos start = 0;  // Times in text count from here.
  bool show_pid = false;
  Symbolizer* symbolizer = nullptr;  // If call sites are wanted.

  std::string Heading() const;
  std::string Text(const LogEntry& entry, const std::vector<KernelParameter>& parameters) const;
  std::string JsonLine(const LogEntry& entry, const std::vector<KernelParameter>& parameters) const;
};

}  // namespace clwatch
