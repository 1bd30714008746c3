// The twins of a plan's programs, and the thread that stops them when the parent asks.
#pragma once

#include <mutex>

#include "inspector/replay/progress.h"
#include "inspector/replay/target.h"
#include "twin/brake.h"
#include "twin/twin.h"

namespace clwatch::replay {

class DeviceTwins {
 public:
  // It must last until the process ends.
  DeviceTwins(const Target& target, Progress& progress);

  // Null if the kernel runs as it is, with the reason in `why_not`.
  cl_program ProgramFor(const Build& build, const std::string& kernel, std::string& why_not);
  void Attach(cl_kernel twin, cl_uint argument_count);

 private:
  [[noreturn]] void StopWhenAsked();

  const Target& target_;
  Progress& progress_;
  const twin::Calls calls_;
  twin::Brake brake_;
  std::mutex mutex_;
  std::map<const Build*, twin::Twin> twins_;
};

}  // namespace clwatch::replay
