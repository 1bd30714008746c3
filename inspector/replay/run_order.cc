#include "inspector/replay/run_order.h"

#include <algorithm>
#include <utility>

namespace clwatch::replay {
namespace {

constexpr size_t kMaxHeld = 16384;

}  // namespace

bool RunOrder::Add(size_t index, const Command& command) {
  if (held_.size() >= kMaxHeld) return false;
  const bool is_barrier = command.shape->kind == rec::CommandKind::kBarrier;
  Entry entry{index, command.id, command.queue->id, command.WaitsForAllEarlier(),
              is_barrier || !command.queue->out_of_order};
  for (const Dependency& wait : command.waits) {
    if (held_commands_.contains(wait.command)) entry.commands.push_back(wait.command);
    // One that was set to an error ends its dependents without running them.
    if (!wait.user || (wait.user->set && wait.user->status == rec::kComplete)) continue;
    entry.user_events.push_back(wait.user->id);
    unset_events_.insert(wait.user->id);
  }
  Offer(std::move(entry));
  return true;
}

void RunOrder::Offer(Entry entry) {
  const auto queue = held_queues_.find(entry.queue);
  const bool held =
      (queue != held_queues_.end() && (queue->second || entry.after_all)) ||
      std::ranges::any_of(entry.commands, [&](auto id) { return held_commands_.contains(id); }) ||
      std::ranges::any_of(entry.user_events, [&](auto id) { return unset_events_.contains(id); });
  if (!held) return order_.push_back(entry.index);
  held_commands_.insert(entry.command);
  held_queues_[entry.queue] |= entry.before_all;
  held_.push_back(std::move(entry));
}

void RunOrder::SetUserEvent(uint64_t id) {
  if (unset_events_.erase(id) == 0) return;
  held_commands_.clear();
  held_queues_.clear();
  for (Entry& entry : std::exchange(held_, {})) Offer(std::move(entry));
}

}  // namespace clwatch::replay
