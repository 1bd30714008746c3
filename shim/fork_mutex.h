// Held on slow paths that take locks of the dynamic linker or of libunwind, or that change state
// which a child inherits. fork waits for its holder, and keeps others out until it is done, so no
// child finds any of those half done. A holder cannot be cancelled.
#pragma once

#include <atomic>
#include <mutex>

namespace clwatch::shim {

class ForkSafeMutex {
 public:
  void lock();
  bool try_lock();
  void unlock();

  // The steps of a fork.
  void BeforeFork();
  void AfterForkInParent();
  void AfterForkInChild();

 private:
  bool MayEnter() const { return forks_ == 0 || fork_is_stuck_; }

  std::mutex mutex_;
  int cancel_state_ = 0;  // The holder's.
  std::atomic<int> forks_ = 0;
  std::atomic<bool> fork_is_stuck_ = false;
};

ForkSafeMutex& ForkMutex();

}  // namespace clwatch::shim
