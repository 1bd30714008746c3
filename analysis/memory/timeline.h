// The ledger's changes, put back in the order in which they happened.
//
// They are not heard of in that order: a command's end is seen at the observer's next look, and
// each process's records reach a watchdog in batches. A total taken as the news comes in could show
// a peak that never was, or blame it on the wrong allocation.
#pragma once

#include <optional>
#include <vector>

#include "analysis/memory/ledger.h"

namespace clwatch {

class MemoryTimeline {
 public:
  struct Allocation {
    const MemoryAccount* account = nullptr;
    const Process* process = nullptr;
    Nanos time = 0;
    uint64_t bytes = 0;
    Api api{};
    StackRef stack;
    MemoryLimit limit;  // The process's.
    uint64_t live = 0;  // In the account, just after it.
  };

  void Allocate(const Process& process, const MemoryAccount& account, const Memory& memory);
  void Free(const MemoryAccount& account, uint64_t bytes, Nanos time);

  // Plays the changes forward to the next allocation, if that was made no later than `time`. When
  // too many changes wait, the oldest are played whatever their time.
  std::optional<Allocation> Next(Nanos time);

  // The time of the process's latest allocation, or 0.
  Nanos LastAllocation(const Process& process) { return last_allocation_[process]; }

 private:
  struct Change {
    Allocation what;  // With no process, its bytes were freed.
    uint64_t arrival = 0;
  };

  static bool Later(const Change& a, const Change& b);
  void Add(Allocation what);

  std::vector<Change> heap_;
  uint64_t arrivals_ = 0;
  std::map<const MemoryAccount*, uint64_t> live_;
  PerProcess<Nanos> last_allocation_;
};

}  // namespace clwatch
