#include "watchdog/processes/process_set.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace clwatch {
namespace {

constexpr Nanos kDiscoveryPeriod = 100 * kMillisecond;
constexpr Nanos kLongestFeed = 100 * kMillisecond;

}  // namespace

WatchedProcess* ProcessSet::Find(size_t process) {
  const auto found = std::ranges::find(
      watched_, process, [](const WatchedProcess& watched) { return watched.process().index; });
  return found == watched_.end() ? nullptr : &*found;
}

void ProcessSet::Read() {
  if (MonotonicNow() - discovered_at_ >= kDiscoveryPeriod || !reaped_.empty()) {
    Discover(Discovery::Listing::kIfPrompt);
  }
  Feed();
  SkipIfOutrun();
  FeedSensorReadings();
}

void ProcessSet::ReadToEnd() {
  Discover(Discovery::Listing::kFinal);
  // A process that runs on could keep us reading for ever; those that have gone cannot.
  const auto has_more = [](WatchedProcess& each) { return each.gone() && !each.Drained(); };
  do {
    Feed();
  } while (!caught_up_ && std::ranges::any_of(watched_, has_more));
  for (const WatchedProcess& watched : watched_) {
    if (!watched.gone()) watched.SayWhatWasSkipped();
  }
  FeedSensorReadings();
}

void ProcessSet::Discover(Discovery::Listing listing) {
  discovered_at_ = MonotonicNow();
  for (Sighting& sighting : discovery_.Scan(listing)) {
    const WatchedProcess& watched =
        watched_.emplace_back(std::move(sighting), engine_, sensors_, disk_, options_);
    if (!watched.peer()) ++own_seen_;
  }
  for (WatchedProcess& watched : watched_) {
    if (const auto found = reaped_.find(watched.pid()); found != reaped_.end()) {
      watched.SetWaitStatus(found->second);
    }
  }
  reaped_.clear();
}

// In time order across processes, as the inspector reads them.
void ProcessSet::Feed() {
  constexpr int kRecordsBetweenClockReadings = 4096;
  const Nanos until = MonotonicNow() + kLongestFeed;
  std::vector<WatchedProcess*> ready;
  for (WatchedProcess& watched : watched_) {
    watched.Refresh();
    if (watched.Peek()) ready.push_back(&watched);
  }
  const auto later = [](WatchedProcess* a, WatchedProcess* b) {
    return a->Peek()->time > b->Peek()->time;
  };
  std::ranges::make_heap(ready, later);
  for (int budget = kRecordsBetweenClockReadings; !ready.empty();) {
    std::ranges::pop_heap(ready, later);
    WatchedProcess& earliest = *ready.back();
    const Nanos limit = ready.size() > 1 ? ready.front()->Peek()->time : INT64_MAX;
    const Record* next = nullptr;
    do {
      earliest.Consume();
      ++fed_while_behind_;
    } while ((next = earliest.Peek()) && next->time <= limit && --budget > 0);
    if (next) {
      std::ranges::push_heap(ready, later);
    } else {
      ready.pop_back();
    }
    if (--budget > 0) continue;
    if (MonotonicNow() > until) break;
    budget = kRecordsBetweenClockReadings;
  }
  caught_up_ = ready.empty();
  if (caught_up_) caught_up_at_ = MonotonicNow();
}

bool ProcessSet::UpToDate() {
  const Nanos behind_for = MonotonicNow() - caught_up_at_;
  return caught_up_ || std::ranges::all_of(watched_, [&](WatchedProcess& watched) {
           return !watched.Peek() || (behind_for > watched.MaxLag() && watched.IsNearPresent());
         });
}

// Skipping leaves records unchecked, so it is for a backlog that is both old and slow to read.
void ProcessSet::SkipIfOutrun() {
  constexpr Nanos kMeasuringTime = 400 * kMillisecond;
  const Nanos now = MonotonicNow();
  if (!caught_up_ && now - measured_since_ < kMeasuringTime) return;
  const double nanos_a_record = static_cast<double>(now - std::exchange(measured_since_, now)) /
                                static_cast<double>(std::exchange(fed_while_behind_, 0) + 1);
  if (caught_up_) return;
  std::vector<WatchedProcess*> late;
  double reading_time = 0;
  Nanos max_lag = INT64_MAX;
  for (WatchedProcess& watched : watched_) {
    max_lag = std::min(max_lag, watched.MaxLag());
    const uint64_t overdue = watched.Overdue();
    if (overdue != 0) late.push_back(&watched);
    reading_time += nanos_a_record * static_cast<double>(overdue);
  }
  if (reading_time <= static_cast<double>(max_lag) / 4) return;
  for (WatchedProcess* watched : late) watched->SkipAhead();
}

void ProcessSet::FeedSensorReadings() {
  for (const SensorReading& reading : sensors_.Take()) {
    for (WatchedProcess& watched : watched_) {
      if (!watched.peer() && static_cast<uint32_t>(watched.pid()) == reading.pid) {
        watched.AddNote(reading.type, reading.payload);
      }
    }
  }
}

// The order matters: one that ended first has let go of its device memory for the next.
std::vector<WatchedProcess*> ProcessSet::Drained() {
  std::vector<WatchedProcess*> drained;
  for (WatchedProcess& watched : watched_) {
    if (watched.Drained()) drained.push_back(&watched);
  }
  std::ranges::sort(drained, {}, [](const WatchedProcess* each) { return each->process().now; });
  return drained;
}

void ProcessSet::Forget(WatchedProcess& watched) {
  const pid_t pid = watched.pid();
  watched.SayWhatWasSkipped();
  engine_.Forget(watched.process().index);
  watched_.remove_if([&](const WatchedProcess& each) { return &each == &watched; });
  // After exec the pid lives on in another entry.
  if (std::ranges::find(watched_, pid, &WatchedProcess::pid) == watched_.end()) {
    sensors_.Forget(pid);
  }
}

}  // namespace clwatch
