// The untimed events of one stream.
//
// An event is recorded again as soon as the stream has passed its last use. So a host that sets the
// pace goes round a few events, which stay in the processor's cache.
#pragma once

#include <cstdint>
#include <list>
#include <memory_resource>
#include <vector>

#include "shim/streams/runtime.h"

namespace clwatch::shim::streams {

// Not thread-safe. The numbers are those of slots.
class EventPool {
 public:
  // Frees the events of the slots up to `passed`.
  void Reclaim(uint64_t passed) {
    while (!in_use_.empty() && in_use_.front().number <= passed)
      spare_.splice(spare_.begin(), in_use_, in_use_.begin());
  }

  // The place of the event for this slot. It is null if the caller has yet to create one.
  Runtime::Event& Take(uint64_t number) {
    if (spare_.empty()) spare_.emplace_back();
    in_use_.splice(in_use_.end(), spare_, spare_.begin());
    in_use_.back().number = number;
    return in_use_.back().event;
  }

  void GiveUpSpares(std::vector<Runtime::Event>& events) {
    for (const Use& each : spare_) {
      if (each.event) events.push_back(each.event);
    }
    spare_.clear();
  }

 private:
  struct Use {
    Runtime::Event event = nullptr;
    uint64_t number = 0;
  };
  std::pmr::unsynchronized_pool_resource memory_;  // Keeps the nodes side by side.
  std::pmr::list<Use> in_use_{&memory_}, spare_{&memory_};
};

}  // namespace clwatch::shim::streams
