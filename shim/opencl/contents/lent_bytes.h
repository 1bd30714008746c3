// --verify: notices bytes that change under a write that does not block, by hashing them after its
// enqueue and again before the program's next wait.
#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "shim/opencl/contents/host_range.h"
#include "shim/opencl/contents/wait.h"

namespace clwatch::shim::opencl {

class LentBytes {
 public:
  void AfterCommand(const Driver& driver, const Arguments& arguments, const Accepted& command);
  // A write that a user event holds back may lawfully get its bytes later.
  void AfterUserEvent();
  void BeforeWait();
  // The program may have learnt that they have ended.
  void Forget();

 private:
  struct Lent {
    uint64_t command = 0, hash = 0;
    HostRange range;
  };

  std::mutex mutex_;
  std::vector<Lent> lent_;
  std::deque<HostRange> filled_;  // The latest that the device was to fill, at a time of its own.
  bool gated_ = false;
};

}  // namespace clwatch::shim::opencl
