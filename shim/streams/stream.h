// Follows the work of one communicator, which the library runs in the order of its launch.
//
// An event before each launch tells that the stream has reached it, and one after it that it has
// ended. Program threads only record events; the observer alone asks about them and destroys them.
#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "shim/follow/observer.h"
#include "shim/streams/runtime.h"
#include "trace/schema/records.h"

namespace clwatch::shim::collective {

// The commands that one call or group puts on one stream.
struct Launch {
  struct Command {
    uint64_t id = 0, bytes = 0;
    Nanos called = 0;  // Times here are by the monotonic clock.
    uint32_t stack = 0;
    Api api{};
  };
  Runtime::Stream stream = nullptr;
  Handle queue = 0;
  std::vector<Command> commands;
  Runtime::Event start = nullptr, end = nullptr;
  Nanos started = 0;
  int32_t reported = 0;
};

class Follower {
 public:
  enum class Answer : uint8_t { kYes, kNo, kCaptured };

  // Call it once, before all but Look and Close. `runtime` may be null, and `device` -1.
  void Configure(const Runtime* runtime, int device, bool timed);

  Answer CanFollow(Runtime::Stream stream);

  // Before and after the library launches. With kInProgress it launches later, from a thread of
  // its own, and the end is left to Seal.
  void Begin(Launch& launch);
  void End(Launch launch, int result);
  // The program has learnt that the library is no longer in progress.
  void Seal();

  // The communicator is gone. Waits briefly for the observer to let go of its events, since the
  // program may reset the device next.
  void Close(bool wait);
  bool released() const { return released_ != 0; }

  Observed::Sight Look(Nanos now);

 private:
  class DoneWriter;

  Runtime::Event TakeEvent();
  void Recycle(Runtime::Event event);
  bool RecordOn(Runtime::Stream stream, Runtime::Event event) const;
  void RecordEnd(Launch launch);
  void Drop(const Launch& launch, int32_t status);

  void Collect(Nanos now);
  void Finish(const Launch& launch, int32_t status, DoneWriter& done);
  void Release(bool events_exist);

  const Runtime* runtime_ = nullptr;
  int device_ = -1;
  bool timed_ = false;
  std::atomic<bool> placed_ = false, blind_ = false, closed_ = false;
  Runtime::Place place_ = 0;  // Both are set once, before `placed_`.
  uint64_t life_ = 0;
  std::atomic<uint32_t> released_ = 0;
  std::atomic<size_t> unfinished_ = 0;

  // Never held in the driver.
  std::mutex mutex_;
  std::vector<Launch> incoming_;
  std::vector<Runtime::Event> spare_;

  // Held while the ends are recorded, so that no thread learns of the launch and goes on first.
  std::mutex seal_mutex_;
  std::vector<Launch> unsealed_;
  std::atomic<bool> has_unsealed_ = false;

  // The observer's.
  std::deque<Launch> pending_;
  Runtime::Event last_end_ = nullptr;
  Nanos last_end_time_ = 0, head_since_ = 0, repeated_at_ = 0;
  bool head_stale_ = false;
};

}  // namespace clwatch::shim::collective
