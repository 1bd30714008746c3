// Turns the events around a stream's timed commands into device times on our clock.
#pragma once

#include <optional>

#include "shim/streams/slot.h"

namespace clwatch::shim::streams {

// For the observer alone.
class StreamClock {
 public:
  struct Times {
    Nanos start, duration;
  };

  // For each timed slot that has ended, in order. It keeps the slot's last event, to measure the
  // next one from, and leaves the one that it had in its place.
  std::optional<Times> Read(const Runtime& runtime, Slot& slot);
  // Null if it has none.
  Runtime::Event GiveUpEvent();

 private:
  Runtime::Event last_end_ = nullptr;
  Nanos last_end_time_ = 0;
};

}  // namespace clwatch::shim::streams
