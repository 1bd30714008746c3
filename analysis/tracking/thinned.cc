#include "analysis/tracking/thinned.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "base/series.h"

namespace clwatch {
namespace {

constexpr size_t kMaxThinnedEntries = 1 << 17, kMaxLatestTimes = 64;

Nanos AsSpan(Nanos duration) { return std::clamp<Nanos>(duration, 0, kMaxSpan); }

template <typename T>
std::unordered_set<T> AsSet(Packed<T> values) {
  std::unordered_set<T> set;
  for (const T value : values) set.insert(value);
  return set;
}

}  // namespace

void ThinnedHistory::Feed(const Record& record) {
  switch (record.type) {
    case RecordType::kSkip:
      OnSkip(record.As<rec::Skip>());
      [[fallthrough]];
    case RecordType::kThinned:
      process_.thinned = true;
      process_.counts_steps = false;
      return;
    case RecordType::kCommandTotals:
      return OnTotals(record.As<rec::CommandTotals>());
    case RecordType::kTrend:
      return OnTrend(record.As<rec::Trend>());
    case RecordType::kSiteChanges:
      commands_.script_sites().Restore(process_, record.As<rec::SiteChanges>());
      process_.counts_steps = true;
      return;
    default:
      OnDropped(record.As<rec::Dropped>());
      Tell(audience_.OnOtherRecord, &Listener::OnOtherRecord, record);
      Tell(audience_.OnGap, &Listener::OnGap, true);
  }
}

void ThinnedHistory::OnKernel(const Record& record) {
  const Kernel* kernel = references_.FindKernel(Decode<Handle>(record.payload));
  if (kernel != nullptr && variants_.size() < kMaxThinnedEntries)
    variants_[record.id] = kernel->variant;
}

void ThinnedHistory::OnSkip(const rec::Skip& skip) {
  skipping_ = true;
  Tell(audience_.OnGap, &Listener::OnGap, false);
  for (const auto& [handle, kernel] : process_.kernels) variants_[kernel->id] = kernel->variant;
  const std::unordered_set<uint32_t> threads = AsSet(skip.threads);
  for (auto& [id, thread] : process_.threads) {
    if (!threads.contains(id)) calls_.AbandonCalls(thread);
  }
  commands_.ForgetAllBut(AsSet(skip.commands));
  references_.ForgetSpentEvents();
  references_.tensors().ForgetAllBut(AsSet(skip.tensors));
  ReleaseAllBut(skip.objects);
}

void ThinnedHistory::ReleaseAllBut(Packed<rec::Skip::Object> objects) {
  std::set<std::pair<RecordType, uint64_t>> kept;
  for (const auto& [type, id] : objects) kept.emplace(type, id);
  std::vector<std::shared_ptr<Object>> gone;
  const auto check = [&](RecordType type, const std::shared_ptr<Object>& object) {
    if (object->id != 0 && !kept.contains({type, object->id})) gone.push_back(object);
  };
  for (const auto& [handle, each] : process_.kernels) check(RecordType::kKernel, each);
  for (const auto& [handle, each] : process_.programs) check(RecordType::kProgram, each);
  for (const auto& [handle, each] : process_.samplers) check(RecordType::kSampler, each);
  for (const auto& [id, each] : process_.memory) check(RecordType::kMemory, each);
  for (const auto& each : process_.queues) check(RecordType::kQueue, each);
  for (const auto& [handle, each] : process_.contexts) check(RecordType::kContext, each);
  for (const auto& object : gone) references_.Release(*object);
}

void ThinnedHistory::OnTotals(const rec::CommandTotals& totals) {
  if (!process_.thinned || restored_.size() == kMaxThinnedEntries) return;
  Kernel kernel;
  if (const auto variant = variants_.find(totals.kernel); variant != variants_.end())
    kernel.variant = variant->second;
  const rec::Enqueue like{.api = InfoOf(totals.api).api,
                          .stack = totals.stack,
                          .kind = totals.kind,
                          .bytes = totals.bytes,
                          .global = totals.global,
                          .local = totals.local};
  const std::shared_ptr<Shape> shape =
      catalog_.InternShape(process_, like, kernel.variant ? &kernel : nullptr);
  const auto queue = std::ranges::find(process_.queues, totals.queue, &Queue::id);
  PastCommands past{.shape = shape,
                    .queue = queue != process_.queues.end() ? queue->get() : nullptr,
                    .completed = totals.completed,
                    .failed = totals.failed,
                    .moved = totals.moved,
                    .moved_timed = totals.moved_timed,
                    .times = {std::min(totals.times.count, totals.completed),
                              std::max<Nanos>(totals.times.total, 0), AsSpan(totals.times.shortest),
                              AsSpan(totals.times.longest)},
                    .deepest = totals.deepest};
  for (const Nanos duration : totals.latest) {
    if (past.latest.size() < std::min<uint64_t>(past.times.count, kMaxLatestTimes))
      past.latest.push_back(AsSpan(duration));
  }

  // The queues of a process are all timed in one way.
  const Queue* timed_on =
      past.queue != nullptr || process_.queues.empty() ? past.queue : process_.queues.front().get();
  if (past.times.count != 0)
    past.accuracy = AccuracyOf(shape->api, timed_on ? *timed_on : Queue{}, past.times.shortest);

  // After a skip, a shape that was known has its own history, of which the totals hold a copy.
  if (shape->completed == 0) restored_.insert(shape->id);
  if (restored_.contains(shape->id)) {
    shape->completed += past.completed;
    for (const Nanos duration : past.latest) shape->timing.Add(duration);
    shape->timing.count += past.times.count - past.latest.size();
  }
  shape->timing.longest = std::max(shape->timing.longest, past.times.longest);
  shape->longest_running = std::max(shape->longest_running, AsSpan(totals.longest_running));
  Tell(audience_.OnPastCommands, &Listener::OnPastCommands, past);
}

void ThinnedHistory::OnTrend(const rec::Trend& trend) {
  if (!process_.thinned) return;
  Series series;
  for (const auto& [time, highest, last] : trend.points)
    series.Append({std::min(time, process_.now), std::max(highest, last), last});
  const Device* device = trend.of == rec::Trend::Of::kTensors
                             ? references_.tensors().DeviceNumbered(trend.device)
                             : references_.Find<Device>(trend.device).get();
  Tell(audience_.OnTrend, &Listener::OnTrend, trend.of, device, series);
}

void ThinnedHistory::OnDropped(const rec::Dropped& dropped) {
  if (std::exchange(skipping_, false)) process_.calls = {};
  for (const rec::CallCount& calls : dropped.calls) process_.calls.Add(calls.api, calls.count);
  process_.dropped_until = process_.now;
  process_.last_wait = process_.records;
  process_.has_totals = std::exchange(process_.thinned, false);
  variants_ = {};
  restored_ = {};

  // For all that an earlier release tells, they made progress right up to here.
  const Nanos unknown = process_.has_totals ? 0 : process_.now;
  const auto as_past = [&](Nanos time) { return std::clamp(time, unknown, process_.now); };
  process_.counts_steps &= process_.has_totals;
  process_.still_since = as_past(dropped.last_progress);
  std::unordered_map<uint64_t, Nanos> progress;
  for (const auto& [queue, time] : dropped.progress) progress[queue] = time;
  for (const auto& queue : process_.queues) queue->last_progress = as_past(progress[queue->id]);
}

}  // namespace clwatch
