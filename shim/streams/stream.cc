// What the program's threads do on a Stream.
#include "shim/streams/stream.h"

#include <algorithm>

#include "base/clock.h"
#include "trace/schema/device_faults.h"

namespace clwatch::shim::streams {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// The observer is woken after so many, which keeps the slots few.
constexpr uint32_t kLookAfter = 4096;
// Commands that do work, from one progress mark to the next. A mark costs the host as much as a
// launch, and keeps the kernels on either side of it from overlapping.
constexpr uint32_t kMarkInterval = 16, kSampledMarkInterval = 32, kOverlapMarkInterval = 64;

constinit std::atomic<uint32_t> unfollowed_work = 0;

int32_t SinceStart(const Slot& slot) {
  return static_cast<int32_t>(std::min<Nanos>(MonotonicNow() - slot.started, INT32_MAX));
}

}  // namespace

void NoteUnfollowedWork() { ++unfollowed_work; }

bool Stream::CanFollow() const {
  return context_.runtime_ && !context_.failed_ && opened_ - collected_ < kMaxUnfinished;
}

void Stream::Bind(Runtime::Stream handle, bool blocking) {
  handle_ = handle;
  blocking_ = blocking;
  retired_ = false;
  unfollowed_work_seen_ = 0;
}

bool Stream::HasMarks() const {
  return index_ < Context::kMarkedStreams && context_.marks_on_device_ != 0;
}

uint64_t Stream::Passed() const {
  const uint64_t collected = collected_;
  if (!HasMarks()) return collected;
  // A mark has the low half of a number.
  const auto ahead = static_cast<int32_t>(context_.progress_marks_[index_] - collected);
  return collected + std::max(ahead, 0);
}

Slot* Stream::Find(uint64_t number) {
  SlotPage* const page = PageOf(number);
  Slot* const slot = page ? &(*page)[number % kPageSlots] : nullptr;
  return slot && slot->state != Slot::State::kUnused ? slot : nullptr;
}

[[gnu::noinline]] SlotPage& Stream::AddPage(uint64_t number) {
  if (number % kLookAfter == 0) context_.session_.observer().LookSoon();
  const std::lock_guard lock(context_.mutex_);
  if (!PageOf(number)) PageOf(number) = context_.TakePage();
  return *PageOf(number);
}

// Whether all slots before this one are closed, although they did not close in order.
[[gnu::noinline]] bool Stream::CatchUpWithClosed(uint64_t number) {
  const std::lock_guard lock(context_.mutex_);
  uint64_t through = std::max<uint64_t>(closed_through_, collected_);
  for (; through + 1 < number; ++through) {
    const Slot* next = Find(through + 1);
    if (!next || !next->IsClosed()) break;
  }
  closed_through_ = through;
  return through + 1 == number;
}

Slot* Stream::DrawSlot() {
  uint64_t before = opened_.load(kRelaxed);
  do {
    if (before >= collected_ + kMaxUnfinished) return nullptr;
  } while (!opened_.compare_exchange_weak(before, before + 1));
  const uint64_t number = before + 1;
  SlotPage* const page = PageOf(number);
  Slot& slot = (page ? *page : AddPage(number))[number % kPageSlots];
  PrefetchForWriting(&slot + 1, sizeof slot);  // The observer had it last.
  slot.number = number;
  slot.raced = closed_through_ != before && !CatchUpWithClosed(number);
  return &slot;
}

// The legacy stream waits for the blocking ones, and they wait for it.
void Stream::FindOrder(Packer<uint64_t>& after) const {
  const auto follow = [&](const Stream* other) {
    const uint64_t last = other && !other->IsEmpty() ? other->last_id_.load() : 0;
    if (last > last_id_) after.Add(last);
  };
  if (blocking_) follow(context_.legacy_);
  if (context_.has_blocking_ && this == context_.legacy_) {
    const std::lock_guard lock(context_.mutex_);
    std::ranges::for_each(context_.blocking_, follow);
  }
}

void Stream::ChooseEvents(Slot& slot, bool may_wait_elsewhere, const Launch* group) {
  using enum rec::Mode;
  const Command& command = slot.command;
  const rec::Mode mode = context_.mode_;
  // The user of --mode full has asked for every time, whatever it costs.
  const bool beside_overlap =
      mode != kFull && ((!slot.raced && overlap_memo_.Next(command)) || command.asks_to_overlap);
  const bool wanted = group ? group->timed
                            : command.does_work() && !beside_overlap &&
                                  (mode == kFull || context_.picker_.IsWorthTiming(command.work));
  slot.timed = wanted && mode != kUntimed;
  slot.has_start = slot.timed || group || (command.does_work() && may_wait_elsewhere);

  const uint32_t interval = mode == kFull      ? 1
                            : beside_overlap   ? kOverlapMarkInterval
                            : mode == kSampled ? kSampledMarkInterval
                                               : kMarkInterval;
  // The return of a blocking copy does not always show that it has ended, and a progress mark does.
  const bool due =
      !slot.raced && (command.blocking || (command.does_work() && ++since_mark_ >= interval));
  if (due) since_mark_ = 0;
  slot.writes_mark = due && HasMarks();
  slot.followed = mode != kSampled || !command.function || due || slot.borrows_events();
}

[[gnu::hot]] Slot* Stream::Open(const Command& command, Packer<uint64_t>& after,
                                const Launch* group) {
  Slot* const slot = context_.runtime_ && !context_.failed_ ? DrawSlot() : nullptr;
  if (!slot) return nullptr;
  FindOrder(after);
  last_id_.store(command.id, kRelaxed);
  const uint32_t unfollowed = unfollowed_work.load(std::memory_order_acquire);
  const bool behind_unfollowed = unfollowed_work_seen_.load(kRelaxed) != unfollowed;
  if (behind_unfollowed) {
    unfollowed_work_seen_ = unfollowed;
    if (const uint64_t awaited = context_.awaited_command_) after.Add(awaited);
  }
  slot->command = command;
  slot->others.clear();
  if (group) slot->others.assign(group->commands.begin() + 1, group->commands.end());
  slot->reported = 0;
  slot->start = slot->end = nullptr;
  ChooseEvents(*slot, behind_unfollowed || !after.empty(), group);
  if (slot->borrows_events()) context_.LendEvents(*slot);
  slot->state.store(Slot::State::kOpen, std::memory_order_release);
  return slot;
}

[[gnu::noinline]] Runtime::Event Stream::CreateEvent(bool timed) const {
  const Runtime::ScopedContext current(*context_.runtime_, context_.native_);
  return current ? context_.runtime_->Create(timed) : nullptr;
}

[[gnu::hot]] void Stream::RecordStart(Slot& slot) {
  if (!slot.followed) return;
  if (!slot.borrows_events()) [[likely]] {
    events_.Reclaim(Passed());
    Runtime::Event& event = events_.Take(slot.number);
    if (!event) event = CreateEvent(/*timed=*/false);
    __builtin_prefetch(event);
    slot.end = event;
    return;
  }
  if (!slot.end) slot.end = CreateEvent(slot.timed);
  if (!slot.has_start) return;
  if (!slot.start) slot.start = CreateEvent(slot.timed);
  const Runtime::ScopedContext current(*context_.runtime_, context_.native_);
  slot.started = MonotonicNow();
  if (slot.command.called == 0) slot.command.called = slot.started;
  const bool recorded =
      current && slot.start && context_.runtime_->Record(slot.start, handle_) == 0;
  if (slot.timed) slot.entered = SinceStart(slot);
  // A stream that may not take our event gets none after the command either.
  if (!recorded) slot.started = 0;
}

[[gnu::hot]] int Stream::RecordEnd(Slot& slot) {
  if (!slot.followed) return 0;
  if (!slot.end || (slot.has_start && slot.started == 0)) return -1;
  if (slot.timed) slot.returned = SinceStart(slot);
  const Runtime& runtime = *context_.runtime_;
  const int error = runtime.Record(slot.end, handle_);
  if (slot.writes_mark) {
    runtime.WriteValue(handle_, context_.marks_on_device_ + index_ * sizeof(uint32_t),
                       static_cast<uint32_t>(slot.number));
  }
  return error;
}

void Stream::Close(Slot& slot, Slot::State state) {
  const bool is_sole_writer = !slot.raced;
  const uint64_t number = slot.number;
  slot.state.store(state, std::memory_order_release);
  if (is_sole_writer) closed_through_.store(number, std::memory_order_release);
}

[[gnu::hot]] void Stream::CloseRecorded(Slot& slot, int error) {
  using enum Slot::State;
  Close(slot, error != 0 ? kWithoutEvent : slot.followed ? kFollowed : kUnfollowed);
  // The command may have failed at once, and must then be among the suspects.
  if (error != 0 && IsDeviceFault(error)) context_.Fail(error);
}

// A capture may have begun since the call, and our events must not become part of a graph.
void Stream::Begin(Launch& launch) {
  const Runtime::ScopedContext current(*context_.runtime_, context_.native_);
  if (!current || context_.runtime_->CaptureOf(handle_) != Runtime::Capture::kOff) return;
  Packer<uint64_t> after;
  launch.slot = Open(launch.commands.front(), after, &launch);
  if (launch.slot) RecordStart(*launch.slot);
}

void Stream::End(const Launch& launch) {
  if (!launch.slot) return Drop(launch);
  const Runtime::ScopedContext current(*context_.runtime_, context_.native_);
  const Runtime::Capture capture = context_.runtime_->CaptureOf(handle_);
  if (capture == Runtime::Capture::kOn) return Drop(launch);
  const bool may_record = current && capture == Runtime::Capture::kOff;
  CloseRecorded(*launch.slot, may_record ? RecordEnd(*launch.slot) : -1);
}

void Stream::Drop(const Launch& launch, int32_t status) {
  if (launch.slot) Close(*launch.slot, Slot::State::kDropped);
  DoneWriter done(queue());
  for (const Command& command : launch.commands) done.Add(command.id, status);
}

}  // namespace clwatch::shim::streams
