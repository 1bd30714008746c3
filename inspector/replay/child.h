// A child process that cannot outlive us, write to our terminal or leave a core file.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "base/nanos.h"

namespace clwatch::replay {

class Child {
 public:
  // The caller must have no other thread. Throws if there can be no process.
  explicit Child(const std::function<void()>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { Kill(); }

  // Waits a moment, and returns the status of waitpid if it has ended.
  std::optional<int> Poll();
  // The time spent in Poll, less that for which we were stopped.
  Nanos waited() const { return waited_; }
  // Gives up on a process that is stuck in the kernel's driver.
  void Kill();

 private:
  pid_t pid_;
  Nanos waited_ = 0;
};

}  // namespace clwatch::replay
