#include "analysis/collective/mismatch.h"

#include <algorithm>
#include <tuple>

#include "analysis/collective/names.h"
#include "base/units.h"

namespace clwatch::collective {
namespace {

constexpr size_t kMaxCampsDescribed = 6;

auto RequestOf(const Operation& operation) {
  Api api = operation.api;
  if (api == Api::ncclBcast) api = Api::ncclBroadcast;
  if (api == Api::ncclAllToAll) api = Api::ncclAlltoAll;
  if (api == Api::ncclAllToAllv) api = Api::ncclAlltoAllv;
  // Any signal meets any wait.
  const rec::Collective detail =
      operation.line.call == Api::kNone ? operation.detail : rec::Collective{};
  // A send meets a receive, and there are several ways to join and to leave.
  const bool collective = operation.line.kind == Line::Kind::kCollectives;
  return std::tuple(collective ? api : Api::kNone, detail.count, detail.type,
                    std::min(detail.op, nccl::kBuiltInOps), collective ? detail.peer : 0);
}

std::string WhatDiffers(const Operation& a, const Operation& b) {
  const auto first = RequestOf(a), second = RequestOf(b);
  if (std::get<0>(first) != std::get<0>(second)) return "operation";
  if (a.line.kind == Line::Kind::kJoin) return "number of ranks";
  if (std::get<2>(first) != std::get<2>(second)) return "type";
  if (std::get<1>(first) != std::get<1>(second)) return "count";
  return std::get<3>(first) != std::get<3>(second) ? "reduction" : "root";
}

std::vector<int64_t> RanksOf(const std::vector<const Operation*>& camp) {
  std::vector<int64_t> ranks;
  for (const Operation* operation : camp) ranks.push_back(operation->member->job_rank);
  return ranks;
}

std::string Request(const std::vector<const Operation*>& camp) {
  return NameRanks(RanksOf(camp)) + " called " + std::string(InfoOf(camp.front()->api).name) +
         " with " + NameArguments(*camp.front());
}

}  // namespace

bool AskAlike(const Operation& a, const Operation& b) { return RequestOf(a) == RequestOf(b); }

Camps CampsOf(const Round& round) {
  Camps camps;
  std::map<decltype(RequestOf(Operation())), size_t> places;
  for (const auto& [seat, operation] : round.seats) {
    const auto [place, added] = places.try_emplace(RequestOf(*operation), camps.size());
    if (added) camps.emplace_back();
    camps[place->second].push_back(operation.get());
  }
  std::ranges::stable_sort(camps, std::greater(), [](const auto& camp) { return camp.size(); });
  return camps;
}

Finding DescribeMismatch(const Round& round, const Camps& camps, uint64_t later) {
  const Operation& usual = *camps[0].front();
  const Operation& odd = *camps[1].front();
  const bool tied = camps[0].size() == camps[1].size();
  const size_t seats = round.clique->SeatsOn(round.line);
  const size_t unseen = seats - std::min(seats, round.seats.size());
  Finding finding{.kind = FindingKind::kCollectiveMismatch,
                  .advice =
                      "make every rank issue the same calls in the same order: look for a "
                      "branch, a batch or a tensor's shape that depends on the rank",
                  .stack = odd.stack,
                  .stack_role = odd.command != 0 ? "enqueued" : "called",
                  .began = odd.launched};
  finding.statement = {Cause::kMismatch,
                       Subject::Of(odd.api),
                       {{"what", WhatDiffers(odd, usual)},
                        {"call", NameCall(usual)},
                        {"odd", Request(camps[1])},
                        {"usual", Request(camps[0])}}};
  for (size_t i = 0; i < camps.size(); ++i) {
    const std::vector<int64_t> ranks = RanksOf(camps[i]);
    if (i != 0 || tied) finding.ranks.insert(finding.ranks.end(), ranks.begin(), ranks.end());
    if (i >= kMaxCampsDescribed) continue;
    if (i > 1) finding.evidence.push_back({"Also", Request(camps[i])});
    if (i != 1) finding.related.push_back({NameRanks(ranks) + " called", camps[i].front()->stack});
  }
  std::ranges::sort(finding.ranks);
  finding.ranks.erase(std::unique(finding.ranks.begin(), finding.ranks.end()), finding.ranks.end());

  finding.evidence.push_back({"Where", NameClique(*round.clique)});
  if (tied) {
    finding.evidence.push_back({"Which", "neither side has a majority, so all are listed"});
  }
  if (unseen != 0 && camps[0].size() <= camps[1].size() + unseen) {
    finding.confidence = Confidence::kLikely;
    finding.evidence.push_back(
        {"Undecided",
         "which side is the odd one: no such call is known of " + Counted(unseen, "rank")});
  }
  if (later != 0) {
    finding.evidence.push_back(
        {"Later", Counted(later, "more call differs", "more calls differ") +
                      "; a rank that skips one call is out of step from then on"});
  }
  return finding;
}

}  // namespace clwatch::collective
