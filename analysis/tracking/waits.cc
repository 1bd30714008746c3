#include "analysis/tracking/waits.h"

#include <algorithm>
#include <unordered_map>

namespace clwatch {
namespace {

using Measure = Command::Measure;

// Transfers of this much in all take little time beside a kernel that is worth timing.
constexpr uint64_t kNegligibleBytes = 256 << 10;
// The observer can time only what takes far longer than this.
constexpr Nanos kLookInterval = 50 * kMillisecond;
constexpr Nanos kShortestObserved = 300 * kMillisecond;
constexpr size_t kMaxPolls = 16;
constexpr Nanos kAbandonedPoll = kSecond;

bool MayIncludeCompiling(const Command& command) {
  return command.queue->device->compiles_at_launch && command.shape->variant &&
         command.shape->completed == 0;
}

// Null unless the event is of an unfinished command on such a queue.
const Queue* InOrderQueueOf(const Process& process, const Dependency& event) {
  const Command* command = process.commands.Find(event.command);
  return command != nullptr && !command->queue->out_of_order ? command->queue : nullptr;
}

bool IsOver(const Process& process, const Poll& poll) {
  const bool pending = poll.event.user ? !poll.event.user->set
                                       : process.commands.Find(poll.event.command) != nullptr;
  return !pending || process.now - poll.last >= kAbandonedPoll;
}

}  // namespace

void WaitTracker::CoverOne(Command& command) {
  if (command.covered) return;
  command.covered = true;
  newly_covered_.push_back(&command);
  Command*& first = command.queue->first_in_flight;
  while (first != nullptr && first->covered) first = first->next;
}

void WaitTracker::CoverThrough(Command& command) {
  if (command.covered) return;
  if (command.WaitsForAllEarlier()) {
    for (Command* earlier = command.queue->first_in_flight;
         earlier != nullptr && earlier != &command; earlier = earlier->next) {
      if (command.Follows(*earlier)) CoverOne(*earlier);
    }
  }
  CoverOne(command);
}

// The read has waited for the last command that used its buffer, and so for those before that.
void WaitTracker::CoverUsers(Command& read) {
  const auto storage = [](const Use& use) {
    return use.memory->parent ? use.memory->parent.get() : use.memory;
  };
  for (Command* earlier = read.previous; earlier != nullptr && !read.uses.empty();
       earlier = earlier->previous) {
    const auto& uses = earlier->uses;
    if (std::ranges::find(uses, storage(read.uses.front()), storage) == uses.end()) continue;
    CoverThrough(*earlier);
    break;
  }
  // A read beside unfinished work is no progress of the queue.
  if (read.queue->first_in_flight == &read) return CoverOne(read);
  read.covered = true;
}

// The list grows while it is walked.
void WaitTracker::CoverDependencies() {
  for (size_t i = 0; i < newly_covered_.size(); ++i) {
    for (const Dependency& event : newly_covered_[i]->waits) {
      if (Command* command = process_.commands.Find(event.command)) CoverThrough(*command);
    }
  }
}

void WaitTracker::OnWaitSucceeded(const Call& call) {
  const auto cover = [&](const Queue& queue) {
    for (Command* command = queue.first_in_flight;
         command != nullptr && command->position < call.position; command = command->next) {
      if (command->returned != 0 && command->returned < call.position) CoverOne(*command);
    }
  };
  if (call.role == Role::kFinish && call.On<Queue>()) cover(*call.On<Queue>());
  if (call.role == Role::kFinish && call.On<Context>()) {
    for (const auto& queue : process_.queues) {
      if (queue->context == call.object) cover(*queue);
    }
  }
  if (Command* own = process_.commands.Find(call.command)) {
    own->queue->driver().reads == DriverTraits::Reads::kAwaitBuffer ? CoverUsers(*own)
                                                                    : CoverThrough(*own);
  }
  for (const Dependency& event : call.awaited) {
    if (Command* command = process_.commands.Find(event.command)) CoverThrough(*command);
  }
  CoverDependencies();
  MeasureWaitedFor(call);
  MeasureBatch(newly_covered_);
  for (Command* command : newly_covered_) command->queue->last_progress = process_.now;
  newly_covered_.clear();
}

void WaitTracker::OnCompleted(Command& command) {
  CoverThrough(command);
  newly_covered_.clear();
}

// Host times are fair only for work that had its queue to itself and was waited for at once. All
// else gets an upper bound.
void WaitTracker::MeasureWaitedFor(const Call& call) {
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

void WaitTracker::MeasureBatch(const std::vector<Command*>& batch) {
  if (batch.empty() || !batch.front()->queue->driver().batches()) return;
  Queue& queue = *batch.front()->queue;
  if (batch.front()->position <= queue.timed_through) return;
  std::unordered_map<Shape*, Nanos> counts;
  for (const Command* command : batch) {
    if (command->queue == &queue) queue.timed_through = command->position;

    ++counts[command->shape.get()];
  }
  // The batch before it may have ended a whole look before that was seen.
  const Nanos start = std::max(batch.front()->enqueued, queue.last_progress - kLookInterval);
  const Nanos total = std::min(process_.AwakeSince(start), kMaxSpan);
  for (const auto& [shape, count] : counts) {
    shape->batch_share.Add(total / static_cast<Nanos>(batch.size()));
    shape->batch_time.Add(total / count);
  }
}

void WaitTracker::MeasureObserved(Command& command) {
  const Queue& queue = *command.queue;
  if (queue.driver().batches()) {
    if (command.position <= queue.timed_through) return;
    std::vector<Command*> batch{&command};
    while (batch.back()->closed == 0 && batch.back()->next != nullptr &&
           batch.back()->next->flushed()) {
      batch.push_back(batch.back()->next);
    }
    return MeasureBatch(batch);
  }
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

void WaitTracker::OnPolled(const Call& call, int64_t status) {
  if (call.awaited.empty()) return;
  if (status == rec::kComplete) OnWaitSucceeded(call);
  if (status <= rec::kComplete) return;

  const Dependency& event = call.awaited.front();
  auto& polls = process_.polls;
  const Queue* queue = InOrderQueueOf(process_, event);
  auto poll = std::ranges::find_if(polls, [&](const Poll& each) {
    return each.event == event ||
           (queue != nullptr && InOrderQueueOf(process_, each.event) == queue);
  });
  if (poll == polls.end()) {
    // Evicting one that goes on would keep none of many that are polled in turn.
    if (polls.size() == kMaxPolls) {
      std::erase_if(polls, [&](const Poll& each) { return IsOver(process_, each); });
    }
    if (polls.size() == kMaxPolls) return;
    poll = polls.insert(polls.end(), {.last = process_.now});
  }
  poll->event = event;
  poll->thread = call.thread;
  poll->stack = call.stack;
  ++poll->count;
  poll->interval = process_.now - poll->last;
  poll->last = process_.now;
}

}  // namespace clwatch
