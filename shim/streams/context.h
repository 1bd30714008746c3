// A context of CUDA, or a device of HIP: what its streams share.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "shim/follow/launch_picker.h"
#include "shim/session.h"
#include "shim/streams/slot.h"

namespace clwatch::shim::streams {

class Stream;

// Never destroyed. Its mutex guards its lists, and is never held in the driver.
class Context {
 public:
  // Defines it. Without a runtime its streams are only queues, whose commands cannot be followed.
  Context(Session& session, const Runtime* runtime, Runtime::NativeContext native, uint64_t id,
          Handle device, int device_number);

  Handle handle() const { return ToHandle(this); }
  const Runtime* runtime() const { return runtime_; }
  Runtime::NativeContext native() const { return native_; }
  int device_number() const { return device_number_; }
  bool has_id() const { return id_ != 0; }
  // False once it has been reset or destroyed, and our events with it.
  bool IsAlive() const {
    return !gone_ && (!has_id() || runtime_->IdOf(native_).value_or(id_) == id_);
  }

  // Defines a stream as a queue.
  Stream& AddStream(Runtime::Stream handle);

  // Later commands of all its streams wait for this one; 0 is one that we do not know. Call
  // NoteUnfollowedWork afterwards.
  void WaitFor(uint64_t command) { awaited_command_ = command; }

  // A wait for all its streams has succeeded, which began after the command with this id.
  void OnDrained(uint64_t command) { drained_ = command; }

  // After a fault every event gives the error, even those long complete. So this finds each
  // stream's position from its progress mark, and ends all that is unfinished.
  void Fail(int error);

  // Around a call that may destroy it, during which the observer must keep off its events.
  void Suspend();
  void Resume() { --suspended_; }
  // It has been destroyed or reset, which waits for its commands.
  void MarkGone();

  // For the observer. With `release_events` it also destroys the events that are not in use.
  Observed::Activity Look(Nanos now, bool release_events, bool may_query);

 private:
  friend class Stream;

  // As many streams have a progress mark.
  static constexpr size_t kMarkedStreams = 1024;

  void MapProgressMarks();
  void DestroySpareEvents(const std::vector<Stream*>& streams);
  // Gives the slot such of its events as are spare.
  void LendEvents(Slot& slot);
  // These need the mutex.
  void TakeBackEvents(const Slot& slot);
  SlotPage* TakePage();

  Session& session_;
  const Runtime* const runtime_;
  const Runtime::NativeContext native_;
  const Handle device_;
  const int device_number_;
  const uint64_t id_;  // See Runtime::IdOf.
  const rec::Mode mode_;

  std::atomic<bool> failed_ = false, gone_ = false, has_blocking_ = false;
  std::atomic<int> suspended_ = 0;
  std::atomic<Stream*> legacy_ = nullptr;
  std::atomic<uint64_t> awaited_command_ = 0, drained_ = 0;

  // For each stream a word of host memory, to which it writes the number of every few slots that it
  // completes. Unlike events, these can still be read after a fault.
  std::atomic<bool> marks_tried_ = false;
  std::atomic<uint32_t>* progress_marks_ = nullptr;
  std::atomic<uint64_t> marks_on_device_ = 0;

  // Timing each launch of 200 µs would cost the training of ResNet-50 over half a percent.
  LaunchPicker picker_{kMillisecond};

  std::mutex mutex_;
  std::vector<Stream*> streams_, blocking_;
  std::vector<SlotPage*> spare_pages_;
  std::array<std::vector<Runtime::Event>, 2> spare_events_;  // Untimed, and timed.
};

}  // namespace clwatch::shim::streams
