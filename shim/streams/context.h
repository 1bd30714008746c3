// A context of CUDA, or a device of HIP: what its streams share.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "shim/follow/timing_share.h"
#include "shim/session.h"
#include "shim/streams/slot.h"

namespace clwatch::shim::streams {

class Stream;

// Never destroyed. Its mutex guards it and the lists of its streams, and is never held in the
// driver.
class Context {
 public:
  // Defines it. Without a runtime its streams are only queues, whose commands cannot be followed.
  Context(Session& session, const Runtime* runtime, Runtime::Place place, uint64_t life,
          Handle device, int device_number);

  Handle handle() const { return ToHandle(this); }
  const Runtime* runtime() const { return runtime_; }
  Runtime::Place place() const { return place_; }
  int device_number() const { return device_number_; }
  bool knows_its_life() const { return life_ != 0; }
  // False once it has been reset, which destroys its events.
  bool Lives() const { return !gone_ && (!runtime_ || runtime_->LifeOf(place_) == life_); }

  // Defines a stream as a queue.
  Stream& AddStream(Runtime::Stream handle);

  // A fault makes every event give its error, even those long complete. So this says where each
  // stream was from what it has written to the host, and ends all that is unfinished.
  void Fail(int error);

  // Around a call that may destroy it, during which the observer must keep off its events.
  void Suspend();
  void Resume(bool gone);

  // For the observer. With `let_go` it also destroys the events that are not in use.
  Observed::Sight Look(Nanos now, bool let_go, bool may_ask);

 private:
  friend class Stream;

  // As many streams can leave a trail.
  static constexpr size_t kTrails = 1024;

  void ShareTrails();
  void DestroySpareEvents();

  Session& session_;
  const Runtime* const runtime_;
  const Runtime::Place place_;
  const Handle device_;
  const int device_number_;
  const uint64_t life_;
  const uint32_t trail_step_;  // A stream leaves a trail after this many commands that do work.
  const bool events_are_timed_;

  std::mutex mutex_;
  std::vector<Stream*> streams_, blocking_;
  Stream* legacy_ = nullptr;
  Slot* spare_slots_ = nullptr;
  std::vector<Runtime::Event> spare_events_;  // For Slot::start and Slot::end.
  TimingShare timing_;
  std::atomic<bool> failed_ = false, gone_ = false;
  std::atomic<int> suspended_ = 0;

  // For each stream, a word of host memory to which it writes the numbers of slots that it passes.
  std::atomic<bool> trails_tried_ = false;
  std::atomic<uint32_t>* trails_ = nullptr;
  std::atomic<uint64_t> trails_on_device_ = 0;
};

}  // namespace clwatch::shim::streams
