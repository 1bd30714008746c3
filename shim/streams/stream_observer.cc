// How the commands of a Stream are seen to end, or to stand still.
#include <algorithm>

#include "shim/streams/stream.h"
#include "trace/schema/device_faults.h"

namespace clwatch::shim::streams {
namespace {

constexpr size_t kMaxReported = 256, kMaxSuspects = 1024;

}  // namespace

void Stream::Report(const Launch& launch, int32_t status) const {
  for (size_t i = 0; i < std::min(launch.commands.size(), kMaxReported); ++i) {
    const Command& command = launch.commands[i];
    Write(rec::Status{queue(), status, false, command.api, command.stack}, command.id);
  }
}

// The fault lies after the last progress mark that the stream has written, and before the next.
void Stream::EndBeforeMark(Packer<uint64_t>& suspects) {
  const uint64_t passed = Passed();
  DoneWriter done(queue());
  size_t count = 0;
  for (uint64_t number = collected_ + 1; number <= opened_ && count < kMaxSuspects; ++number) {
    const Slot* slot = Find(number);
    if (!slot || slot->state == Slot::State::kDropped) continue;
    if (number <= passed) {
      slot->ForEach([&](const Command& each) { done.Add(each.id, rec::kComplete); });
      continue;
    }
    slot->ForEach([&](const Command& each) { suspects.Add(each.id); });
    ++count;
    if (slot->writes_mark) break;
  }
}

void Stream::EndAll(int32_t status) {
  DoneWriter done(queue());
  for (uint64_t number = collected_ + 1; number <= opened_; ++number) {
    const Slot* slot = Find(number);
    if (!slot || slot->state == Slot::State::kDropped) continue;
    slot->ForEach([&](const Command& each) { done.Add(each.id, status); });
  }
}

Observed::Activity Stream::Look(Nanos now, bool may_query) {
  closed_.clear();
  for (uint64_t number = collected_ + 1, last = opened_; number <= last; ++number) {
    Slot* const slot = Find(number);
    if (!slot || !slot->IsClosed()) break;
    closed_.push_back(slot);
  }
  may_query = may_query && (retired_ || closed_.empty() || context_.runtime_->MayQueryOn(handle_));
  int error = 0;
  const size_t ended = CountEnded(may_query, error);
  if (IsDeviceFault(error)) {
    context_.Fail(error);
    return Observed::Activity::kIdle;
  }
  Collect(ended, may_query);

  if (IsEmpty() || context_.failed_) return Observed::Activity::kIdle;
  const Observed::Activity activity = head_clock_.See(collected_, now);
  // If a mark has passed it meanwhile, its event may have answered for a later command.
  if (ended != closed_.size() && Passed() == collected_)
    ReportHeads(ended, now, may_query && error == 0);
  return activity;
}

// Only a progress mark, a query or a wait that succeeds shows an end. Each query takes the driver's
// lock from the program, so this is a binary search where the slots are sure to end in order.
size_t Stream::CountEnded(bool may_query, int& error) {
  const uint64_t collected = collected_;
  size_t ended = std::min<uint64_t>(Passed() - collected, closed_.size());
  with_events_.clear();
  bool in_order = true;
  for (size_t i = ended; may_query && i < closed_.size(); ++i) {
    in_order = in_order && !closed_[i]->raced;
    if (closed_[i]->state == Slot::State::kFollowed) with_events_.push_back(closed_[i]);
  }
  const auto has_ended = [&](const Slot* slot) {
    if (error != 0) return false;
    const int answer = context_.runtime_->Query(slot->end);
    if (answer != Runtime::kNotReached) error = answer;
    return answer == Runtime::kReached;
  };
  if (!with_events_.empty() && has_ended(with_events_.front())) {
    const auto second = with_events_.begin() + 1, end = with_events_.end();
    const auto unended = in_order ? std::partition_point(second, end, has_ended)
                                  : std::find_if_not(second, end, has_ended);
    ended = unended[-1]->number - collected;
  }
  // Nothing more will be learnt of a stream that is gone.
  const uint64_t drained = retired_ ? UINT64_MAX : std::max<uint64_t>(drained_, context_.drained_);
  const auto needs_no_event = [&](const Slot& slot) {
    return slot.state == Slot::State::kDropped ||
           (slot.state == Slot::State::kUnfollowed && slot.command.id <= drained &&
            (!retired_ || with_events_.empty()));
  };
  while (ended < closed_.size() && needs_no_event(*closed_[ended])) ++ended;
  return ended;
}

void Stream::Collect(size_t count, bool may_query) {
  if (count == 0) return;
  with_events_.clear();
  {
    DoneWriter done(queue());
    for (size_t i = 0; i < count; ++i) {
      Finish(*closed_[i], may_query, done);
      if (closed_[i]->borrows_events()) with_events_.push_back(closed_[i]);
    }
  }
  const std::lock_guard lock(context_.mutex_);
  for (const Slot* slot : with_events_) context_.TakeBackEvents(*slot);
  const uint64_t last = collected_ + count;
  for (size_t i = 0; i < count; ++i) {
    closed_[i]->state.store(Slot::State::kUnused, std::memory_order_relaxed);
    const uint64_t number = closed_[i]->number;
    if ((number + 1) % kPageSlots == 0)
      context_.spare_pages_.push_back(PageOf(number).exchange(nullptr));
  }
  collected_ = last;
}

void Stream::Finish(Slot& slot, bool may_query, DoneWriter& done) {
  const Slot::State state = slot.state;
  if (state == Slot::State::kDropped) return;
  if (state == Slot::State::kUnfollowed) return done.EndUnfollowed(slot.command.id);
  auto times = state == Slot::State::kFollowed && may_query && slot.timed
                   ? clock_.Read(*context_.runtime_, slot)
                   : std::nullopt;
  if (!times) return slot.ForEach([&](const Command& each) { done.Add(each.id, rec::kComplete); });

  if (slot.command.work != 0) context_.picker_.Learn(slot.command.work, times->duration);
  // The commands of a group share its time by their size.
  double total = 0;
  slot.ForEach([&](const Command& each) { total += each.bytes + 1.0; });
  slot.ForEach([&](const Command& each) {
    const auto share = static_cast<Nanos>(times->duration * ((each.bytes + 1.0) / total));
    done.AddTimed(each.id, times->start, share, [&] { return each.called; });
    times->start += share;
  });
}

// kRunning only if it is known to have begun, and kQueued if nothing is known: it may have ended.
int32_t Stream::StatusOfHead(const Slot& slot, bool is_first) {
  const bool collective = slot.command.kind == rec::CommandKind::kCollective;
  const Slot* next = Find(slot.number + 1);
  const bool in_any_order = slot.raced || (next && next->raced);
  if (!slot.command.does_work() || (in_any_order && !collective)) return rec::kSubmitted;
  if (!slot.has_start) return is_first ? rec::kRunning : rec::kSubmitted;
  const int answer = context_.runtime_->Query(slot.start);
  if (answer == Runtime::kReached) return rec::kRunning;
  return answer == Runtime::kNotReached ? rec::kSubmitted : rec::kQueued;
}

// A group puts several launches on the stream at once, so more than one may have been reached.
void Stream::ReportHeads(size_t first, Nanos now, bool may_query) {
  const bool repeat = head_clock_.RepeatIsDue(now);
  size_t head = first;
  while (may_query && head < closed_.size() && !closed_[head]->followed) ++head;
  for (size_t i = head; i < closed_.size(); ++i) {
    Slot& slot = *closed_[i];
    const Slot::State state = slot.state;
    const bool collective = slot.command.kind == rec::CommandKind::kCollective;
    if (state == Slot::State::kDropped || (i != head && !collective)) break;
    const int32_t status = may_query && state == Slot::State::kFollowed
                               ? StatusOfHead(slot, i == first)
                               : rec::kQueued;
    if (std::exchange(slot.reported, static_cast<int8_t>(status)) != status || repeat) {
      size_t written = 0;
      slot.ForEach([&](const Command& each) {
        if (++written > kMaxReported) return;
        Write(rec::Status{queue(), status, false, each.api, each.stack, ToHandle(each.function),
                          each.resident},
              each.id);
      });
    }
    if (status != rec::kRunning || !collective) break;
  }
}

// The pool is the sole writer's, so the observer draws a slot as a program's thread would.
void Stream::GiveUpSpareEvents(std::vector<Runtime::Event>& events) {
  if (const Runtime::Event event = clock_.GiveUpEvent()) events.push_back(event);
  Slot* const slot = DrawSlot();
  if (!slot) return;
  if (!slot->raced) {
    events_.Reclaim(collected_);
    events_.GiveUpSpares(events);
  }
  slot->start = slot->end = nullptr;
  Close(*slot, Slot::State::kDropped);
}

}  // namespace clwatch::shim::streams
