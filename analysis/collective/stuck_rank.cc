#include "analysis/collective/stuck_rank.h"

#include <algorithm>
#include <map>

#include "analysis/apis/dialect.h"
#include "analysis/collective/activity.h"
#include "analysis/collective/launcher.h"
#include "analysis/collective/names.h"
#include "analysis/findings/inside.h"
#include "analysis/model/times.h"

namespace clwatch::collective {
namespace {

// The ranks of a job as one of its processes sees them.
struct Peers {
  int64_t own_rank = -1;
  std::map<int64_t, MissingRank> others;  // `elsewhere` is the collective that each waits in.
  bool some_untraced = false;
};

Peers PeersOf(const Job* job, const Process& process, const std::vector<const Process*>& all) {
  Peers peers;
  if (job == nullptr) {
    peers.own_rank = LauncherRankOf(process).rank;
    for (const Process* sibling : SiblingRanksOf(process, all)) {
      const int64_t rank = LauncherRankOf(*sibling).rank;
      peers.others[rank] = {rank, sibling};
    }
    return peers;
  }
  for (const auto& communicator : job->communicators) {
    peers.some_untraced |= communicator->members.size() < communicator->size;
    for (const auto& [rank, member] : communicator->members) {
      if (member.process == &process) {
        if (peers.own_rank < 0) peers.own_rank = member.job_rank;
        continue;
      }
      MissingRank& peer =
          peers.others
              .try_emplace(member.job_rank, MissingRank{member.job_rank, member.process, &member})
              .first->second;
      const std::vector<OperationRef> waiting = WaitingOperationsOf(member);
      if (!peer.elsewhere && !waiting.empty()) peer.elsewhere = waiting.front();
    }
  }
  if (!process.restored) return peers;
  peers.own_rank = process.restored->rank;
  peers.some_untraced |= job->lacks_ranks;
  for (const Process* other : job->processes) {
    const int64_t rank = other->restored->rank;
    if (rank != peers.own_rank) peers.others.try_emplace(rank, MissingRank{rank, other});
  }
  return peers;
}

// Frameworks have collective kernels of their own, which spin until the other ranks have launched
// theirs. From outside, such a kernel looks like any that hangs.
void AddPossiblyAwaited(const Process& process, std::vector<MissingRank> awaited, bool lined_up,
                        Finding& finding) {
  const rec::Settings& settings = process.settings;
  bool can_come = false, dead = false;
  std::vector<Activity> activities;
  for (MissingRank& peer : awaited) {
    const Process& other = *peer.process;
    // One that has only just ended is being killed with the rest.
    peer.dead = other.end && other.end->how != rec::End::How::kCutOff &&
                (other.host == process.host || other.restored) &&
                Elapsed(other.now, process.now) >= settings.stall_after / 2;
    dead |= peer.dead;
    can_come |= !OccupationOf(other).long_work;
    activities.push_back(ActivityOf(peer, finding.began));
    finding.ranks.push_back(peer.rank);
  }
  ShowActivities(awaited, activities, finding);
  if (!lined_up) {
    finding.evidence.push_back(
        {"collective.unless-awaits-ranks"_phrase,
         {{"awaited", Statement::Ranks{{finding.ranks.begin() + 1, finding.ranks.end()}}}}});
  }
  std::ranges::sort(finding.ranks);
  finding.confidence = Confidence::kLikely;
  if (can_come && !dead && !process.end && settings.RankWaitLimit() > settings.stall_after &&
      process.AwakeSince(finding.began) < settings.RankWaitLimit()) {
    finding.severity = Severity::kWarning;
    finding.evidence.push_back(
        {"stall.wait-limit"_phrase, {{"limit", Statement::Time{settings.RankWaitLimit()}}}});
  }
}

}  // namespace

bool IsStuckWork(const Finding& finding) {
  return !finding.resolved &&
         (finding.kind == FindingKind::kKernelHang || finding.kind == FindingKind::kTransferHang);
}

std::optional<Finding> RestateForRank(const Job* job, const Process& process,
                                      const std::vector<const Process*>& all,
                                      LaunchHistories& launches, const Finding& stuck) {
  Finding finding = stuck;
  const bool can_wait_for_peers =
      finding.kind == FindingKind::kKernelHang && DialectOf(finding.family).has_unseen_waits;
  const Peers peers = PeersOf(job, process, all);
  if (job == nullptr && (peers.others.empty() || !can_wait_for_peers)) return std::nullopt;
  finding.ranks = {peers.own_rank};

  std::vector<int64_t> waiting;
  std::vector<MissingRank> possibly_awaited;
  OperationRef collective;
  for (const auto& [rank, peer] : peers.others) {
    if (!peer.elsewhere) {
      possibly_awaited.push_back(peer);
      continue;
    }
    if (!collective) collective = peer.elsewhere;
    waiting.push_back(rank);
  }
  if (job != nullptr && collective) {
    finding.statement.phrase = "collective.rank-is-stuck"_phrase;
    finding.statement.Set("rank", static_cast<uint64_t>(peers.own_rank));
    finding.evidence.push_back({"collective.waiting-for-work"_phrase,
                                Subject::Of(waiting),
                                {{"call", NameCall(*collective)}}});
    finding.speaks_for = job->ProcessIndices();
  }
  if (!can_wait_for_peers) return finding;
  if (peers.some_untraced) finding.confidence = Confidence::kLikely;
  const bool waits_for_nobody =
      finding.severity == Severity::kNote || (finding.inside && finding.inside->polls_nothing);
  if (possibly_awaited.empty() || waits_for_nobody) return finding;
  const bool lined_up = !collective && LineUpLaunches(launches, {peers.own_rank, &process},
                                                      possibly_awaited, finding);
  AddPossiblyAwaited(process, std::move(possibly_awaited), lined_up, finding);
  return finding;
}

}  // namespace clwatch::collective
