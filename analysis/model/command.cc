#include "analysis/model/command.h"

#include <algorithm>

#include "analysis/apis/dialect.h"
#include "base/prefetch.h"

namespace clwatch {

TimeAccuracy AccuracyOf(Api api, const Queue& queue, Nanos duration) {
  // On an H100, a pair of events around a kernel of 1.3 µs reads 4 to 8 µs.
  constexpr Nanos kShortBetweenEvents = 30 * kMicrosecond;
  if (duration >= kShortBetweenEvents || !DialectOf(api).times_include_launch)
    return TimeAccuracy::kMeasured;
  return queue.times_are_net ? TimeAccuracy::kEstimate : TimeAccuracy::kUpperBound;
}

std::string_view NameOf(TimeAccuracy accuracy) {
  static constexpr std::string_view kNames[] = {"measured", "estimate", "upper bound"};
  return kNames[static_cast<size_t>(accuracy)];
}

std::string_view SignOf(TimeAccuracy accuracy) {
  static constexpr std::string_view kSigns[] = {"", "≈ ", "≤ "};
  return kSigns[static_cast<size_t>(accuracy)];
}

bool Command::ReturnsComplete() const {
  return blocking && !InfoOf(shape->api).Has(ApiInfo::kTakesData);
}

void Command::PrefetchLists() const {
  const auto prefetch = [](const auto& list, size_t lines) {
    if (list.capacity() != 0) PrefetchForWriting(list.data(), lines * kCacheLine);
  };
  prefetch(arguments.slots, 3);
  prefetch(arguments.tensors, 4);
  prefetch(uses, 1);
}

// Successive ids get successive buckets, which the processor fetches ahead. Multiplying the high
// bits spreads out ids of a large stride.
size_t CommandTable::BucketOf(uint64_t id) const {
  return static_cast<size_t>(id + ((id >> 16) * 0x9e3779b97f4a7c15 >> 40)) & (buckets_.size() - 1);
}

Command* CommandTable::Find(uint64_t id) const {
  if (size_ == 0) return nullptr;
  Command* command = buckets_[BucketOf(id)];
  while (command != nullptr && command->id != id) command = command->next_in_bucket;
  return command;
}

Command& CommandTable::Add(uint64_t id) {
  if (size_ >= buckets_.size() / 2) Grow();
  if (spare_.empty()) spare_.push_back(storage_.emplace_back(std::make_unique<Command>()).get());
  Command& command = *spare_.back();
  spare_.pop_back();
  if (spare_.size() >= 2) {
    spare_.back()->PrefetchLists();
    PrefetchForWriting(spare_[spare_.size() - 2], sizeof(Command));
  }

  // The lists keep their capacity, and `shape` is left for the caller to compare before it assigns.
  command.id = id;
  command.arguments.slots.clear();
  command.arguments.long_values.clear();
  command.arguments.tensors.clear();
  command.global_offset = {};
  command.uses.clear();
  command.waits.clear();
  command.returned = 0;
  command.blocking = command.unfollowed = command.placeholder = command.covered = false;
  command.status = rec::kQueued;
  command.status_since = command.status_seen = command.closed = 0;
  command.after_script = command.resident = 0;
  command.has_callback = command.excused = false;
  command.phase = nullptr;
  command.step = {};
  command.outcome = Command::Outcome::kUnfinished;
  command.measure = Command::Measure::kNone;
  command.start = command.duration = 0;
  command.previous = command.next = nullptr;

  Command*& bucket = buckets_[BucketOf(id)];
  command.next_in_bucket = bucket;
  bucket = &command;
  ++size_;
  return command;
}

void CommandTable::Remove(Command& command) {
  Command** link = &buckets_[BucketOf(command.id)];
  while (*link != &command) link = &(*link)->next_in_bucket;
  *link = command.next_in_bucket;
  spare_.push_back(&command);
  --size_;
}

void CommandTable::Grow() {
  std::vector<Command*> old(std::max<size_t>(64, buckets_.size() * 2));
  old.swap(buckets_);
  for (Command* command : old) {
    while (command != nullptr) {
      Command* const next = command->next_in_bucket;
      Command*& bucket = buckets_[BucketOf(command->id)];
      command->next_in_bucket = bucket;
      bucket = command;
      command = next;
    }
  }
}

bool Command::MayWaitForUserEvent() const {
  constexpr int kMaxLookedAt = 256;
  const Command* each = this;
  for (int i = 0; each != nullptr && i < kMaxLookedAt; ++i, each = each->previous) {
    if (std::ranges::count(each->waits, 0, &Dependency::command) != 0) return true;
  }
  return false;
}

}  // namespace clwatch
