// Hashes what reads and maps give the host.
//
// The memory of one that does not block is the driver's until it ends, and the program's to change
// or free as soon as it learns of that. So every call that could tell the program hashes all that
// have ended before it returns. A callback could tell it too, at any time: reads that are under way
// when one is set get no hash.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "shim/opencl/contents/host_range.h"
#include "shim/opencl/contents/wait.h"

namespace clwatch::shim::opencl {

class ReadBacks {
 public:
  // A read or map that has yet to fill `range`.
  struct Unfinished {
    uint64_t command;
    HostRange range;
  };

  // `wanted` is false for a map that only writes.
  void Add(const Driver& driver, const Accepted& command, const HostRange& range, bool wanted);

  // Oldest first.
  std::vector<Unfinished> Filling(const HostRange& range);

  // Whether one of the event's references is ours.
  bool Holds(cl_event event);

  void Collect(const Wait& wait);
  // The range is about to be unmapped or freed.
  void Abandon(const HostRange& range);
  void AbandonAll();

 private:
  struct Read;
  using Reads = std::vector<std::shared_ptr<Read>>;

  // The driver is never called under the lock: it may hold one of its own while it runs a callback.
  Reads Current();

  std::mutex mutex_;
  Reads reads_;
};

}  // namespace clwatch::shim::opencl
