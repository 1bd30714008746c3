#include "analysis/collective/mismatch.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "analysis/collective/names.h"
#include "analysis/collective/series.h"
#include "analysis/model/times.h"

namespace clwatch::collective {
namespace {

constexpr size_t kMaxGroupsDescribed = 6;
// Ranks that differ may get through a few more calls before they stick.
constexpr uint64_t kMismatchReach = 8;

// The calls of a round by what they ask for, the commonest first.
using RequestGroups = std::vector<std::vector<const Operation*>>;

Phrase WhatDiffers(const Operation& a, const Operation& b) {
  const auto first = RequestOf(a), second = RequestOf(b);
  if (std::get<0>(first) != std::get<0>(second)) return "mismatch.operation"_phrase;
  if (a.series.kind == Series::Kind::kJoin) return "mismatch.size"_phrase;
  if (std::get<2>(first) != std::get<2>(second)) return "mismatch.type"_phrase;
  if (std::get<1>(first) != std::get<1>(second)) return "mismatch.count"_phrase;
  return std::get<3>(first) != std::get<3>(second) ? "mismatch.reduction"_phrase
                                                   : "mismatch.root"_phrase;
}

Statement DescribeRequest(const std::vector<const Operation*>& group) {
  return {"mismatch.request"_phrase,
          Subject::Of(RanksOf(group)),
          {{"function", group.front()->api}, {"arguments", NameArguments(*group.front())}}};
}

RequestGroups GroupByRequest(const Round& round) {
  RequestGroups groups;
  std::map<Request, size_t> places;
  for (const auto& [participant, operation] : round.participants) {
    const auto [place, added] = places.try_emplace(RequestOf(*operation), groups.size());
    if (added) groups.emplace_back();
    groups[place->second].push_back(operation.get());
  }
  std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.size(); });
  return groups;
}

Finding DescribeMismatch(const Round& round, const RequestGroups& groups, uint64_t later) {
  const Operation& usual = *groups[0].front();
  const Operation& odd = *groups[1].front();
  const bool tied = groups[0].size() == groups[1].size();
  const size_t participants = round.communicator->ParticipantsIn(round.series);
  const size_t unseen = participants - std::min(participants, round.participants.size());
  Finding finding{.kind = FindingKind::kCollectiveMismatch,
                  .advice = "mismatch.advice"_phrase,
                  .stack = odd.stack,
                  .stack_role = odd.command != 0 ? "enqueued" : "called",
                  .began = odd.launched};
  finding.statement = {"collective.mismatch"_phrase,
                       Subject::Of(odd.api),
                       {{"what", WhatDiffers(odd, usual)},
                        {"call", NameCall(usual)},
                        {"odd", DescribeRequest(groups[1])},
                        {"usual", DescribeRequest(groups[0])}}};
  for (size_t i = 0; i < groups.size(); ++i) {
    const std::vector<int64_t> ranks = RanksOf(groups[i]);
    if (i != 0 || tied) finding.ranks.insert(finding.ranks.end(), ranks.begin(), ranks.end());
    if (i >= kMaxGroupsDescribed) continue;
    if (i > 1)
      finding.evidence.push_back(
          {"mismatch.also"_phrase, {{"request", DescribeRequest(groups[i])}}});
    if (i != 1)
      finding.related.push_back(
          {{"mismatch.called"_phrase, Subject::Of(ranks)}, groups[i].front()->stack});
  }
  std::ranges::sort(finding.ranks);
  finding.ranks.erase(std::unique(finding.ranks.begin(), finding.ranks.end()), finding.ranks.end());

  finding.evidence.push_back(
      {"mismatch.where"_phrase, {{"communicator", NameCommunicator(*round.communicator)}}});
  if (tied) finding.evidence.emplace_back("mismatch.tied"_phrase);
  if (unseen != 0 && groups[0].size() <= groups[1].size() + unseen) {
    finding.confidence = Confidence::kLikely;
    finding.evidence.push_back({"mismatch.undecided"_phrase, {{"count", unseen}}});
  }
  if (later != 0) finding.evidence.push_back({"mismatch.later"_phrase, {{"count", later}}});
  return finding;
}

}  // namespace

void MismatchWatch::OnArrival(const std::shared_ptr<Round>& round, const Operation& operation) {
  const auto differs = [&](const auto& other) {
    return RequestOf(*other.second) != RequestOf(operation);
  };
  if (!differs(*round->participants.begin()) && !differs(*round->participants.rbegin())) return;
  if (!round_) {
    round_ = round;
    last_sequence_ = round->sequence;
  }
  const bool same_series =
      round->communicator == round_->communicator && round->series == round_->series;
  if (!same_series || round->sequence <= last_sequence_) return;
  ++later_;
  last_sequence_ = round->sequence;
}

bool MismatchWatch::Review(const WaitSearch& search, const Wait* wait, Findings& findings) {
  if (!round_) return false;
  const RequestGroups groups = GroupByRequest(*round_);
  const std::string key = "collective-mismatch/" + std::to_string(search.job.id);
  if (groups.size() < 2) {
    // The library refused the odd call.
    if (owner_ != nullptr) findings.Withdraw(*owner_, key);
    *this = {};
    return false;
  }
  const Operation& odd = *groups[1].front();
  const bool causes_wait = wait != nullptr && Causes(*wait);
  if (owner_ == nullptr) {
    if (!causes_wait && !search.finished && !IsSettled(search.now)) return false;
    owner_ = odd.member->process;
  } else if (ended_badly()) {
    return causes_wait;
  } else if (findings.Find(*owner_, key) == nullptr && !causes_wait) {
    return false;
  }
  if (causes_wait && owner_->end && !wait->first().member->process->end) {
    findings.Withdraw(*owner_, key);
    owner_ = wait->first().member->process;
  }
  Finding finding = DescribeMismatch(*round_, groups, later_);
  finding.stall = stalls_ = causes_wait && wait->limit != 0;
  if (stalls_) finding.speaks_for = search.job.ProcessIndices();
  if (odd.member->process == owner_) {
    const Command* command = owner_->commands.Find(odd.command);
    const Finding* old = findings.Find(*owner_, key);
    if (command != nullptr) finding.command = Snapshot(*owner_, *command);
    if (command == nullptr && old != nullptr) finding.command = old->command;
  }
  findings.Publish(*owner_, key, std::move(finding));
  return causes_wait;
}

std::optional<Finding> MismatchWatch::Explain(const Wait& wait) const {
  if (!round_ || !Causes(wait)) return std::nullopt;
  return DescribeMismatch(*round_, GroupByRequest(*round_), later_);
}

bool MismatchWatch::Causes(const Wait& wait) const {
  const Operation& first = wait.first();
  if (first.member->communicator != round_->communicator) return false;
  if (first.series != round_->series)
    return wait.missing_ranks.empty() || round_->series.kind == Series::Kind::kJoin;
  return first.detail.sequence >= round_->sequence &&
         first.detail.sequence <= last_sequence_ + kMismatchReach;
}

// The ranks that are yet to come decide which side is the minority, and a call may yet be refused.
// Waiting also lets one announcement say whether the round hangs.
bool MismatchWatch::IsSettled(Nanos now) const {
  const Round& round = *round_;
  const Process& process = *round.participants.begin()->second->member->process;
  if (Elapsed(round.last_activity, now) >= 2 * process.settings.stall_after) return true;
  return round.participants.size() >= round.communicator->ParticipantsIn(round.series) &&
         std::ranges::all_of(round.participants, [](const auto& participant) {
           return participant.second->state >= Operation::State::kUnobserved;
         });
}

}  // namespace clwatch::collective
