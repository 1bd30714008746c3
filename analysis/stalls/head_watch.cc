#include "analysis/stalls/head_watch.h"

#include <algorithm>
#include <set>

#include "analysis/apis/dialect.h"
#include "analysis/stalls/compiler.h"
#include "analysis/stalls/graph.h"

namespace clwatch {
namespace {

// Commands that were first seen running this close together were seen in one look.
constexpr Nanos kOneLook = 20 * kMillisecond;

bool IsRunning(const Head& head) { return head.command->status == rec::kRunning; }

// The longest that a launch like this has taken: of these sizes if any is known, else of any.
Nanos LongestKnown(const Process& process, const Shape& shape) {
  // The host memory of a stream's copy may have to come from a disk first.
  constexpr uint64_t kNanosPerByte = 2;
  if (shape.bytes != 0 && DialectOf(shape.api).has_unseen_waits) {
    return std::max<Nanos>(shape.timing.longest,
                           std::min(shape.bytes, uint64_t{1} << 44) * kNanosPerByte);
  }
  if (shape.timing.count != 0 || !shape.variant) return shape.timing.longest;
  Nanos same_sizes = 0, any_sizes = 0;
  for (const auto& other : process.shapes) {
    if (other->variant != shape.variant) continue;
    any_sizes = std::max(any_sizes, other->timing.longest);
    if (other->global == shape.global) same_sizes = std::max(same_sizes, other->timing.longest);
  }
  return same_sizes != 0 ? same_sizes : any_sizes;
}

Nanos LimitFor(const Process& process, const Head& head) {
  Nanos known = 0;
  for (const Command* command : head.All()) known += LongestKnown(process, *command->shape);
  return std::max(process.settings.stall_after, kStretch * known);
}

void ApplyExpectation(const Process& process, const Expectation& expected, Stall& stall) {
  const Nanos stall_after = process.settings.stall_after;
  stall.expected = expected;
  stall.limit = std::max(stall.limit, expected.WarningLimit(stall_after));
  stall.may_be_sound = process.AwakeSince(stall.since) < expected.ErrorLimit(stall_after);
  if (expected.compiles && process.settings.guard) {
    stall.limit = std::max(stall.limit, BusyCompilerLimit(process.settings));
  }
}

bool ThreadWaitsFor(const std::vector<Waiter>& waiters, const Process& process, const Head& head) {
  return std::ranges::any_of(waiters, [&](const Waiter& waiter) {
    return waiter.call != nullptr && IsWait(process, *waiter.call) &&
           waiter.path.last() == head.command;
  });
}

Nanos LastProgress(const Process& process, const Device& device) {
  Nanos latest = 0;
  for (const auto& queue : process.queues) {
    if (queue->device.get() == &device) latest = std::max(latest, queue->last_progress);
  }
  return latest;
}

}  // namespace

HeadWatch::Clock HeadWatch::Update(const Process& process, const Head& head) const {
  const Command& command = *head.command;
  const Nanos progress = command.queue->out_of_order ? 0 : command.queue->last_progress;
  const auto found = clocks_.find(command.id);
  Clock clock;
  if (found != clocks_.end()) {
    clock = found->second;
  } else {
    clock.runnable = std::max({command.enqueued, progress, FirstSeenSince(process)});
    // One that was seen running in thinned history has run since, whatever other queues did.
    if (process.still_since != 0 && IsRunning(head))
      clock.runnable = std::min(clock.runnable, std::max(command.status_since, progress));
    clock.since = clock.runnable;
  }
  clock.since = std::max(clock.since, progress);
  if (IsRunning(head) && !command.queue->driver().batches() && clock.seen &&
      clock.status != rec::kRunning) {
    clock.since = std::max(clock.since, command.status_since);
  }
  if (clock.status != command.status) clock.expected_at = 0;
  clock.status = command.status;
  clock.seen = command.status_seen != 0;

  // Once over, compiling does not begin again; and the kernel's own time starts only then.
  const bool compiling =
      (found == clocks_.end() || clock.compiling) && !command.queue->driver().batches() &&
      std::ranges::any_of(head.All(), [&](auto* each) { return AwaitsCompiler(process, *each); });
  const bool was_young = process.now - clock.since <= 3 * kUnseenAge;
  if (clock.compiling && !compiling && !was_young) clock.since = process.now - kUnseenAge;
  clock.compiling = compiling;
  return clock;
}

// Decides which heads of one device are being worked on, and which merely wait for it.
void HeadWatch::WatchOneByOne(const Process& process, std::vector<Watched>& heads,
                              std::vector<Stall>& stalls) {
  Nanos first_ran = process.now;
  for (const auto& [head, clock] : heads) {
    if (IsRunning(head)) first_ran = std::min(first_ran, head.command->status_since);
  }
  const auto ran_first = [first_ran](const Head& head) {
    return IsRunning(head) && head.command->status_since <= first_ran + kOneLook;
  };
  std::ranges::sort(heads, {}, [&](const Watched& each) {
    // One that we would not have seen end may have done so long ago.
    return std::tuple(!ran_first(each.head), !IsRunning(each.head), !each.head.observable,
                      each.clock->runnable, each.head.command->id);
  });
  const Device& device = *heads.front().head.command->queue->device;
  // Drivers also call a command running while it waits for the device. Only a device that still
  // finishes other work is known to have room for more than one.
  const bool has_room =
      process.AwakeSince(LastProgress(process, device)) < process.settings.stall_after / 2;
  const size_t first_stall = stalls.size();
  for (const auto& [head, clock] : heads) {
    const bool leads = stalls.size() == first_stall || (IsRunning(head) && has_room);
    if (!leads) {
      clock->since = process.now;
      const Nanos still_since = std::max(clock->runnable, head.command->queue->last_progress);
      if (process.AwakeSince(still_since) >= process.settings.stall_after / 2) {
        stalls[first_stall].rivals.push_back(head.command);
        if (ran_first(head)) stalls[first_stall].proven = false;
      }
      continue;
    }
    // This driver would say so if the command had started, so it is waiting its turn.
    if (device.shows_running && !IsRunning(head) && head.candidates.empty() &&
        !head.command->unfollowed) {
      clock->since = std::max(clock->since, LastProgress(process, device));
    }
    Stall stall{clock->compiling ? Stall::Kind::kCompile : Stall::Kind::kCommand};
    stall.identity = head.command->id;
    stall.since = clock->since;
    // The history is worth searching only for a head that is old enough to matter.
    const bool young = process.now - clock->since < process.settings.stall_after;
    stall.limit = young ? process.settings.stall_after : LimitFor(process, head);
    if (!young && CouldNotBeAsked(*head.command)) {
      stall.batch.emplace().Add(*head.command, /*to_the_end=*/true);
    }
    if (!young && process.now - clock->expected_at >= kSecond) {
      clock->expected =
          stall.batch ? stall.batch->Expect(process) : ExpectGraph(process, *head.command);
      clock->expected_at = process.now;
    }
    if (!young && clock->expected) ApplyExpectation(process, *clock->expected, stall);
    stall.head = head;
    stalls.push_back(std::move(stall));
  }
}

// Such a driver does not say which queue it is serving either, so all that stand still are one
// stall.
void HeadWatch::WatchBatches(const Process& process, std::vector<Watched>& heads,
                             std::vector<Stall>& stalls) {
  const Nanos stall_after = process.settings.stall_after;
  std::ranges::sort(heads, {}, [](const Watched& each) {
    return std::pair(each.clock->since, each.head.command->id);
  });
  Clock& clock = *heads.front().clock;
  const Device& device = *heads.front().head.command->queue->device;
  if (device.compiles_at_launch &&
      std::exchange(clock.modules, process.modules.size()) != process.modules.size()) {
    clock.since = std::max(clock.since, process.now - kUnseenAge);
  }
  Stall stall{Stall::Kind::kCommand};
  stall.head = heads.front().head;
  stall.identity = stall.head.command->id;
  stall.since = std::max(clock.since, clock.behind_until);
  stall.limit = stall_after;
  for (size_t i = 1; i < heads.size(); ++i) stall.rivals.push_back(heads[i].head.command);

  if (process.now - stall.since >= stall_after) {
    Batch& batch = stall.batch.emplace();
    std::set<const Queue*> added;
    for (const auto& [head, its_clock] : heads) {
      const bool still = process.now - its_clock->since >= stall_after / 2;
      if (still && added.insert(head.command->queue).second) batch.Add(*head.command);
    }
    // It is behind work on another queue that is getting on, or that is judged by itself.
    if (batch.WaitsElsewhere(process, added)) stall.since = clock.since = process.now;
    if (batch.size() != clock.expected_size || process.now - clock.expected_at >= kSecond) {
      clock.expected = batch.Expect(process);
      clock.expected_size = batch.size();
      clock.expected_at = process.now;
    }
    if (clock.expected) ApplyExpectation(process, *clock.expected, stall);
  }
  // One that comes to the front has its own time.
  for (size_t i = 1; i < heads.size(); ++i) heads[i].clock->behind_until = process.now;
  stalls.push_back(std::move(stall));
}

std::vector<Stall> HeadWatch::Look(const Process& process, const std::vector<Waiter>& waiters) {
  std::map<uint64_t, Clock> clocks;
  // In the order of the queues, not of addresses, so that every run gives the same.
  std::vector<std::vector<Watched>> by_device;
  std::map<std::pair<const Device*, uint64_t>, size_t> places;
  for (const auto& queue : process.queues) {
    if (queue->first_in_flight == nullptr) continue;
    for (Head& head : RunnableHeads(process, *queue)) {
      if (!head.observable && !ThreadWaitsFor(waiters, process, head)) continue;
      Clock& clock = clocks[head.command->id] = Update(process, head);
      // What is meant to run for ever explains no other stall.
      const uint64_t apart = head.command->excused ? head.command->id : 0;
      const auto [place, added] =
          places.emplace(std::pair(queue->device.get(), apart), by_device.size());
      if (added) by_device.emplace_back();
      by_device[place->second].push_back({std::move(head), &clock});
    }
  }
  std::vector<Stall> stalls;
  for (std::vector<Watched>& heads : by_device) {
    const bool batches = heads.front().head.command->queue->driver().batches();
    (batches ? WatchBatches : WatchOneByOne)(process, heads, stalls);
  }

  // A head that lost records have put in doubt keeps its clock until it is named again.
  for (const auto& [id, clock] : clocks_) {
    const Command* command = process.commands.Find(id);
    if (command != nullptr && MayHaveEndedUnseen(process, *command)) clocks.emplace(id, clock);
  }
  clocks_ = std::move(clocks);
  return stalls;
}

}  // namespace clwatch
