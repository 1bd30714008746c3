#include "analysis/stragglers/lateness.h"

#include <algorithm>
#include <map>
#include <vector>

#include "analysis/model/times.h"
#include "analysis/stragglers/percentile.h"

namespace clwatch::stragglers {
namespace {

constexpr Nanos kMinComparedSpan = 3 * kSecond;
// A rank is steadily late if it lags by this much in all but a few collectives.
constexpr Nanos kMinLag = kMillisecond;
constexpr size_t kPunctualPercent = 15;
// A step may hold several collectives, with the rank late only for the first. So each kind counts
// by itself too, unless it is as rare as the barrier after a log line or a checkpoint.
constexpr size_t kMinOfKind = 20, kRarestKind = 8;

struct Paired {
  const Sample* own = nullptr;
  Nanos lag = 0;
};

int32_t Thousandths(double part, double whole) {
  return whole > 0 ? static_cast<int32_t>(std::clamp(1000 * part / whole, -1e6, 1e6)) : 0;
}

// The mean time from one collective to the next.
double PeriodOf(const Sample& first, const Sample& last) {
  return static_cast<double>(Elapsed(first.ended, last.ended)) /
         static_cast<double>(std::max<uint64_t>(last.sequence - first.sequence, 1));
}

std::vector<Paired> PairUp(const SampledRank& rank, const rec::CollectiveTimes& reference) {
  std::vector<Paired> pairs;
  auto own = rank.samples().begin();
  size_t seen = 0;
  for (const rec::CollectiveTimes::Sample& other : reference.samples) {
    while (own != rank.samples().end() && own->sequence < other.sequence) ++own;
    if (own == rank.samples().end() || ++seen > SampledRank::kMaxSamples) break;
    if (own->sequence != other.sequence) continue;
    pairs.push_back({&*own, Sane(other.duration) - own->duration});
    ++own;
  }
  return pairs;
}

}  // namespace

int32_t ShareInCollectives(const SampledRank& rank) {
  const std::deque<Sample>& samples = rank.samples();
  const size_t first = rank.FirstRecent();
  if (first == samples.size()) return 0;
  double total = 0;
  for (size_t i = first; i < samples.size(); ++i) total += static_cast<double>(samples[i].duration);
  return Thousandths(total / static_cast<double>(samples.size() - first),
                     PeriodOf(samples[first], samples.back()));
}

std::string TimesOf(const SampledRank& rank) {
  Packer<rec::CollectiveTimes::Sample> recent;
  for (size_t i = rank.FirstRecent(); i < rank.samples().size(); ++i) {
    recent.Add({rank.samples()[i].sequence, rank.samples()[i].duration});
  }
  return Encode(rec::CollectiveTimes{rank.communicator().rank, recent});
}

std::optional<Comparison> Compare(const SampledRank& rank, int64_t job_rank,
                                  const rec::CollectiveTimes& reference) {
  const std::vector<Paired> pairs = PairUp(rank, reference);
  if (pairs.size() < kMinComparedSamples) return std::nullopt;
  const Sample &first = *pairs.front().own, &last = *pairs.back().own;
  const Nanos span = Elapsed(first.ended, last.ended);
  if (span < kMinComparedSpan) return std::nullopt;
  // The time that the sampled collectives stand for.
  const double sampled_time = PeriodOf(first, last) * static_cast<double>(pairs.size());

  const auto share_of = [&](Nanos Sample::*total) {
    return Thousandths(static_cast<double>(last.*total - first.*total), static_cast<double>(span));
  };
  const auto compare_in = [&](const std::vector<Paired>& some) {
    const Nanos lag = Percentile(some, 50, &Paired::lag);
    const auto queued = [](const Paired& pair) { return pair.own->queued; };
    return Comparison{
        {.rank = rank.communicator().rank,
         .job_rank = job_rank,
         .host = rank.process().host,
         .steady = Percentile(some, kPunctualPercent, &Paired::lag) >= kMinLag,
         .lag = lag,
         .cost =
             Thousandths(static_cast<double>(lag) * static_cast<double>(some.size()), sampled_time),
         .waiting = share_of(&Sample::waited),
         .working = share_of(&Sample::worked),
         .queued = Percentile(some, 50, queued)},
        std::ranges::max(some, {}, &Paired::lag).own->site};
  };

  std::map<uint64_t, std::vector<Paired>> by_kind;
  double total_lag = 0;
  for (const Paired& pair : pairs) {
    by_kind[pair.own->kind].push_back(pair);
    total_lag += static_cast<double>(pair.lag);
  }
  Comparison best = compare_in(pairs);
  for (const auto& [kind, some] : by_kind) {
    if (some.size() < std::max(kMinOfKind, pairs.size() / kRarestKind)) continue;
    const Comparison of_kind = compare_in(some);
    if (of_kind.late() && (!best.late() || of_kind.lateness.cost > best.lateness.cost))
      best = of_kind;
  }
  best.waits_longer = Thousandths(-total_lag, sampled_time) >= kMinCost / 2;
  return best;
}

}  // namespace clwatch::stragglers
