#include "analysis/collective/pace.h"

#include <algorithm>

#include "analysis/model/times.h"
#include "base/notation.h"

namespace clwatch::collective {
namespace {

constexpr size_t kMaxStretches = 256;

// Whether no rank can finish before all have come.
bool NeedsAll(Api api) {
  return api == Api::ncclAllReduce || api == Api::ncclAllGather || api == Api::ncclReduceScatter ||
         api == Api::ncclAlltoAll || api == Api::ncclAllToAll || api == Api::ncclAllReduceWithBias;
}

// Sets `last` to the rank with the least of `spent`, which it returns.
template <typename Spent>
Nanos Compare(const Round& round, RoundTime& time, Spent spent) {
  Nanos least = INT64_MAX;
  double total = 0;
  for (const auto& [seat, operation] : round.seats) {
    const Nanos own = spent(*operation);
    total += own;
    if (own < least) time.last = operation->member;
    least = std::min(least, own);
  }
  const double others = round.seats.size() - 1.0;
  if (others > 0) time.waiting = std::clamp((total - least) / others - least, 0.0, 1e18);
  return least;
}

}  // namespace

RoundTime TimeOf(const Round& round) {
  const auto all = [&](auto condition) {
    return std::ranges::all_of(round.seats,
                               [&](const auto& seat) { return condition(*seat.second); });
  };
  const auto ran = [](const Operation& each) {
    return each.returned != 0 && each.state != Operation::State::kFailed && !each.detail.captured;
  };
  if (round.seats.empty() || !all(ran)) return {};
  const Operation& first = *round.seats.begin()->second;

  RoundTime time;
  if (all([](const Operation& each) { return each.duration > 0; })) {
    time.communication = Compare(round, time, [](const Operation& each) { return each.duration; });
  } else {
    const auto lead = [&](const Operation& each) { return ClockLead(*each.member, *first.member); };
    const Nanos least = Compare(round, time, [&](const Operation& each) {
      return first.launched - Sane(each.launched - lead(each));
    });
    // Calls that all last until the latest has begun evidently do the work themselves.
    const Nanos latest = first.launched - least;
    const auto blocks = [&](const Operation& each) {
      return !each.followed && each.returned - lead(each) >= latest;
    };
    time.by_host = true;
    if (round.seats.size() > 1 && all(blocks)) {
      for (const auto& [seat, each] : round.seats) {
        if (each->member == time.last) time.communication = Elapsed(each->launched, each->returned);
      }
    }
  }
  if (!NeedsAll(first.api) || round.seats.size() < 2) return {time.communication, time.by_host};
  return time;
}

void Pace::Stretch::Merge(const Stretch& later) {
  if (rounds == 0) begin = later.begin;
  end = later.end;
  rounds += later.rounds;
  communication += later.communication;
  waiting += later.waiting;
  for (const auto& [rank, time] : later.waiting_for) waiting_for[rank] += time;
}

void Pace::Add(const Round& round) {
  if (round.seats.empty() || round.seats.begin()->second->command == 0) return;
  const RoundTime time = TimeOf(round);
  const Nanos at = round.seats.begin()->second->since;
  if (stretches_.empty() || Elapsed(stretches_.back().begin, at) >= length_) {
    const Nanos begin = stretches_.empty() ? at : stretches_.back().end;
    stretches_.push_back({begin, begin});
  }
  Stretch& open = stretches_.back();
  open.end = std::max(open.end, at);
  ++open.rounds;
  open.communication += time.communication.value_or(0);
  open.waiting += time.waiting;
  if (time.last != nullptr) open.waiting_for[time.last->job_rank] += time.waiting;

  if (stretches_.size() < kMaxStretches) return;
  std::vector<Stretch> halved(kMaxStretches / 2);
  for (size_t i = 0; i < kMaxStretches; ++i) halved[i / 2].Merge(stretches_[i]);
  stretches_ = std::move(halved);
  length_ = Elapsed(stretches_.front().begin, at) / static_cast<Nanos>(stretches_.size());
}

Pace::Stretch Pace::Sum(Nanos from, Nanos to) const {
  Stretch sum;
  // The first holds the warm-up.
  for (size_t i = 1; i < stretches_.size(); ++i) {
    if (stretches_[i].end >= from && stretches_[i].begin <= to) sum.Merge(stretches_[i]);
  }
  return sum;
}

void Pace::Explain(Finding& slowdown) const {
  if (stretches_.empty()) return;
  const Nanos end = stretches_.back().end;
  const Nanos part = Elapsed(slowdown.began, end) / 4;
  const Stretch before = Sum(slowdown.began - part, slowdown.began + part / 2);
  const Stretch after = Sum(end - part, end);
  if (before.rounds == 0 || after.rounds == 0) return;
  const auto growth = [&](double earlier, double later) {
    return later / after.rounds - earlier / before.rounds;
  };
  const auto change = [&](double earlier, double later) {
    return DurationChange(earlier / before.rounds, later / after.rounds);
  };
  const double whole = growth(Elapsed(before.begin, before.end), Elapsed(after.begin, after.end));
  const double communication = growth(before.communication, after.communication);
  const double waiting = growth(before.waiting, after.waiting);
  if (whole <= 0 || after.communication + after.waiting == 0) return;

  std::string text = "waiting for the last rank " + change(before.waiting, after.waiting);
  if (after.communication > 0) {
    text = "communication " + change(before.communication, after.communication) + "; " + text;
  }
  slowdown.evidence.push_back({"Each call", text});
  Cause cause = Cause::kRanksTakeTurns;
  if (std::max(communication, waiting) < whole / 3) {
    if (after.communication == 0) return;
    cause = Cause::kWorkBetweenGrew;
    slowdown.advice =
        "profile what the ranks do between their collectives, on the host and the GPU";
  } else if (communication >= waiting) {
    cause = Cause::kCommunicationGrew;
    slowdown.advice =
        "look at the links and what shares them; clinspect diff against a good run shows the NCCL, "
        "RCCL and HSA settings";
  } else {
    for (const auto& [rank, time] : after.waiting_for) {
      const auto earlier = before.waiting_for.find(rank);
      const double own = growth(earlier == before.waiting_for.end() ? 0 : earlier->second, time);
      if (own > waiting * 0.6) slowdown.ranks.push_back(rank);
    }
    if (!slowdown.ranks.empty()) cause = Cause::kRankIsLate;
    slowdown.statement.subject = Subject::Of(slowdown.ranks);
    slowdown.advice =
        "look at what makes a rank late: its input, its processors, or its GPU's temperature and "
        "clocks; clinspect stats compares the ranks";
  }
  slowdown.statement.Set("why", cause);
}

}  // namespace clwatch::collective
