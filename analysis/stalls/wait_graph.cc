#include "analysis/stalls/wait_graph.h"

#include <algorithm>
#include <unordered_set>

#include "analysis/apis/dialect.h"

namespace clwatch {
namespace {

using End = WaitPath::End;

// These keep a look cheap however much is queued.
constexpr size_t kMaxCandidates = 32;
constexpr size_t kMaxScanned = 16384;
constexpr size_t kMaxWaitingHeads = 8;
constexpr size_t kMaxRunningHeads = 64;
constexpr size_t kMaxSteps = 1024;
constexpr size_t kMaxWaiters = 256;

// The observer repeats each status every second.
constexpr Nanos kStatusRound = 1200 * kMillisecond;
// A blocking call does not return to tell us when it has queued its command; it has by then.
constexpr Nanos kEnqueueTime = 100 * kMillisecond;

const Command* NextInFlight(const Command& command) {
  const Command* next = command.next;
  while (next != nullptr && next->covered) next = next->next;
  return next;
}

bool SeenIn(const Command& command, int32_t status) {
  return command.status_seen != 0 && command.status == status;
}

// What an event still waits for, if anything.
const Command* PendingCommand(const Process& process, const Dependency& event) {
  const Command* command = process.commands.Find(event.command);
  return command != nullptr && !command->covered ? command : nullptr;
}

const Command* FirstPendingCommand(const Process& process, const std::vector<Dependency>& events) {
  for (const Dependency& event : events) {
    if (const Command* command = PendingCommand(process, event)) return command;
  }
  return nullptr;
}

const UserEvent* FirstUnsetEvent(const std::vector<Dependency>& events) {
  for (const Dependency& event : events) {
    if (event.user && !event.user->set) return event.user.get();
  }
  return nullptr;
}

// Leaves out those of several candidates that the driver's answers rule out.
void Narrow(std::vector<const Command*>& candidates) {
  const auto keep_only = [&candidates](auto condition) {
    if (std::ranges::any_of(candidates, condition)) {
      std::erase_if(candidates, [&](const Command* command) { return !condition(command); });
    }
  };
  const bool tells_states =
      candidates.front()->queue->device->shows_running ||
      std::ranges::any_of(candidates, [](auto* c) { return SeenIn(*c, rec::kSubmitted); });
  if (tells_states) keep_only([](const Command* c) { return !SeenIn(*c, rec::kQueued); });
  keep_only([](const Command* command) { return command->does_work(); });
}

// Where a question disturbs the driver, the observer asks only once all is flushed. Clover leaves a
// command queued until its next flush if a user event held it back at the last.
bool ObserverWouldSeeEnd(const Command& first) {
  const Queue& queue = *first.queue;
  const Command& last = *queue.last;
  if (last.returned == 0) return true;
  if (queue.driver().reads == DriverTraits::Reads::kAwaitBuffer)
    return !SeenIn(first, rec::kQueued);
  return !queue.driver().query_disturbs() ||
         (last.flushed() && (first.status_seen != 0 || last.status_seen != 0 || last.has_callback));
}

// On a driver with one line for all its queues, the oldest command of another that comes first.
const Command* AheadInLine(const Process& process, const Command& command) {
  if (!command.queue->driver().one_line) return nullptr;
  const Command* ahead = &command;
  for (const auto& queue : process.queues) {
    const Command* first = queue->first_in_flight;
    if (first != nullptr && queue->device == command.queue->device && ahead->Follows(*first)) {
      ahead = first;
    }
  }
  return ahead != &command ? ahead : nullptr;
}

std::optional<Head> InOrderHead(const Process& process, const Queue& queue) {
  const Command* first = queue.first_in_flight;
  if (first != nullptr && MayHaveEndedUnseen(process, *first)) {
    while (first != nullptr && first->status_seen <= process.last_loss) first = first->next;
    // Until every status has been repeated, an earlier command may yet be named.
    const bool settled = process.AwakeSince(process.last_loss) >= kStatusRound;
    if (first != nullptr && first->status != rec::kRunning && !settled) return std::nullopt;
  }
  if (first == nullptr) return std::nullopt;

  const bool first_waits =
      FirstPendingCommand(process, first->waits) != nullptr || FirstUnsetEvent(first->waits);
  if (first_waits && (first->next == nullptr || first->next->Follows(*first))) return Head{first};
  if (CouldNotBeAsked(*first)) return Head{first, {}, /*observable=*/false};
  if (queue.driver().batches()) {
    const Command* followed = first;
    while (followed != nullptr && followed->unfollowed) followed = followed->next;
    return Head{first, {}, followed != nullptr && ObserverWouldSeeEnd(*first)};
  }

  Head head{first, {first}, !first->unfollowed || first->returned == 0};
  bool open_ended = first->unfollowed;
  const Command* command = first;
  for (size_t i = 0; command != nullptr && i < kMaxCandidates; ++i) {
    if (command->status == rec::kRunning) return Head{command};
    const bool long_after = first->blocking && command->enqueued - first->enqueued > kEnqueueTime;
    if (command != first && (open_ended || !(command->Follows(*first) || long_after))) {
      head.candidates.push_back(command);
      open_ended = open_ended && command->unfollowed;
      head.observable = head.observable || !command->unfollowed || command->returned == 0;
    }
    command = NextInFlight(*command);
  }
  Narrow(head.candidates);
  // A marker that waits for something is what holds the queue up, whatever may be behind it.
  if (first_waits) return Head{first};
  head.command = head.candidates.front();
  if (head.candidates.size() == 1) head.candidates.clear();
  return head;
}

bool WasGivenToDevice(const Process& process, const Head& head) {
  const Queue& queue = *head.command->queue;
  if (queue.driver().needs_no_flush) return true;
  // A transfer may wait for the device inside its call, or have just failed to, with no flush.
  if (queue.driver().batches() &&
      (queue.last->returned == 0 || queue.last->returned == process.records)) {
    if (queue.last->shape->kind == rec::CommandKind::kTransfer) return true;
  }
  return std::ranges::any_of(head.All(), [](const Command* command) {
    const bool inside_enqueue = command->returned == 0;
    return command->flushed() || command->status < rec::kQueued || inside_enqueue ||
           (command->unfollowed && command->queue->device->starts_unflushed);
  });
}

bool IsRunnable(const Process& process, const Head& head) {
  const Command& command = *head.command;
  if (command.status == rec::kRunning) return true;
  return FirstPendingCommand(process, command.waits) == nullptr &&
         FirstUnsetEvent(command.waits) == nullptr && WasGivenToDevice(process, head) &&
         AheadInLine(process, command) == nullptr;
}

// The command of an out-of-order queue that this one is held behind, if any.
const Command* HeldBehind(const Command& command) {
  const Command* earlier = command.queue->first_in_flight;
  if (command.WaitsForAllEarlier()) return earlier == &command ? nullptr : earlier;
  for (size_t i = 0; earlier != nullptr && earlier != &command && i < kMaxScanned; ++i) {
    if (earlier->shape->kind == rec::CommandKind::kBarrier) return earlier;
    earlier = NextInFlight(*earlier);
  }
  return nullptr;
}

WaitPath FollowEvents(const Process& process, const std::vector<Dependency>& events) {
  if (const Command* command = FirstPendingCommand(process, events)) {
    return Follow(process, *command);
  }
  if (const UserEvent* user = FirstUnsetEvent(events)) return {End::kUserEvent, {}, user};
  return {};
}

// A driver may hold up any call until the device has done what was queued before it: a full queue
// blocks an enqueue, a release waits for the users of its object, and some run kernels in a flush.
WaitPath FollowEarlierWork(const Process& process, const Call& call) {
  const Command* oldest = nullptr;
  bool oldest_is_observable = false;
  for (const auto& queue : process.queues) {
    const Command* first = queue->first_in_flight;
    if (first == nullptr || first->position > call.position) continue;
    if (call.On<Context>() && call.role == Role::kFinish && queue->context != call.object) continue;
    if (queue == call.object && first->id != call.command) return Follow(process, *first);
    for (const Head& head : RunnableHeads(process, *queue)) {
      if (oldest != nullptr && std::pair(!head.observable, head.command->position) >=
                                   std::pair(!oldest_is_observable, oldest->position))
        continue;
      oldest = head.command;
      oldest_is_observable = head.observable;
    }
  }
  return oldest != nullptr ? Follow(process, *oldest) : WaitPath{};
}

WaitPath FollowCall(const Process& process, const Call& call) {
  if (call.role == Role::kBuild) return {};
  if (!IsWait(process, call) || call.On<Context>()) return FollowEarlierWork(process, call);
  if (call.role == Role::kWaitEvents) return FollowEvents(process, call.awaited);
  if (const Command* own = process.commands.Find(call.command)) {
    return own->covered ? WaitPath{} : Follow(process, *own);
  }
  const Queue* queue = call.On<Queue>();
  if (queue == nullptr || queue->first_in_flight == nullptr) return {};
  const bool from_last = !queue->out_of_order && !queue->last->covered;
  return Follow(process, from_last ? *queue->last : *queue->first_in_flight);
}

bool IsCurrent(const Process& process, const Poll& poll) {
  const Nanos patience = std::min(process.settings.stall_after / 2, kSecond);
  return poll.count > 1 &&
         process.AwakeSince(poll.last) <= std::max(patience, 3 * std::min(poll.interval, kSecond));
}

}  // namespace

bool MayHaveEndedUnseen(const Process& process, const Command& command) {
  return process.LostRecordsSince(command.enqueued) && command.status_seen <= process.last_loss;
}

bool CouldNotBeAsked(const Command& command) {
  return !DialectOf(command.shape->api).needs_flush && SeenIn(command, rec::kQueued);
}

std::vector<Head> RunnableHeads(const Process& process, const Queue& queue) {
  std::vector<Head> heads;
  if (!queue.out_of_order) {
    std::optional<Head> head = InOrderHead(process, queue);
    if (head && IsRunnable(process, *head)) heads.push_back(std::move(*head));
    return heads;
  }
  size_t waiting = 0;
  const Command* command = queue.first_in_flight;
  for (size_t i = 0; command != nullptr && i < kMaxScanned && heads.size() < kMaxRunningHeads;
       ++i) {
    const bool running = command->status == rec::kRunning;
    const bool held = command->WaitsForAllEarlier() && command != queue.first_in_flight;
    if ((running || (waiting < kMaxWaitingHeads && !held)) &&
        !MayHaveEndedUnseen(process, *command)) {
      const Head head{
          command,
          {},
          (!command->unfollowed || command->returned == 0) && ObserverWouldSeeEnd(*command)};
      if (IsRunnable(process, head)) {
        heads.push_back(head);
        waiting += running ? 0 : 1;
      }
    }
    if (command->shape->kind == rec::CommandKind::kBarrier) break;
    command = NextInFlight(*command);
  }
  return heads;
}

WaitPath Follow(const Process& process, const Command& command) {
  WaitPath path{End::kUnknown, {{&command}}};
  while (path.steps.size() < 2 * (kMaxSteps + process.queues.size())) {
    const Command& current = *path.last();
    const Queue& queue = *current.queue;
    Head head{&current};
    if (!queue.out_of_order) {
      std::optional<Head> found = InOrderHead(process, queue);
      if (!found) return path;
      head = std::move(*found);
    } else if (current.status != rec::kRunning) {
      // A very long chain of events is cut short: the oldest command is at the root of one.
      const Command* earlier =
          path.steps.size() == kMaxSteps ? queue.first_in_flight : HeldBehind(current);
      if (earlier != nullptr && earlier != &current) {
        path.steps.push_back({earlier});
        continue;
      }
    }
    if (head.command != &current) path.steps.push_back({head.command});
    if (MayHaveEndedUnseen(process, *head.command)) return path;

    if (IsRunnable(process, head)) {
      path.end = End::kRunnable;
      return path;
    }
    if (const Command* ahead = AheadInLine(process, *head.command)) {
      path.steps.push_back({ahead});
      continue;
    }
    if (const Command* awaited = FirstPendingCommand(process, head.command->waits)) {
      path.steps.push_back({awaited, true});
      continue;
    }
    path.user = FirstUnsetEvent(head.command->waits);
    path.end = path.user != nullptr ? End::kUserEvent : End::kUnflushed;
    return path;
  }
  return path;
}

bool AwaitedWorkIsUnderWay(const Process& process, const std::vector<Waiter>& waiters, Nanos time) {
  const auto under_way = [time](const WaitPath& path) {
    return path.end == End::kRunnable && path.last()->enqueued <= time;
  };
  for (const Waiter& waiter : waiters) {
    const bool waits =
        waiter.poll != nullptr || (waiter.call != nullptr && IsWait(process, *waiter.call));
    if (waits && under_way(waiter.path)) return true;
  }
  for (const auto& queue : process.queues) {
    size_t followed = 0;
    const Command* command = queue->first_in_flight;
    for (size_t i = 0; command != nullptr && i < kMaxScanned && followed < kMaxWaitingHeads; ++i) {
      if (command->has_callback) {
        if (under_way(Follow(process, *command))) return true;
        ++followed;
      }
      command = NextInFlight(*command);
    }
  }
  return false;
}

bool IsWait(const Process& process, const Call& call) {
  const Command* own = process.commands.Find(call.command);
  return call.role == Role::kFinish || call.role == Role::kWaitEvents ||
         (own != nullptr && own->blocking);
}

std::vector<Waiter> FindWaiters(const Process& process) {
  std::vector<Waiter> waiters;
  for (const auto& [id, thread] : process.threads) {
    if (thread.depth != 0) waiters.push_back({&thread, &thread.calls().back()});
  }
  std::ranges::sort(waiters, {}, [](const Waiter& waiter) { return waiter.call->position; });
  if (waiters.size() > kMaxWaiters) waiters.resize(kMaxWaiters);
  for (Waiter& waiter : waiters) waiter.path = FollowCall(process, *waiter.call);

  for (const Poll& poll : process.polls) {
    if (!IsCurrent(process, poll)) continue;
    WaitPath path = FollowEvents(process, {poll.event});
    if (path.end != End::kNothing) waiters.push_back({.poll = &poll, .path = std::move(path)});
  }
  // A chain of queues is followed once, from its newest: the others have the same root.
  std::unordered_set<const Command*> passed;
  const auto pass = [&passed](const WaitPath& path) {
    for (const WaitPath::Step& step : path.steps) passed.insert(step.command);
  };
  for (const Waiter& waiter : waiters) pass(waiter.path);
  for (size_t i = process.queues.size(); i-- > 0 && waiters.size() < 2 * kMaxWaiters;) {
    const Command* first = process.queues[i]->first_in_flight;
    if (first == nullptr || !first->flushed() || first->waits.empty()) continue;
    if (passed.contains(first)) continue;
    WaitPath path = Follow(process, *first);
    pass(path);
    if (path.last() != first || path.user != nullptr) waiters.push_back({.path = std::move(path)});
  }
  return waiters;
}

}  // namespace clwatch
