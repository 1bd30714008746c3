#include "analysis/memory/timeline.h"

#include <algorithm>

namespace clwatch {
namespace {

constexpr size_t kMaxWaitingChanges = 1 << 16;

}  // namespace

bool MemoryTimeline::Later(const Change& a, const Change& b) {
  return std::pair(a.what.time, a.arrival) > std::pair(b.what.time, b.arrival);
}

void MemoryTimeline::Add(Allocation what) {
  heap_.push_back({std::move(what), arrivals_++});
  std::ranges::push_heap(heap_, Later);
}

void MemoryTimeline::Allocate(const Process& process, const MemoryAccount& account,
                              const Memory& memory) {
  last_allocation_[process] = std::max(last_allocation_[process], process.now);
  Add({&account, &process, process.now, memory.size, memory.api, process.StackOf(memory.stack),
       account.limit});
}

void MemoryTimeline::Free(const MemoryAccount& account, uint64_t bytes, Nanos time) {
  Add({.account = &account, .time = time, .bytes = bytes});
}

std::optional<MemoryTimeline::Allocation> MemoryTimeline::Next(Nanos time) {
  while (!heap_.empty() && (heap_.front().what.time <= time || heap_.size() > kMaxWaitingChanges)) {
    std::ranges::pop_heap(heap_, Later);
    Allocation what = std::move(heap_.back().what);
    heap_.pop_back();
    uint64_t& live = live_[what.account];
    if (what.process) {
      what.live = live += what.bytes;
      return what;
    }
    live -= what.bytes;
  }
  return std::nullopt;
}

}  // namespace clwatch
