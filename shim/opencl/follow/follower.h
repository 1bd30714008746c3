// Follows the commands of one queue to their end, by holding an event for each.
//
// Callbacks are slow on some drivers and unreliable on others, so events are asked instead. Most
// are collected in bulk by the program's own thread when one of its waits returns; the observer
// takes the rest. Nothing here flushes or waits, and where a query to the driver would, it is
// put off until the program has flushed by itself.
#pragma once

#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "shim/follow/launch_picker.h"
#include "shim/follow/observer.h"
#include "shim/opencl/follow/spent_events.h"
#include "shim/opencl/routes/driver.h"
#include "trace/schema/drivers.h"
#include "trace/schema/records.h"

namespace clwatch::shim::opencl {

struct Followed {
  uint64_t id = 0;
  uint64_t position = 0;     // In this follower's sequence of commands, from 1.
  cl_event event = nullptr;  // Null once collected.
  cl_kernel kernel = nullptr;
  uint32_t stack = 0;
  uint32_t work = 0;  // For the LaunchPicker; 0 if it is not asked.
  Api api{};
  bool timed = false;
  int8_t reported = 0;  // The status in its latest rec::Status.
};

class Follower final : public Observed {
 public:
  // What had been enqueued when a wait began.
  struct Mark {
    uint64_t followed = 0;
    uint64_t last_skipped = 0;
  };

  Follower(const Observer& observer, Driver& driver, cl_command_queue queue)
      : observer_(observer), driver_(driver), queue_(queue) {}

  // With kShare, the queue's profiling is off but for the commands that the picker chooses.
  enum class Timing : uint8_t { kNone, kShare, kAll };

  void Configure(const DriverTraits& traits, bool out_of_order, bool profiled, Timing timing);
  Timing timing() const { return timing_.load(std::memory_order_relaxed); }
  void SwitchProfiling(bool on) const;
  const DriverTraits& traits() const { return *traits_.load(std::memory_order_relaxed); }
  bool out_of_order() const { return out_of_order_.load(std::memory_order_relaxed); }
  LaunchPicker& picker() { return picker_; }

  // Takes over one reference to the event.
  void Follow(const Followed& command);
  void Skip(uint64_t id) { last_skipped_.store(id, std::memory_order_relaxed); }

  Mark mark() const { return {added_.load(), last_skipped_.load()}; }

  // For --flush-each alone.
  void Flush() const { driver_.Call<Api::clFlush>(queue_); }
  // The program has given the device all that is enqueued so far.
  void NoteFlush() { flushed_.store(added_.load(), std::memory_order_relaxed); }

  // After a wait that succeeded: collects what it covered, and reports any of that which is still
  // unfinished. The first is for a wait on the whole queue.
  void CollectUpTo(Mark mark);

  void CollectEvents(std::span<const cl_event> events);
  // Collects whatever has ended, by querying its events, where no wait has covered it.
  void CollectEnded();

  bool Holds(cl_event event);

  Activity Look(Nanos now) override;
  bool NeedsCleanUp() const override { return spent_.size() != 0; }
  void CleanUp(const std::atomic<bool>& stop) override { spent_.Release(driver_, &stop); }

 private:
  class Collector;

  bool AllFlushed() const { return flushed_ >= added_; }
  bool MayLook();

  const Observer& observer_;
  Driver& driver_;
  const cl_command_queue queue_;
  std::atomic<const DriverTraits*> traits_ = &kPlainDriver;
  std::atomic<bool> out_of_order_ = false, profiled_ = false;
  std::atomic<Timing> timing_ = Timing::kNone;
  // With profiling on, rusticl holds up a query about a running command until that has ended. A
  // program's thread then asks only about what it has waited for.
  std::atomic<bool> shy_ = false;
  LaunchPicker picker_{200 * kMicrosecond};
  SpentEvents spent_;

  // Enqueuing threads touch only these, and never wait for a thread that is in the driver.
  std::mutex incoming_mutex_;
  std::vector<Followed> incoming_;
  std::atomic<uint64_t> added_ = 0, last_skipped_ = 0, flushed_ = 0;

  // These belong to the one Collector that there can be.
  std::atomic<bool> sweeping_ = false;
  std::atomic<uint64_t> removed_ = 0;  // All up to this position have been collected.
  std::vector<Followed> taken_;
  std::deque<Followed> pending_;
  uint64_t last_taken_ = 0;  // A position.
  uint64_t through_ = 0;

  // Used by the observer alone.
  uint64_t removed_at_last_look_ = 0, added_at_last_look_ = 0;
  uint32_t looks_during_wait_ = 0;
  HeadClock clock_;
};

}  // namespace clwatch::shim::opencl
