// Follows one CUDA or HIP stream, whoever enqueues on it.
//
// An event after each command tells that it has ended. One that is timed, or may wait for more than
// the command before it, also has an event in front. Program threads only record events
// (stream.cc); the observer alone asks about them and destroys them (stream_observer.cc).
//
// A thread draws the number of its slot, and waits for no other. If all earlier slots are closed,
// as they are unless two threads enqueue at once, it is the stream's sole writer until it closes
// its own. Otherwise it has raced, and does without what the sole writer keeps.
#pragma once

#include <array>
#include <vector>

#include "shim/follow/done_writer.h"
#include "shim/follow/observer.h"
#include "shim/streams/context.h"
#include "shim/streams/event_pool.h"
#include "shim/streams/overlap_memo.h"
#include "shim/streams/stream_clock.h"

namespace clwatch::shim::streams {

// What one call of a collective library, or one group of calls, puts on a stream.
struct Launch {
  std::vector<Command> commands;
  Slot* slot = nullptr;  // From Begin, if it can be followed.
  bool timed = true;
};

// Call after work has been enqueued that no Stream follows, on whichever stream. The next command
// of each gets an event in front, so that it does not count as running while it waits for that
// work.
void NoteUnfollowedWork();

// Never destroyed. Once retired and empty, it is reused for another stream of its context.
class Stream {
 public:
  Stream(Context& context, size_t index) : context_(context), index_(index) {}

  Handle queue() const { return ToHandle(this); }
  Context& context() const { return context_; }
  Runtime::Stream handle() const { return handle_; }
  bool CanFollow() const;

  // The steps of a command. Open gives null if it cannot be followed, and adds to `after` the
  // commands that the legacy stream's rules put before it.
  Slot* Open(const Command& command, Packer<uint64_t>& after, const Launch* group = nullptr);
  // Before and after the command is given to the driver. RecordEnd gives 0, or an error.
  void RecordStart(Slot& slot);
  int RecordEnd(Slot& slot);
  // After the Return of its call. The caller must end a command that is dropped.
  void Close(Slot& slot, Slot::State state);
  // The same, by what RecordEnd gave.
  void CloseRecorded(Slot& slot, int error);

  // The same in two steps, for collectives.
  void Begin(Launch& launch);
  void End(const Launch& launch);
  // In place of End, for work that was not launched, or that went into a capture.
  void Drop(const Launch& launch, int32_t status = rec::kComplete);
  void Report(const Launch& launch, int32_t status) const;

  // A wait for it has succeeded, which began after the command with this id.
  void OnDrained(uint64_t command) { drained_ = command; }
  // The program has destroyed it. What is on it still runs.
  void Retire() { retired_ = true; }

 private:
  friend class Context;

  static constexpr uint64_t kMaxUnfinished = 65536;
  static constexpr uint64_t kPageSlots = std::tuple_size_v<SlotPage>;
  static constexpr uint64_t kPages = kMaxUnfinished / kPageSlots + 2;

  std::atomic<SlotPage*>& PageOf(uint64_t number) { return pages_[number / kPageSlots % kPages]; }
  // Null if no thread has opened it yet. For the observer, or under the context's mutex.
  Slot* Find(uint64_t number);
  bool IsEmpty() const { return opened_ == collected_; }
  bool HasMarks() const;
  // Every slot up to this number is known to have ended, with no question to the driver.
  uint64_t Passed() const;

  // Null if too many are unfinished.
  Slot* DrawSlot();
  SlotPage& AddPage(uint64_t number);
  bool CatchUpWithClosed(uint64_t number);
  void FindOrder(Packer<uint64_t>& after) const;
  void ChooseEvents(Slot& slot, bool may_wait_elsewhere, const Launch* group);
  Runtime::Event CreateEvent(bool timed) const;

  // These need the context's mutex.
  bool IsSpare() const { return retired_ && IsEmpty(); }
  void Bind(Runtime::Stream handle, bool blocking);
  void EndBeforeMark(Packer<uint64_t>& suspects);
  void EndAll(int32_t status);

  // Called by the observer alone.
  Observed::Activity Look(Nanos now, bool may_query);
  size_t CountEnded(bool may_query, int& error);
  void Collect(size_t count, bool may_query);
  void Finish(Slot& slot, bool may_query, DoneWriter& done);
  int32_t StatusOfHead(const Slot& slot, bool is_first);
  void ReportHeads(size_t first, Nanos now, bool may_query);
  void GiveUpSpareEvents(std::vector<Runtime::Event>& events);

  Context& context_;
  const size_t index_;
  std::atomic<Runtime::Stream> handle_ = nullptr;
  std::atomic<bool> retired_ = false, blocking_ = false;
  std::atomic<uint32_t> unfollowed_work_seen_ = 0;
  std::atomic<uint64_t> last_id_ = 0, drained_ = 0;
  // Numbers of slots: the last one drawn, and those up to which all are closed, and collected.
  std::atomic<uint64_t> opened_ = 0, closed_through_ = 0, collected_ = 0;

  // The sole writer's.
  uint32_t since_mark_ = 0;
  EventPool events_;
  OverlapMemo overlap_memo_;

  // Changed under the context's mutex.
  std::array<std::atomic<SlotPage*>, kPages> pages_{};

  // The observer's.
  std::vector<Slot*> closed_, with_events_;
  HeadClock head_clock_;
  StreamClock clock_;
};

}  // namespace clwatch::shim::streams
