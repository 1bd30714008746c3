#include "analysis/pace/throughput.h"

#include <algorithm>

#include "analysis/model/times.h"

namespace clwatch {

void Throughput::OnCommandEnd(const Process& process, const Command& command) {
  if (command.outcome != Command::Outcome::kCompleted) return;
  Series& series = completed_[process.index];
  series.Set(process.now, series.points().empty() ? 1 : series.points().back().last + 1);
}

void Throughput::OnTrend(const Process& process, rec::Trend::Of what, const Device*,
                         const Series& series) {
  if (what == rec::Trend::Of::kCommands) completed_[process.index] = series;
}

std::vector<Throughput::Stretch> Throughput::Of(const Process& process, size_t count) const {
  const auto found = completed_.find(process.index);
  if (found == completed_.end()) return {};
  const std::vector<Series::Point>& points = found->second.points();
  // A point's commands ended between its time and the next point's, but within a few times the
  // usual distance of points: a longer gap is idleness.
  const auto completed_by = [&](Nanos time) -> uint64_t {
    const auto next = std::ranges::upper_bound(points, time, {}, &Series::Point::time);
    if (next == points.begin()) return 0;
    const auto point = next - 1;
    const uint64_t before = point == points.begin() ? 0 : std::min((point - 1)->last, point->last);
    const Nanos usual = Elapsed(points.front().time, process.now) / std::ssize(points);
    const Nanos length =
        std::min(Elapsed(point->time, next != points.end() ? next->time : process.now),
                 4 * std::min(usual, INT64_MAX / 4));
    const Nanos part = Elapsed(point->time, time);
    if (part >= length) return point->last;
    return before +
           static_cast<uint64_t>(static_cast<double>(point->last - before) * part / length);
  };
  const Nanos duration = Elapsed(process.started, process.now) / static_cast<Nanos>(count) + 1;
  std::vector<Stretch> stretches;
  for (uint64_t done = 0; stretches.size() < count;) {
    const Nanos begin = process.started + duration * std::ssize(stretches);
    const uint64_t by_end = std::max(done, completed_by(begin + duration));
    stretches.push_back({begin, duration, by_end - done});
    done = by_end;
  }
  return stretches;
}

}  // namespace clwatch
