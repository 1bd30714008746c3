#include "analysis/stalls/in_flight.h"

#include <algorithm>
#include <set>

#include "analysis/stalls/batch.h"

namespace clwatch {
namespace {

constexpr size_t kMaxFaultCandidates = 32;
// A head that has stood for several of the observer's looks is where the device really is. A
// younger one may have ended unseen, and any number after it.
constexpr Nanos kSettled = 200 * kMillisecond;

bool IsKernel(const Command* command) { return command->shape->kind == rec::CommandKind::kKernel; }

// Until a status says otherwise, an unflushed command may have started: most drivers do not wait.
std::vector<Head> PossibleHeads(const Process& process, const Queue& queue) {
  std::vector<Head> heads = RunnableHeads(process, queue);
  if (heads.empty()) {
    const WaitPath path = Follow(process, *queue.first_in_flight);
    const Command& last = *path.last();
    if (path.end == WaitPath::End::kUnflushed && last.queue == &queue && last.status_seen == 0) {
      heads.push_back({&last, {}, !last.unfollowed});
    }
  }
  const bool waited_for = std::ranges::any_of(process.threads, [&](const auto& entry) {
    return entry.second.depth != 0 && IsWait(process, entry.second.calls().back());
  });
  std::erase_if(heads, [&](const Head& head) {
    return !head.observable && !waited_for && !head.command->queue->driver().batches() &&
           RunningFor(process, *head.command) > kSettled;
  });
  return heads;
}

std::vector<Head> PossibleHeads(const Process& process, const Device* device) {
  std::vector<Head> heads;
  for (const auto& queue : process.queues) {
    if (queue->first_in_flight == nullptr) continue;
    if (device != nullptr && queue->device.get() != device) continue;
    for (Head& head : PossibleHeads(process, *queue)) heads.push_back(std::move(head));
  }
  return heads;
}

bool IsSettled(const Process& process, const Head& head) {
  const Nanos unobserved = process.AwakeSince(process.tick_time) + process.tick.observer_age;
  return RunningFor(process, *head.command) - unobserved >= kSettled && head.command->does_work();
}

bool Batches(const Head& head) { return head.command->queue->driver().batches(); }

// A batch that has not stood for long may have ended unseen, so those behind it count too.
InFlight InBatches(const Process& process, const std::vector<Head>& heads) {
  Batch batch;
  Nanos ran = 0;
  std::set<const Queue*> added;
  for (const Head& head : heads) {
    if (added.insert(head.command->queue).second)
      batch.Add(*head.command, !IsSettled(process, head));
    ran = std::max(ran, RunningFor(process, *head.command));
  }
  return {batch.Suspects(), ran};
}

// The kernels that the device may have reached from these heads; failing that, the transfers.
std::optional<InFlight> Reachable(const Process& process, const std::vector<Head>& heads) {
  if (std::ranges::any_of(heads, Batches)) return InBatches(process, heads);
  std::vector<const Command*> kernels, others;
  const auto add = [&](const Command* command) {
    std::vector<const Command*>& list = IsKernel(command) ? kernels : others;
    if (command->does_work() && !command->covered && list.size() < kMaxFaultCandidates &&
        std::ranges::find(list, command) == list.end()) {
      list.push_back(command);
    }
  };
  for (const Head& head : heads) std::ranges::for_each(head.All(), add);
  for (const Head& head : heads) {
    const Command* command = IsSettled(process, head) ? nullptr : head.command;
    for (size_t i = 0; command != nullptr && i < 16 * kMaxFaultCandidates; ++i) {
      add(command);
      command = command->next;
    }
  }
  std::vector<const Command*>& candidates = kernels.empty() ? others : kernels;
  if (candidates.empty()) return std::nullopt;
  std::ranges::sort(candidates, {}, &Command::position);
  const Command& first = *candidates.front();
  if (candidates.size() == 1) candidates.clear();
  return InFlight{{&first, std::move(candidates)}, RunningFor(process, first)};
}

}  // namespace

Nanos RunningFor(const Process& process, const Command& command) {
  const Nanos progress = command.queue->out_of_order ? 0 : command.queue->last_progress;
  return process.AwakeSince(std::max(command.enqueued, progress));
}

std::optional<InFlight> FindInFlight(const Process& process, const Device* device) {
  const std::vector<Head> heads = PossibleHeads(process, device);
  if (heads.empty()) return std::nullopt;
  const Head oldest = *std::ranges::min_element(heads, {}, [](const Head& head) {
    const Command* command = head.command;
    return std::tuple(command->status != rec::kRunning, !IsKernel(command), command->position);
  });
  if (Batches(oldest) || !IsSettled(process, oldest)) return Reachable(process, heads);
  return InFlight{oldest, RunningFor(process, *oldest.command)};
}

std::optional<InFlight> FindFaulted(const Process& process, const rec::DeviceFault& fault) {
  constexpr size_t kMaxSuspects = 4096;
  std::set<uint64_t> ids;
  for (const uint64_t id : fault.suspects) {
    if (ids.size() < kMaxSuspects) ids.insert(id);
  }
  // What is unfinished and no suspect has not begun, so neither has anything that waits for it.
  const auto has_not_begun = [&](const Dependency& event) {
    const Command* awaited = process.commands.Find(event.command);
    return awaited != nullptr && !awaited->covered && !ids.contains(awaited->id);
  };
  std::set<const Queue*> held;
  std::vector<const Command*> suspects;
  for (const uint64_t id : std::set(ids)) {
    const Command* command = process.commands.Find(id);
    if (command == nullptr || command->covered) continue;
    if (held.contains(command->queue) || std::ranges::any_of(command->waits, has_not_begun)) {
      held.insert(command->queue);
      ids.erase(id);
    } else if (command->does_work()) {
      suspects.push_back(command);
    }
  }
  if (suspects.empty()) return std::nullopt;
  // A copy or a fill is checked when it is enqueued.
  const auto is_transfer = [](const Command* each) {
    return each->shape->kind == rec::CommandKind::kTransfer;
  };
  if (!std::ranges::all_of(suspects, is_transfer)) std::erase_if(suspects, is_transfer);
  const Command& first = *suspects.front();
  if (suspects.size() == 1) suspects.clear();
  return InFlight{{&first, std::move(suspects)}, RunningFor(process, first)};
}

std::optional<InFlight> FindCrashSuspects(const Process& process) {
  return Reachable(process, PossibleHeads(process, nullptr));
}

}  // namespace clwatch
