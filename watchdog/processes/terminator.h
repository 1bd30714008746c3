// Ends a process tree, step by step, while the watchdog goes on with its work.
#pragma once

#include <functional>

#include "base/nanos.h"
#include "watchdog/processes/process_handle.h"

namespace clwatch {

// Our exit status after ending a program that hung.
inline constexpr int kKilledHang = 124;

class Terminator {
 public:
  // `members` lists the tree as it is now. Asks them all to end at once.
  explicit Terminator(std::function<std::vector<ProcessHandle>()> members);

  // Kills those that outstay a second. True once all are gone, or have proved unkillable.
  bool Step();

 private:
  std::function<std::vector<ProcessHandle>()> members_;
  std::vector<ProcessHandle> known_;  // A child outlives its parent's place in the tree.
  Nanos began_;
};

}  // namespace clwatch
