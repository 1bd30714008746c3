// What waits show: which commands are over, and how long they took where no device timed them.
#include <algorithm>

#include "analysis/tracker.h"

namespace clwatch {
namespace {

using Measure = Command::Measure;

// Transfers of this much in all take little time beside a kernel that is worth timing.
constexpr uint64_t kNegligibleBytes = 256 << 10;
// The observer looks about every 50 ms, so it can time only what takes far longer.
constexpr Nanos kShortestObserved = 300 * kMillisecond;
constexpr size_t kMaxPolls = 16;

bool MayIncludeCompiling(const Command& command) {
  return command.queue->device->compiles_at_launch && command.shape->variant &&
         command.shape->completed == 0;
}

}  // namespace

void Tracker::CoverOne(Command& command) {
  if (command.covered) return;
  command.covered = true;
  newly_covered_.push_back(&command);
  Command*& first = command.queue->first_in_flight;
  while (first != nullptr && first->covered) first = first->next;
}

void Tracker::CoverThrough(Command& command) {
  if (command.covered) return;
  if (command.WaitsForAllEarlier()) {
    for (Command* earlier = command.queue->first_in_flight;
         earlier != nullptr && earlier != &command; earlier = earlier->next) {
      if (command.Follows(*earlier)) CoverOne(*earlier);
    }
  }
  CoverOne(command);
}

// The list grows while it is walked.
void Tracker::CoverDependencies() {
  for (size_t i = 0; i < newly_covered_.size(); ++i) {
    for (const Dependency& event : newly_covered_[i]->waits) {
      if (Command* command = process_.commands.Find(event.command)) CoverThrough(*command);
    }
  }
}

void Tracker::OnWaitSucceeded(const Call& call) {
  if (call.role == Role::kFinish && call.subject) {
    for (Command* command = static_cast<Queue&>(*call.subject).first_in_flight;
         command != nullptr && command->position < call.position; command = command->next) {
      if (command->returned != 0 && command->returned < call.position) CoverOne(*command);
    }
  }
  if (Command* own = process_.commands.Find(call.command)) CoverThrough(*own);
  for (const Dependency& event : call.awaited) {
    if (Command* command = process_.commands.Find(event.command)) CoverThrough(*command);
  }
  CoverDependencies();
  MeasureWaitedFor(call);
  for (Command* command : newly_covered_) command->queue->last_progress = process_.now;
  newly_covered_.clear();
}

// Host times are fair only for work that had its queue to itself and was waited for at once. All
// else gets an upper bound.
void Tracker::MeasureWaitedFor(const Call& call) {
  const auto is_kernel = [](const Command* command) {
    return command->shape->kind == rec::CommandKind::kKernel;
  };
  const bool any_kernel = std::ranges::any_of(newly_covered_, is_kernel);
  Command* first = nullptr;
  Nanos count = 0;
  uint64_t other_bytes = 0;
  bool alike = true;
  for (Command* command : newly_covered_) {
    command->measure = Measure::kAtMost;
    command->duration = std::min(process_.now - command->enqueued, kMaxSpan);
    if (!command->does_work()) continue;
    if (any_kernel && !is_kernel(command)) {
      other_bytes += command->shape->bytes;
      continue;
    }
    if (first == nullptr) first = command;
    alike = alike && command->shape == first->shape && command->waits.empty();
    ++count;
  }
  if (first == nullptr || !alike || other_bytes > kNegligibleBytes) return;
  if (first->queue->last_progress > first->enqueued || MayIncludeCompiling(*first)) return;

  const Nanos total = std::min(process_.AwakeSince(first->enqueued), kMaxSpan);
  const Nanos waited = process_.now - call.begin;
  if (count == 1 && waited >= total / 2) {
    first->measure = Measure::kHost;
    first->start = first->enqueued;
    first->duration = total;
  } else if (waited >= total / 2 && first->shape->timing.count == 0 &&
             first->shape->completed > 0) {
    // A burst of equal launches, which the device has not timed before, gives their mean.
    first->shape->timing.Add(total / count);
  }
}

void Tracker::MeasureObserved(Command& command) {
  const Queue& queue = *command.queue;
  Nanos start = std::max(command.enqueued, queue.last_progress);
  if (command.status == rec::kRunning) {
    start = command.status_since;
  } else if (command.status != rec::kSubmitted || queue.first != &command ||
             !command.waits.empty() || queue.device->shows_running ||
             MayIncludeCompiling(command)) {
    return;
  }
  const Nanos duration = std::min(process_.AwakeSince(start), kMaxSpan);
  if (duration < kShortestObserved || command.placeholder) return;
  command.measure = Measure::kHost;
  command.start = start;
  command.duration = duration;
}

void Tracker::NotePoll(const Call& call, int64_t status) {
  if (call.awaited.empty()) return;
  if (status == rec::kComplete) OnWaitSucceeded(call);
  if (status <= rec::kComplete) return;

  const Dependency& event = call.awaited.front();
  auto& polls = process_.polls;
  auto poll = std::ranges::find(polls, event, &Poll::event);
  if (poll == polls.end()) {
    if (polls.size() == kMaxPolls) polls.erase(std::ranges::min_element(polls, {}, &Poll::last));
    poll = polls.insert(polls.end(), {.event = event, .last = process_.now});
  }
  poll->thread = call.thread;
  poll->stack = call.stack;
  ++poll->count;
  poll->interval = process_.now - poll->last;
  poll->last = process_.now;
}

}  // namespace clwatch
