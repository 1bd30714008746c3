// What we keep of a command for as long as it is on a stream.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "base/nanos.h"
#include "base/prefetch.h"
#include "shim/streams/runtime.h"
#include "trace/schema/api.h"
#include "trace/schema/record.h"

namespace clwatch::shim::streams {

struct Command {
  uint64_t id = 0, bytes = 0;
  Nanos called = 0;  // By the monotonic clock. Needed only if it is timed.
  uint32_t stack = 0;
  Api api{};
  rec::CommandKind kind = rec::CommandKind::kCollective;
  bool blocking = false;
  uint32_t work = 0;  // See LaunchPicker.
  // Of a kernel.
  uint32_t resident = 0;  // See rec::Status.
  void* function = nullptr;
  bool asks_to_overlap = false;  // With the kernel before it. See OverlapMemo.

  bool does_work() const {
    return kind != rec::CommandKind::kMarker && kind != rec::CommandKind::kBarrier;
  }
};

// While it is open, it belongs to the thread that enqueues; then to the observer.
struct alignas(kCacheLine) Slot {
  enum class State : uint8_t {
    kUnused,
    kOpen,
    kFollowed,
    kUnfollowed,    // --mode sampled has given it no event, so only a later one can show its end.
    kWithoutEvent,  // The same, because its event could not be recorded.
    kDropped,       // It never became a command of this stream.
  };

  std::atomic<State> state{};
  // An earlier one was still open, so the driver may have them and their events in any order.
  bool raced = false;
  bool followed = false;
  bool timed = false;
  bool has_start = false;    // It may wait for something other than the slot before it.
  bool writes_mark = false;  // See Context::progress_marks_.
  int8_t reported = 0;       // The status last written for it.
  uint64_t number = 0;       // On its stream, from 1.
  Runtime::Event start = nullptr, end = nullptr;
  Command command;
  // If it has a start, by the monotonic clock: when that was about to be recorded. If it is timed,
  // also how much later the command's own call was entered, and returned.
  Nanos started = 0;
  int32_t entered = 0, returned = 0;
  std::vector<Command> others;  // Of its group, which runs as one.

  bool IsClosed() const { return state.load(std::memory_order_acquire) > State::kOpen; }
  // Otherwise its event is from its stream's EventPool.
  bool borrows_events() const { return has_start || raced; }

  template <typename Visit>
  void ForEach(Visit visit) const {
    visit(command);
    for (const Command& other : others) visit(other);
  }
};

// Slots with consecutive numbers.
using SlotPage = std::array<Slot, 64>;

}  // namespace clwatch::shim::streams
