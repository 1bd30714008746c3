// Follows one CUDA or HIP stream, whoever enqueues on it.
//
// An event after each launch tells that it has ended, and one before it that the stream has reached
// it. Program threads only record events; the observer alone asks about them and destroys them.
#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "shim/follow/done_writer.h"
#include "shim/follow/observer.h"
#include "shim/streams/runtime.h"

namespace clwatch::shim::streams {

struct Command {
  uint64_t id = 0, bytes = 0;
  Nanos called = 0;  // Times here are by the monotonic clock.
  uint32_t stack = 0;
  Api api{};
};

// What one call, or one group of calls, puts on a stream. Its commands run as one.
struct Launch {
  std::vector<Command> commands;
  Runtime::Event start = nullptr, end = nullptr;
  Nanos started = 0;
  int32_t reported = 0;
};

class Stream {
 public:
  // Without a runtime it is only a queue, whose commands cannot be followed.
  Stream(const Runtime* runtime, Runtime::Place place, Runtime::Stream handle, bool timed);

  Handle queue() const { return ToHandle(this); }
  bool CanFollow() const { return runtime_ && unfinished_ < kMaxUnfinished; }

  // Before and after the launch is given to the driver.
  void Begin(Launch& launch);
  void End(Launch launch);
  // In place of End. Work that we cannot follow after all must not look stuck for ever.
  void Drop(const Launch& launch, int32_t status = rec::kComplete);
  void Report(const Launch& launch, int32_t status) const;

  // False once its device has been reset, which destroys its events.
  bool Lives() const { return !runtime_ || runtime_->LifeOf(place_) == life_; }

  // For the observer. With `let_go` it also destroys the events that are not in use.
  Observed::Sight Look(Nanos now, bool let_go);

 private:
  static constexpr size_t kMaxUnfinished = 16384;

  Runtime::Event TakeEvent();
  void Recycle(Runtime::Event event);
  bool Record(Runtime::Event event) const;
  void Collect(Nanos now);
  void Finish(const Launch& launch, int32_t status, DoneWriter& done);
  void EndUntimed(const Launch& launch, int32_t status, DoneWriter& done);
  void DestroySpareEvents();

  const Runtime* const runtime_;
  const Runtime::Place place_;
  const Runtime::Stream handle_;
  const uint64_t life_;
  const bool timed_;
  std::atomic<size_t> unfinished_ = 0;

  std::mutex mutex_;  // Never held in the driver.
  std::vector<Launch> incoming_;
  std::vector<Runtime::Event> spare_;

  // The observer's.
  std::deque<Launch> pending_;
  HeadClock clock_;
  Runtime::Event last_end_ = nullptr;
  Nanos last_end_time_ = 0;
};

}  // namespace clwatch::shim::streams
