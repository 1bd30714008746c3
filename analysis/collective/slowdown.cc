#include "analysis/collective/slowdown.h"

#include <algorithm>

#include "analysis/collective/round_time.h"
#include "analysis/model/times.h"

namespace clwatch::collective {
namespace {

constexpr size_t kMaxStretches = 256;

}  // namespace

void SlowdownWatch::Stretch::Merge(const Stretch& later) {
  if (rounds == 0) begin = later.begin;
  end = later.end;
  rounds += later.rounds;
  communication += later.communication;
  waiting += later.waiting;
  for (const auto& [rank, time] : later.waiting_for) waiting_for[rank] += time;
}

void SlowdownWatch::Add(const Round& round) {
  if (round.participants.empty() || round.participants.begin()->second->command == 0) return;
  // Without every rank, the wait for a missing one would count as communication.
  if (round.participants.size() < round.communicator->ParticipantsIn(round.series)) return;
  const RoundTime time = TimeOf(round);
  const Nanos at = round.participants.begin()->second->since;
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

SlowdownWatch::Stretch SlowdownWatch::Sum(Nanos from, Nanos to) const {
  Stretch sum;
  // The first holds the warm-up.
  for (size_t i = 1; i < stretches_.size(); ++i) {
    if (stretches_[i].end >= from && stretches_[i].begin <= to) sum.Merge(stretches_[i]);
  }
  return sum;
}

std::optional<Finding> SlowdownWatch::Restate(const Job& job, const Process& process,
                                              const Finding& slowdown) {
  if (slowdown.statement.phrase == "straggler.late"_phrase) return std::nullopt;
  if (reporter_ != &process && slowdown.began < reported_) return std::nullopt;
  reporter_ = &process;
  reported_ = process.now;
  Finding of_job = slowdown;
  // One that names the waits, copies or compiles of a rank has its cause already.
  if (of_job.statement.phrase != "slowdown.step-gained"_phrase) AddWhatGrew(of_job);
  of_job.speaks_for = job.ProcessIndices();
  // In the name of the lowest rank, so that the order of the records does not show.
  const Process& lowest = *job.communicators.front()->members.begin()->second.process;
  of_job.process = lowest.index;
  of_job.pid = lowest.pid;
  of_job.host = lowest.host;
  return of_job;
}

void SlowdownWatch::AddWhatGrew(Finding& slowdown) const {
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
    return Statement{
        "collective.change"_phrase,
        {{"before", Statement::Time{static_cast<Nanos>(std::min(earlier / before.rounds, 1e18))}},
         {"after", Statement::Time{static_cast<Nanos>(std::min(later / after.rounds, 1e18))}}}};
  };
  const double whole = growth(Elapsed(before.begin, before.end), Elapsed(after.begin, after.end));
  const double communication = growth(before.communication, after.communication);
  const double waiting = growth(before.waiting, after.waiting);
  if (whole <= 0 || after.communication + after.waiting == 0) return;

  slowdown.evidence.push_back(
      {"collective.each-call"_phrase,
       {{"communication",
         If(after.communication > 0, change(before.communication, after.communication))},
        {"waiting", change(before.waiting, after.waiting)}}});
  Phrase cause = "collective.ranks-take-turns"_phrase;
  if (std::max(communication, waiting) < whole / 3) {
    if (after.communication == 0) return;
    cause = "collective.work-between-grew"_phrase;
    slowdown.advice = "collective.profile-advice"_phrase;
  } else if (communication >= waiting) {
    cause = "collective.communication-grew"_phrase;
    slowdown.advice = "collective.links-advice"_phrase;
  } else {
    for (const auto& [rank, time] : after.waiting_for) {
      const auto earlier = before.waiting_for.find(rank);
      const double own = growth(earlier == before.waiting_for.end() ? 0 : earlier->second, time);
      if (own > waiting * 0.6) slowdown.ranks.push_back(rank);
    }
    if (!slowdown.ranks.empty()) cause = "collective.rank-is-late"_phrase;
    slowdown.statement.subject = Subject::Of(slowdown.ranks);
    slowdown.advice = "collective.straggler-advice"_phrase;
  }
  slowdown.statement.Set("why", cause);
}

}  // namespace clwatch::collective
