#include "shim/streams/stream.h"

#include <algorithm>

namespace clwatch::shim::streams {

Stream::Stream(const Runtime* runtime, Runtime::Place place, Runtime::Stream handle, bool timed)
    : runtime_(runtime),
      place_(place),
      handle_(handle),
      life_(runtime ? runtime->LifeOf(place) : 0),
      timed_(timed) {}

Runtime::Event Stream::TakeEvent() {
  std::unique_lock lock(mutex_);
  if (spare_.empty()) {
    lock.unlock();
    return runtime_->Create(timed_);
  }
  const Runtime::Event event = spare_.back();
  spare_.pop_back();
  return event;
}

void Stream::Recycle(Runtime::Event event) {
  const std::lock_guard lock(mutex_);
  if (event) spare_.push_back(event);
}

// A capture may have begun since the call, and our event must not become part of a graph.
bool Stream::Record(Runtime::Event event) const {
  return runtime_->CaptureOf(handle_) == Runtime::Capture::kOff && runtime_->Record(event, handle_);
}

void Stream::Begin(Launch& launch) {
  const Runtime::Visit visit(*runtime_, place_);
  if (!visit) return;
  launch.start = TakeEvent();
  launch.end = TakeEvent();
  launch.started = MonotonicNow();
  if (!launch.start || !launch.end || !Record(launch.start)) {
    Recycle(std::exchange(launch.start, nullptr));
  }
}

void Stream::End(Launch launch) {
  const Runtime::Visit visit(*runtime_, place_);
  if (!launch.start || !visit || !Record(launch.end)) return Drop(launch);
  const std::lock_guard lock(mutex_);
  incoming_.push_back(std::move(launch));
  ++unfinished_;
}

void Stream::Drop(const Launch& launch, int32_t status) {
  DoneWriter done(queue());
  EndUntimed(launch, status, done);
}

void Stream::EndUntimed(const Launch& launch, int32_t status, DoneWriter& done) {
  Recycle(launch.start);
  Recycle(launch.end);
  for (const Command& command : launch.commands) done.Add(command.id, status);
}

void Stream::Report(const Launch& launch, int32_t status) const {
  constexpr size_t kMaxReported = 256;
  for (size_t i = 0; i < std::min(launch.commands.size(), kMaxReported); ++i) {
    const Command& command = launch.commands[i];
    Write(rec::Status{queue(), status, false, command.api, command.stack}, command.id);
  }
}

Observed::Sight Stream::Look(Nanos now, bool let_go) {
  {
    const std::lock_guard lock(mutex_);
    for (Launch& launch : incoming_) pending_.push_back(std::move(launch));
    incoming_.clear();
  }
  if (runtime_ && (let_go || !pending_.empty())) {
    runtime_->AdoptThread(place_);
    if (!Lives()) {
      for (const Launch& launch : std::exchange(pending_, {})) Drop(launch);
    } else if (const Runtime::Visit visit(*runtime_, place_); visit) {
      Collect(now);
      if (let_go) DestroySpareEvents();
    }
  }
  if (pending_.empty()) return Observed::Sight::kIdle;
  return clock_.See(pending_.front().commands.front().id, now);
}

void Stream::Collect(Nanos now) {
  DoneWriter done(queue());
  const bool may_ask = runtime_->MayQueryOn(handle_);
  for (; may_ask && !pending_.empty(); pending_.pop_front()) {
    const int answer = runtime_->Query(pending_.front().end);
    if (answer == Runtime::kNotReached) break;
    Finish(pending_.front(), -answer, done);
  }
  done.Flush();

  // A group puts several launches on the stream at once, so more than one may have been reached.
  const bool repeat = may_ask && clock_.RepeatIsDue(now);
  for (Launch& launch : pending_) {
    // What may end unseen during a capture must not go on counting as running.
    int32_t status = rec::kQueued;
    if (may_ask) {
      status = runtime_->Query(launch.start) == Runtime::kReached ? rec::kRunning : rec::kSubmitted;
    }
    if (std::exchange(launch.reported, status) != status || repeat) Report(launch, status);
    if (status != rec::kRunning) break;
  }
}

void Stream::Finish(const Launch& launch, int32_t status, DoneWriter& done) {
  const bool timed = timed_ && status == rec::kComplete;
  const auto duration = timed ? runtime_->Between(launch.start, launch.end) : std::nullopt;
  --unfinished_;
  if (!duration) return EndUntimed(launch, status, done);

  // Events tell only the time between them. Each launch ties their clock closer to ours, for it
  // cannot have started before it was made, nor end after now.
  Nanos start = launch.started;
  const auto gap = last_end_ ? runtime_->Between(last_end_, launch.start) : std::nullopt;
  if (gap) start = std::max(start, std::min(last_end_time_ + *gap, MonotonicNow() - *duration));
  last_end_time_ = start + *duration;
  Recycle(launch.start);
  Recycle(std::exchange(last_end_, launch.end));

  // The commands of a group share its time by their size.
  double total = 0;
  for (const Command& command : launch.commands) total += command.bytes + 1.0;
  for (const Command& command : launch.commands) {
    const auto share = static_cast<Nanos>(*duration * ((command.bytes + 1.0) / total));
    done.AddTimed(command.id, start, share, [&] { return command.called; });
    start += share;
  }
}

void Stream::DestroySpareEvents() {
  Recycle(std::exchange(last_end_, nullptr));
  std::unique_lock lock(mutex_);
  const std::vector<Runtime::Event> events = std::exchange(spare_, {});
  lock.unlock();
  for (const Runtime::Event event : events) runtime_->Destroy(event);
}

}  // namespace clwatch::shim::streams
