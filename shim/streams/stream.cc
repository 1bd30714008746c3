#include "shim/streams/stream.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/doorbell.h"
#include "shim/thread_state.h"
#include "trace/schema/collective.h"

namespace clwatch::shim::collective {
namespace {

constexpr size_t kMaxUnfinished = 16384;
constexpr size_t kMaxReported = 256;
constexpr size_t kMaxDoneBytes = 1536;
constexpr Nanos kClosePatience = 250 * kMillisecond;

void Report(const Launch& launch, int32_t status) {
  for (size_t i = 0; i < std::min(launch.commands.size(), kMaxReported); ++i) {
    const Launch::Command& command = launch.commands[i];
    Write(rec::Status{launch.queue, status, false, command.api, command.stack}, command.id);
  }
}

}  // namespace

// Gathers completions into few records.
class Follower::DoneWriter {
 public:
  ~DoneWriter() { Flush(); }

  void Add(Handle queue, const Launch::Command& command, int32_t status, Nanos start = 0,
           std::optional<Nanos> duration = {}) {
    if (queue != queue_ || completions_.bytes().size() > kMaxDoneBytes) Flush();
    if (completions_.empty()) first_id_ = last_id_ = command.id;
    queue_ = queue;
    rec::Completion completion{static_cast<int64_t>(command.id - last_id_), status};
    last_id_ = command.id;
    if (duration) {
      completion.gap = start - (last_end_ != 0 ? last_end_ : command.called);
      completion.duration_plus_one = *duration + 1;
      last_end_ = start + *duration;
    }
    completions_.Add(completion);
  }

  void Flush() {
    if (!completions_.empty()) Write(rec::Done{queue_, completions_}, first_id_);
    completions_.Clear();
    last_end_ = 0;
  }

 private:
  Packer<rec::Completion> completions_;
  Handle queue_ = 0;
  uint64_t first_id_ = 0, last_id_ = 0;
  Nanos last_end_ = 0;
};

void Follower::Configure(const Runtime* runtime, int device, bool timed) {
  runtime_ = runtime;
  device_ = device;
  timed_ = timed;
  blind_ = runtime == nullptr;
}

Follower::Answer Follower::CanFollow(Runtime::Stream stream) {
  if (!runtime_) return Answer::kNo;
  const Runtime::Capture capture = runtime_->CaptureOf(stream);
  if (capture == Runtime::Capture::kOn) return Answer::kCaptured;
  if (capture == Runtime::Capture::kUnknown || unfinished_ >= kMaxUnfinished) return Answer::kNo;
  const std::optional<Runtime::Place> place = runtime_->PlaceOf(stream, device_);
  if (place && !placed_) {
    place_ = *place;
    life_ = runtime_->LifeOf(*place);
    placed_ = true;
  }
  const bool here = place && *place == place_;
  blind_ = !here;
  return here ? Answer::kYes : Answer::kNo;
}

Runtime::Event Follower::TakeEvent() {
  std::unique_lock lock(mutex_);
  if (spare_.empty()) {
    lock.unlock();
    return runtime_->Create(timed_);
  }
  const Runtime::Event event = spare_.back();
  spare_.pop_back();
  return event;
}

void Follower::Recycle(Runtime::Event event) {
  const std::lock_guard lock(mutex_);
  if (event) spare_.push_back(event);
}

// A capture may have begun since CanFollow, and our event must not become part of a graph.
bool Follower::RecordOn(Runtime::Stream stream, Runtime::Event event) const {
  return runtime_->CaptureOf(stream) == Runtime::Capture::kOff && runtime_->Record(event, stream);
}

void Follower::Begin(Launch& launch) {
  const Runtime::Visit visit(*runtime_, place_);
  if (!visit) return;
  launch.start = TakeEvent();
  launch.end = TakeEvent();
  launch.started = MonotonicNow();
  if (!launch.start || !launch.end || !RecordOn(launch.stream, launch.start)) {
    Recycle(std::exchange(launch.start, nullptr));
  }
}

void Follower::End(Launch launch, int result) {
  if (result != nccl::kSuccess && result != nccl::kInProgress) return Drop(launch, -result);
  if (!launch.start) return Drop(launch, rec::kComplete);
  if (result == nccl::kSuccess) return RecordEnd(std::move(launch));
  Report(launch, rec::kQueued);
  const std::lock_guard lock(seal_mutex_);
  unsealed_.push_back(std::move(launch));
  has_unsealed_ = true;
}

void Follower::Seal() {
  if (!has_unsealed_) return;
  const std::lock_guard lock(seal_mutex_);
  for (Launch& launch : unsealed_) RecordEnd(std::move(launch));
  unsealed_.clear();
  has_unsealed_ = false;
}

void Follower::RecordEnd(Launch launch) {
  const Runtime::Visit visit(*runtime_, place_);
  if (!visit || !RecordOn(launch.stream, launch.end)) return Drop(launch, rec::kComplete);
  const std::lock_guard lock(mutex_);
  incoming_.push_back(std::move(launch));
  ++unfinished_;
}

// Work that we cannot follow after all must not look stuck for ever.
void Follower::Drop(const Launch& launch, int32_t status) {
  Recycle(launch.start);
  Recycle(launch.end);
  DoneWriter done;
  for (const Launch::Command& command : launch.commands) done.Add(launch.queue, command, status);
}

void Follower::Close(bool wait) {
  if (has_unsealed_) {
    const std::lock_guard lock(seal_mutex_);
    for (const Launch& launch : std::exchange(unsealed_, {})) Drop(launch, rec::kComplete);
    has_unsealed_ = false;
  }
  closed_ = true;
  if (wait && placed_) AwaitRing(released_, 0, kClosePatience);
}

Observed::Sight Follower::Look(Nanos now) {
  using enum Observed::Sight;
  const bool closed = closed_;
  {
    const std::lock_guard lock(mutex_);
    for (Launch& launch : incoming_) pending_.push_back(std::move(launch));
    incoming_.clear();
  }
  if (placed_ && (closed || !pending_.empty())) {
    runtime_->AdoptThread(place_);
    if (runtime_->LifeOf(place_) != life_) {
      Release(/*events_exist=*/false);
    } else if (const Runtime::Visit visit(*runtime_, place_); visit) {
      Collect(now);
      if (closed) Release(/*events_exist=*/true);
    }
  }
  if (closed && !released()) Release(/*events_exist=*/false);

  // Without events any call may be waiting for the other ranks, so the clock must keep ticking.
  if (pending_.empty()) return !released() && (blind_ || has_unsealed_) ? kBusy : kIdle;
  if (head_stale_ || now - head_since_ < Observed::kStaleAfter) return kBusy;
  head_stale_ = true;
  return kStale;
}

void Follower::Collect(Nanos now) {
  DoneWriter done;
  for (; !pending_.empty(); pending_.pop_front()) {
    Launch& launch = pending_.front();
    if (!runtime_->MayQueryOn(launch.stream)) {
      // It may end unseen during the capture, so it must not go on counting as running.
      if (std::exchange(launch.reported, rec::kQueued) != rec::kQueued)
        Report(launch, rec::kQueued);
      return;
    }
    const int answer = runtime_->Query(launch.end);
    if (answer != Runtime::kNotReached) {
      Finish(launch, -answer, done);
      continue;
    }
    const bool reached = runtime_->Query(launch.start) == Runtime::kReached;
    const int32_t status = reached ? rec::kRunning : rec::kSubmitted;
    if (launch.reported == 0) {
      head_since_ = now;
      head_stale_ = false;
    }
    if (std::exchange(launch.reported, status) != status || now - repeated_at_ >= kSecond) {
      repeated_at_ = now;
      done.Flush();
      Report(launch, status);
    }
    return;
  }
}

void Follower::Finish(const Launch& launch, int32_t status, DoneWriter& done) {
  const bool timed = timed_ && status == rec::kComplete;
  const auto duration = timed ? runtime_->Between(launch.start, launch.end) : std::nullopt;
  Nanos start = launch.started;
  if (duration) {
    // Events tell only the time between them. Each launch ties their clock closer to ours, for it
    // cannot have started before it was made, nor end after now.
    const auto gap = last_end_ ? runtime_->Between(last_end_, launch.start) : std::nullopt;
    if (gap) start = std::max(start, std::min(last_end_time_ + *gap, MonotonicNow() - *duration));
    last_end_time_ = start + *duration;
  }
  Recycle(launch.start);
  Recycle(duration ? std::exchange(last_end_, launch.end) : launch.end);
  --unfinished_;

  // The commands of a group run as one, and share its time by their size.
  double total = 0;
  for (const Launch::Command& command : launch.commands) total += command.bytes + 1.0;
  for (const Launch::Command& command : launch.commands) {
    std::optional<Nanos> share;
    if (duration) share = static_cast<Nanos>(*duration * ((command.bytes + 1.0) / total));
    done.Add(launch.queue, command, status, start, share);
    start += share.value_or(0);
  }
}

void Follower::Release(bool events_exist) {
  for (const Launch& launch : pending_) Drop(launch, rec::kComplete);
  pending_.clear();
  Recycle(std::exchange(last_end_, nullptr));
  std::vector<Runtime::Event> events;
  {
    const std::lock_guard lock(mutex_);
    events.swap(spare_);
  }
  if (events_exist) {
    for (const Runtime::Event event : events) runtime_->Destroy(event);
  }
  Ring(released_);
}

}  // namespace clwatch::shim::collective
