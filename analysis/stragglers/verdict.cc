#include "analysis/stragglers/verdict.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "analysis/model/times.h"
#include "analysis/stragglers/percentile.h"

namespace clwatch::stragglers {
namespace {

constexpr Nanos kConfirmedAfter = 4 * kSecond, kOverAfter = 10 * kSecond;

void NameHost(const std::vector<rec::Lateness>& late, const std::vector<rec::Lateness>& all,
              Verdict& verdict) {
  const std::string_view host = late.front().host;
  const auto on_host = [&](const std::vector<rec::Lateness>& ranks) {
    return static_cast<size_t>(std::ranges::count(ranks, host, &rec::Lateness::host));
  };
  if (on_host(late) != late.size() || on_host(all) == all.size()) return;
  verdict.host = host;
  verdict.figures.whole_host = late.size() > 1 && on_host(all) == late.size();
}

}  // namespace

std::string Verdict::Encoded(uint64_t communicator, StackId site, Nanos began) const {
  Packer<int64_t> packed;
  for (const int64_t rank : ranks) packed.Add(rank);
  rec::Straggler record = figures;
  record.communicator = communicator;
  record.ranks = packed;
  record.host = host;
  record.site = site;
  record.began = began;
  return Encode(record);
}

std::optional<Verdict> FindStragglers(const std::vector<rec::Lateness>& all) {
  using Rank = rec::Lateness;
  if (all.size() < 2) return std::nullopt;
  // The reference may be early, so each rank is measured against the typical one. Up to half of the
  // ranks may be late.
  const int64_t usual_cost = Percentile(all, 49, &Rank::cost);
  const int64_t usual_waiting = Percentile(all, 50, &Rank::waiting);
  std::vector<Rank> late;
  for (const Rank& rank : all) {
    const int64_t cost = rank.cost - usual_cost;
    // One that waits as much as the others, but on another communicator, is held up itself.
    if (rank.steady && cost >= kMinCost && usual_waiting - rank.waiting >= cost / 2)
      late.push_back(rank);
  }
  if (late.empty()) return std::nullopt;
  const int64_t worst = std::ranges::max(late, {}, &Rank::cost).cost - usual_cost;
  std::erase_if(late, [&](const Rank& rank) { return rank.cost - usual_cost < worst / 2; });

  Verdict verdict;
  for (const Rank& rank : late) verdict.ranks.push_back(rank.job_rank);
  std::ranges::sort(verdict.ranks);
  NameHost(late, all, verdict);
  rec::Straggler& figures = verdict.figures;
  const int64_t cost = Percentile(late, 50, &Rank::cost) - usual_cost;
  figures.cost = static_cast<int32_t>(std::min<int64_t>(cost, 1000));
  figures.lag = Elapsed(Percentile(all, 49, &Rank::lag), Percentile(late, 50, &Rank::lag));
  figures.working = Percentile(late, 50, &Rank::working);
  figures.others_working = Percentile(all, 49, &Rank::working);
  if (int64_t{figures.working} - figures.others_working >= cost / 2) {
    figures.cause = rec::Straggler::Cause::kKernels;
  } else if (Elapsed(Percentile(all, 50, &Rank::queued), Percentile(late, 50, &Rank::queued)) <
             figures.lag / 2) {
    // Otherwise its GPU is behind with work that we cannot time.
    figures.cause = rec::Straggler::Cause::kHost;
  }
  return verdict;
}

Persistence::Change Persistence::See(const std::optional<Verdict>& verdict, const Sample& latest) {
  std::vector<int64_t> still;
  if (verdict) std::ranges::set_intersection(suspects_, verdict->ranks, std::back_inserter(still));
  if (!still.empty()) {
    suspects_ = std::move(still);
    last_ = latest;
    // Both in time and in collectives, so that it rests on a second sample.
    const bool lasts = Elapsed(first_.ended, latest.ended) >= kConfirmedAfter &&
                       latest.sequence >= first_.sequence + kMinComparedSamples;
    return lasts && !std::exchange(confirmed_, true) ? Change::kConfirmed : Change::kNone;
  }
  if (confirmed_ && Elapsed(last_.ended, latest.ended) < kOverAfter) return Change::kNone;
  suspects_ = verdict ? verdict->ranks : std::vector<int64_t>();
  first_ = last_ = latest;
  return std::exchange(confirmed_, false) ? Change::kOver : Change::kNone;
}

}  // namespace clwatch::stragglers
