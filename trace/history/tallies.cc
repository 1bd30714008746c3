#include "trace/history/tallies.h"

#include <algorithm>

namespace clwatch {
namespace {

constexpr size_t kMaxTrends = 64, kMaxSiteChanges = 32768;

}  // namespace

void CallTally::Close(Api api, Nanos duration, bool failed) {
  Calls& calls = by_row_[RowOf(api)];
  calls.times.Add(std::max<Nanos>(duration, 0));
  calls.failed += failed;
}

void CallTally::Add(const rec::Dropped& stored) {
  for (const rec::CallCount& made : stored.calls) by_row_[RowOf(made.api)].count += made.count;
  for (const rec::Dropped::CallTimes& timed : stored.times) {
    Calls& calls = by_row_[RowOf(timed.api)];
    calls.failed += timed.failed;
    calls.times.Add(timed.times);
  }
}

void CallTally::Subtract(const KeptRecord& call) {
  Calls& calls = by_row_[RowOf(Decode<Api>(call.payload))];
  --calls.count;
  if (call.return_order == 0) return;
  calls.failed -= Decode<rec::Return>(call.result).result != 0;
  --calls.times.count;
  calls.times.total -=
      std::min(calls.times.total, std::max<Nanos>(call.return_time - call.time, 0));
}

void CallTally::Emit(Packer<rec::CallCount>& counts, Packer<rec::Dropped::CallTimes>& times) const {
  for (size_t row = 0; row < by_row_.size(); ++row) {
    const Calls& calls = by_row_[row];
    const Api api = AllApis()[row].api;
    if (calls.count != 0) counts.Add({api, calls.count});
    if (calls.times.count != 0) times.Add({api, calls.failed, calls.times});
  }
}

Trends::Level& Trends::Of(rec::Trend::Of what, uint64_t device) {
  const bool fits = levels_.size() < kMaxTrends || levels_.contains({what, device});
  return levels_[{what, fits ? device : 0}];
}

void Trends::Restore(const rec::Trend& stored) {
  Level& level = Of(stored.of, stored.device);
  level.series_ = Series(Level::kMaxPoints);
  for (const auto& [time, highest, last] : stored.points) {
    level.series_.Append({time, highest, last});
    level.value_ = last;
  }
}

void Trends::Emit(const std::function<void(const rec::Trend&)>& write) const {
  for (const auto& [key, level] : levels_) {
    Packer<rec::Trend::Point> points;
    for (const auto& [time, highest, last] : level.series_.points())
      points.Add({time, highest, last});
    if (!points.empty()) write({key.first, key.second, points});
  }
}

void SiteChanges::Enqueue(uint32_t site) {
  if (site == last_ || !whole_) return;
  ++counts_[uint64_t{std::exchange(last_, site)} << 32 | site];
  if (counts_.size() > kMaxSiteChanges) GiveUp();
}

void SiteChanges::GiveUp() {
  whole_ = false;
  counts_.clear();
}

void SiteChanges::Restore(const rec::SiteChanges& stored) {
  whole_ = true;
  last_ = stored.last;
  counts_.clear();
  for (const auto& [from, to, count] : stored.changes) counts_[uint64_t{from} << 32 | to] = count;
}

void SiteChanges::Emit(const std::function<void(const rec::SiteChanges&)>& write) const {
  if (!whole_) return;
  Packer<rec::SiteChanges::Change> changes;
  for (const auto& [sites, count] : std::map(counts_.begin(), counts_.end()))
    changes.Add({static_cast<uint32_t>(sites >> 32), static_cast<uint32_t>(sites), count});
  write({changes, last_});
}

}  // namespace clwatch
