#include "shim/opencl/follower.h"

#include <algorithm>
#include <utility>

#include "shim/thread_state.h"
#include "trace/doorbell.h"

namespace clwatch::shim::opencl {
namespace {

// On an in-order queue the ones behind tell nothing, except when two threads enqueued at once.
constexpr size_t kReportedInOrder = 4;
constexpr size_t kRepeated = 64;
constexpr size_t kMostSpent = 4096;
constexpr size_t kMaxDoneBytes = 1536;
// How long a program's thread waits for the observer to finish with its queue.
constexpr Nanos kSweepPatience = 20 * kMillisecond;

// Drivers without timers answer zero, or like rusticl 22.3 with a small constant.
bool IsClockReading(cl_ulong stamp) { return stamp > 1000; }

}  // namespace

// The sole right to ask about and release a follower's events. What it collects is written as
// rec::Done.
class Follower::Sweep {
 public:
  Sweep(Follower& follower, Nanos patience) : f_(follower) {
    std::atomic<uint32_t> silent = 0;
    constexpr Nanos kPause = 50 * kMicrosecond;
    for (; f_.sweeping_.exchange(true, std::memory_order_acquire); patience -= 2 * kPause) {
      if (patience <= 0) return;
      AwaitRing(silent, 0, kPause);
    }
    held_ = true;
    if (may_release_) f_.spent_.Release(f_.driver_);
    through_ = f_.through_;
    {
      const std::lock_guard lock(f_.incoming_mutex_);
      f_.taken_.swap(f_.incoming_);
    }
    f_.pending_.insert(f_.pending_.end(), f_.taken_.begin(), f_.taken_.end());
    f_.last_taken_ += f_.taken_.size();
    f_.taken_.clear();
  }

  ~Sweep() {
    if (!held_) return;
    WriteDone();
    DropCollected();
    if (!spent_.empty()) f_.spent_.Add(spent_);
    f_.sweeping_.store(false, std::memory_order_release);
  }

  explicit operator bool() const { return held_; }

  // A driver that no longer knows its event has lost the command.
  cl_int StatusOf(const Followed& command) const {
    cl_int status = CL_QUEUED;
    const cl_int error = f_.driver_.Call<Api::clGetEventInfo>(
        command.event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    return error != CL_SUCCESS ? error : status;
  }

  // Collects the command if it has ended. Returns its status.
  cl_int Check(Followed& command) {
    if (!command.event) return CL_COMPLETE;
    const cl_int status = StatusOf(command);
    if (status <= CL_COMPLETE) Collect(command, status);
    return status;
  }

  // A wait has covered the first `count`. On an in-order queue the last of them speaks for all,
  // or the one behind it: after a blocking read, rusticl updates only the read's own status at
  // once.
  void CheckCovered(size_t count) {
    if (count == 0) return;
    const auto complete = [&](size_t index) {
      return index < f_.pending_.size() && f_.pending_[index].event &&
             StatusOf(f_.pending_[index]) == CL_COMPLETE;
    };
    const bool vouched = !f_.out_of_order() && (complete(count - 1) || complete(count));
    auto command = f_.pending_.begin();
    for (; count > 0; --count, ++command) {
      if (vouched && command->event) {
        Collect(*command, CL_COMPLETE);
      } else if (!CheckWaitedFor(*command)) {
        return;
      }
    }
  }

  bool CheckWaitedFor(Followed& command) {
    const cl_int status = Check(command);
    if (status > CL_COMPLETE) Report(command, status, /*after_wait=*/true);
    return status <= CL_COMPLETE;
  }

  // Collects from the front up to the first that is unfinished.
  void CheckFront() {
    DropCollected();
    for (Followed& command : f_.pending_) {
      if (Check(command) > CL_COMPLETE) return;
    }
  }

  void Report(Followed& command, cl_int status, bool after_wait) {
    WriteDone();
    command.reported = static_cast<int8_t>(status);
    Write(rec::Status{ToHandle(f_.queue_), status, after_wait, command.api, command.stack,
                      ToHandle(command.kernel)},
          command.id);
  }

  void EndUnfollowed(uint64_t id) {
    through_ = std::max(through_, std::min(id, f_.last_skipped_.load(std::memory_order_relaxed)));
  }

  void DropCollected() {
    std::deque<Followed>& pending = f_.pending_;
    while (!pending.empty() && !pending.front().event) pending.pop_front();
    f_.removed_.store(pending.empty() ? f_.last_taken_ : pending.front().position - 1,
                      std::memory_order_relaxed);
  }

 private:
  cl_ulong Stamp(const Followed& command, cl_uint which) const {
    return f_.driver_.Ask<Api::clGetEventProfilingInfo, cl_ulong>(command.event, which);
  }

  void Time(const Followed& command, rec::Completion& completion) {
    const cl_ulong start = Stamp(command, CL_PROFILING_COMMAND_START);
    const cl_ulong end = IsClockReading(start) ? Stamp(command, CL_PROFILING_COMMAND_END) : 0;
    if (end < start || !IsClockReading(start)) {
      completion.status = std::min(StatusOf(command), CL_COMPLETE);
      return;
    }
    if (last_end_ == 0) last_end_ = Stamp(command, CL_PROFILING_COMMAND_QUEUED);
    completion.gap = last_end_ != 0 ? static_cast<Nanos>(start - last_end_) : 0;
    completion.duration_plus_one = end - start + 1;
    last_end_ = end;
    if (command.work != 0) f_.sampler_.Learn(command.work, static_cast<Nanos>(end - start));
  }

  void Collect(Followed& command, cl_int status) {
    if (completions_.empty()) first_id_ = last_id_ = command.id;
    rec::Completion completion{static_cast<int64_t>(command.id - last_id_), status};
    last_id_ = command.id;
    if (status == CL_COMPLETE && f_.timed_.load(std::memory_order_relaxed)) {
      Time(command, completion);
    }
    completions_.Add(completion);
    if (!f_.out_of_order()) EndUnfollowed(command.id - 1);
    const cl_event event = std::exchange(command.event, nullptr);
    if (may_release_) {
      f_.driver_.Call<Api::clReleaseEvent>(event);
    } else {
      spent_.push_back(event);
    }
    if (completions_.bytes().size() > kMaxDoneBytes) WriteDone();
  }

  void WriteDone() {
    if (completions_.empty() && through_ == f_.through_) return;
    Write(rec::Done{ToHandle(f_.queue_), completions_, through_ != f_.through_ ? through_ : 0},
          first_id_);
    f_.through_ = through_;
    completions_.Clear();
    last_end_ = 0;
  }

  Follower& f_;
  bool held_ = false;
  const bool may_release_ = IsOnlyEnqueuingThread();
  std::vector<cl_event> spent_;
  Packer<rec::Completion> completions_;
  uint64_t first_id_ = 0, last_id_ = 0, through_ = 0;
  cl_ulong last_end_ = 0;
};

void Follower::Configure(bool out_of_order, bool timed) {
  out_of_order_ = out_of_order;
  timed_ = timed;
}

void Follower::Follow(const Followed& command) {
  // A thread that is always inside an enqueue would leave the tidier no turn.
  if (spent_.size() > kMostSpent) spent_.Release(driver_);
  const std::lock_guard lock(incoming_mutex_);
  const uint64_t position = added_.load(std::memory_order_relaxed) + 1;
  incoming_.emplace_back(command).position = position;
  added_.store(position, std::memory_order_relaxed);
}

void Follower::CollectUpTo(Mark mark) {
  Sweep sweep(*this, kSweepPatience);
  if (!sweep) return;
  const auto uncovered = std::ranges::upper_bound(pending_, mark.followed, {}, &Followed::position);
  sweep.CheckCovered(uncovered - pending_.begin());
  sweep.DropCollected();
  if (removed_ >= mark.followed) sweep.EndUnfollowed(mark.last_skipped);
  sweep.CheckFront();
}

void Follower::CollectEvents(std::span<const cl_event> events) {
  Sweep sweep(*this, kSweepPatience);
  if (!sweep) return;
  for (const cl_event event : events) {
    const auto found = std::ranges::find(pending_, event, &Followed::event);
    if (found == pending_.end()) continue;
    if (out_of_order()) {
      sweep.CheckWaitedFor(*found);
    } else {
      sweep.CheckCovered(found - pending_.begin() + 1);
    }
    if (found->event) return;  // One early return is enough to report.
    sweep.DropCollected();
  }
}

void Follower::CollectEnded() {
  if (added_ == removed_ && !Untidy()) return;
  Sweep sweep(*this, kSweepPatience);
  if (sweep) sweep.CheckFront();
}

bool Follower::Holds(cl_event event) {
  const Sweep sweep(*this, kSweepPatience);
  return spent_.Holds(event) ||
         (sweep && std::ranges::find(pending_, event, &Followed::event) != pending_.end());
}

Observed::Sight Follower::Look(Nanos now) {
  const auto advanced = [&] {
    if (removed_at_last_look_ == removed_ && head_since_ != 0) return false;
    removed_at_last_look_ = removed_;
    head_since_ = now;
    head_stale_ = false;
    return true;
  };
  if (added_ == removed_) {
    head_since_ = 0;
    return Sight::kIdle;
  }
  // A program that keeps collecting is evidently making progress: stay out of its way.
  const bool collected_lately = removed_at_last_look_ != removed_;
  if (advanced() && collected_lately && !out_of_order()) return Sight::kBusy;

  Sweep sweep(*this, 0);
  if (!sweep) return Sight::kBlocked;
  const bool repeat = now - repeated_at_ >= kSecond;
  if (repeat) repeated_at_ = now;
  size_t unfinished = 0;
  for (Followed& command : pending_) {
    const cl_int status = sweep.Check(command);
    if (status <= CL_COMPLETE) continue;
    if (status != command.reported || (repeat && unfinished < kRepeated)) {
      sweep.Report(command, status, /*after_wait=*/false);
    }
    if (++unfinished == kReportedInOrder && !out_of_order()) break;
  }
  if (out_of_order()) std::erase_if(pending_, [](const Followed& c) { return !c.event; });
  sweep.DropCollected();

  if (advanced() || head_stale_ || now - head_since_ < kStaleAfter) return Sight::kBusy;
  head_stale_ = true;
  return Sight::kStale;
}

}  // namespace clwatch::shim::opencl
