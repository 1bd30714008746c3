#include "report/device_total.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>

namespace clwatch {
namespace {

// Past this many shapes, new ones are told apart only by their kernel.
constexpr size_t kMaxShapesInTotal = 8192;
constexpr size_t kMaxTimeSamples = 32;

uint64_t HashOfWork(const Shape& shape) {
  return shape.variant ? std::hash<std::string>{}(shape.variant->name)
                       : static_cast<uint64_t>(shape.api);
}

uint64_t HashWithSizes(uint64_t hash, const Shape& shape) {
  const auto mix = [&hash](uint64_t size) { hash = (hash ^ size) * 0x100000001b3; };
  std::ranges::for_each(shape.global, mix);
  std::ranges::for_each(shape.local, mix);
  mix(shape.bytes);
  return hash;
}

// The times of similar commands.
struct TimePool {
  std::vector<Nanos> samples;
  TimeAccuracy accuracy{};
  double usual = 0;

  // A time may include loading the kernel, or a pause of the host between the events. So that such
  // a one is not multiplied, this is the mean of those that are near the median or below it.
  void FindUsual() {
    if (samples.empty()) return;
    std::ranges::sort(samples);
    const auto end = std::ranges::upper_bound(samples, 4 * samples[(samples.size() - 1) / 2]);
    usual = std::accumulate(samples.begin(), end, 0.0) / static_cast<double>(end - samples.begin());
  }
};

}  // namespace

std::string_view DeviceTotal::Sum::Accuracy() const {
  if (partial) return "partial";
  if (upper_bound) return estimated ? "estimated upper bound" : "upper bound";
  return estimated ? "estimate" : "measured";
}

DeviceTotal::Group& DeviceTotal::GroupOf(const Process& process, const Shape& shape) {
  uint64_t key = uint64_t{process.index} << 32 | shape.id;
  if (groups_.size() >= kMaxShapesInTotal && !groups_.contains(key))
    key = HashOfWork(shape) | uint64_t{1} << 63;
  const auto [entry, added] = groups_.try_emplace(key);
  Group& group = entry->second;
  if (added) {
    group.work = HashOfWork(shape);
    group.work_and_sizes = HashWithSizes(group.work, shape);
  }
  return group;
}

void DeviceTotal::Add(const Process& process, const PastCommands& past) {
  const rec::CommandKind kind = past.shape->kind;
  if (past.times.count == 0 && (past.completed == 0 || kind == rec::CommandKind::kMarker ||
                                kind == rec::CommandKind::kBarrier))
    return;
  Group& group = GroupOf(process, *past.shape);
  group.timed += past.times.count;
  group.untimed += past.completed - past.times.count;
  group.total += static_cast<double>(past.times.total);
  for (const Nanos duration : past.latest) {
    if (group.samples.size() < kMaxTimeSamples) group.samples.push_back(duration);
  }
  group.accuracy = std::max(group.accuracy, past.accuracy);
}

void DeviceTotal::Add(const Process& process, const Command& command) {
  if (!command.timed() && !command.does_work()) return;
  Group& group = GroupOf(process, *command.shape);
  if (!command.timed()) {
    ++group.untimed;
    return;
  }
  ++group.timed;
  group.total += static_cast<double>(command.duration);
  if (group.samples.size() < kMaxTimeSamples) {
    group.samples.push_back(command.duration);
  } else {
    // Reservoir sampling, with a hash in place of chance so that every view gets the same result.
    const uint64_t place = ((group.timed * 0x9e3779b97f4a7c15) >> 24) % group.timed;
    if (place < kMaxTimeSamples) group.samples[place] = command.duration;
  }
  group.accuracy = std::max(group.accuracy, command.accuracy());
}

DeviceTotal::Sum DeviceTotal::Result() const {
  std::map<uint64_t, TimePool> by_shape, by_sizes, by_work;
  for (const auto& [key, group] : groups_) {
    for (TimePool* pool : {&by_shape[key], &by_sizes[group.work_and_sizes], &by_work[group.work]}) {
      pool->samples.insert(pool->samples.end(), group.samples.begin(), group.samples.end());
      pool->accuracy = std::max(pool->accuracy, group.accuracy);
    }
  }
  for (auto* pools : {&by_shape, &by_sizes, &by_work}) {
    for (auto& [key, pool] : *pools) pool.FindUsual();
  }
  Sum sum;
  double all = 0;
  std::map<TimeAccuracy, double> by_accuracy;
  for (const auto& [key, group] : groups_) {
    const TimePool* like = &by_shape[key];
    if (like->samples.size() < 3) like = &by_sizes[group.work_and_sizes];
    // One time alone says little of a kernel that is short at other sizes.
    const TimePool& work = by_work[group.work];
    if (like->samples.size() < (work.accuracy != TimeAccuracy::kMeasured ? 2U : 1U)) like = &work;

    const double time = group.total + like->usual * static_cast<double>(group.untimed);
    sum.estimated = sum.estimated || group.untimed != 0;
    sum.partial = sum.partial || like->samples.empty();
    all += time;
    by_accuracy[like->accuracy] += time;
  }
  constexpr double kLongestSum = 9e18;
  sum.time = static_cast<Nanos>(std::min(all, kLongestSum));
  sum.estimated = sum.estimated || by_accuracy[TimeAccuracy::kEstimate] > all / 4;
  sum.upper_bound = !sum.partial && by_accuracy[TimeAccuracy::kUpperBound] > all / 4;
  return sum;
}

}  // namespace clwatch
