#include "analysis/job/roster.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>
#include <utility>

#include "analysis/collective/job.h"
#include "analysis/model/times.h"

namespace clwatch::job {
namespace {

using Presence = HostReport::Presence;

class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }
  size_t Find(size_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void Join(size_t a, size_t b) { parents_[Find(a)] = Find(b); }

 private:
  std::vector<size_t> parents_;
};

std::vector<ListedRank> ListRanks(const std::vector<HostReport>& hosts) {
  std::vector<ListedRank> ranks;
  Nanos first_start = INT64_MAX;  // Of the ranks that are known to live.
  for (size_t index = 0; index < hosts.size(); ++index) {
    const HostReport& host = hosts[index];
    for (const std::string_view bytes : host.ranks) {
      // What earlier runs have left may be several times as much.
      if (ranks.size() == 4 * kMaxListedRanks) return {};
      const auto snapshot = Decode<rec::RankSnapshot>(bytes);
      // One that has outlived its watchdog may be anywhere by now.
      if (host.presence == Presence::kFinished && !snapshot.ended) continue;
      if (snapshot.rank < 0 || snapshot.rank >= collective::kMaxRanks) continue;
      const Nanos now = Elapsed(Elapsed(snapshot.now, host.taken), host.placed_at);
      ranks.push_back({index, std::max<Nanos>(now, 1), snapshot});
      if (host.presence == Presence::kAnswered && !snapshot.ended)
        first_start = std::min(first_start, Elapsed(snapshot.started_ago, now));
    }
  }
  // These are of an earlier run, or of an earlier attempt of an elastic one.
  std::erase_if(ranks, [&](const ListedRank& each) {
    return each.snapshot.ended && first_start != INT64_MAX && each.now < first_start;
  });
  if (ranks.size() > kMaxListedRanks) ranks.clear();
  return ranks;
}

// If two watchdogs have a living rank of one number, these are two jobs, and only communicators
// can tell them apart.
void JoinByLauncher(const std::vector<HostReport>& hosts, const std::vector<ListedRank>& ranks,
                    DisjointSets& sets) {
  std::map<std::pair<uint64_t, int64_t>, size_t> seats;
  std::set<uint64_t> ambiguous;
  for (const ListedRank& rank : ranks) {
    const rec::RankSnapshot& snapshot = rank.snapshot;
    if (snapshot.ended || hosts[rank.host].presence != Presence::kAnswered) continue;
    if (seats.try_emplace({snapshot.launch, snapshot.launcher_rank}, rank.host).first->second !=
        rank.host)
      ambiguous.insert(snapshot.launch);
  }
  std::map<uint64_t, size_t> firsts;
  for (size_t i = 0; i < ranks.size(); ++i) {
    const uint64_t launch = ranks[i].snapshot.launch;
    if (launch != 0 && !ambiguous.contains(launch))
      sets.Join(i, firsts.try_emplace(launch, i).first->second);
  }
}

// A rank that has ended or is silent gives way to a living one of its number.
void DropReplaced(Roster& job) {
  std::set<int64_t> living, known;
  for (const ListedRank& each : job.ranks) {
    known.insert(each.snapshot.rank);
    if (!each.snapshot.ended) living.insert(each.snapshot.rank);
  }
  std::erase_if(job.ranks, [&](const ListedRank& each) {
    return each.snapshot.ended && living.contains(each.snapshot.rank);
  });
  std::erase_if(job.silent,
                [&](const ListedRank& each) { return known.contains(each.snapshot.rank); });
}

}  // namespace

std::vector<Roster> SortIntoJobs(const std::vector<HostReport>& hosts) {
  const std::vector<ListedRank> ranks = ListRanks(hosts);
  DisjointSets sets(ranks.size());
  struct Seen {
    size_t first = 0;
    uint32_t size = 0;
    bool awaited = false;
  };
  std::unordered_map<uint64_t, Seen> communicators;
  size_t members = 0;
  for (size_t i = 0; i < ranks.size(); ++i) {
    const bool silent = hosts[ranks[i].host].presence == Presence::kSilent;
    for (const std::string_view bytes : ranks[i].snapshot.members) {
      if (++members > kMaxListedMembers) return {};
      const auto member = Decode<rec::RankMember>(bytes);
      Seen& seen = communicators.try_emplace(member.key, Seen{i, member.size}).first->second;
      seen.awaited |= !silent && (member.flags & rec::RankMember::kWaiting) != 0;
      sets.Join(i, seen.first);
    }
  }
  JoinByLauncher(hosts, ranks, sets);

  std::map<size_t, Roster> jobs;
  for (size_t i = 0; i < ranks.size(); ++i) {
    Roster& job = jobs[sets.Find(i)];
    const rec::RankSnapshot& snapshot = ranks[i].snapshot;
    (hosts[ranks[i].host].presence == Presence::kSilent ? job.silent : job.ranks)
        .push_back(ranks[i]);
    if (snapshot.launch == 0) continue;
    job.id = snapshot.launch;
    job.size = std::max(job.size, snapshot.launcher_size);
  }
  for (const auto& [key, seen] : communicators) {
    Roster& job = jobs[sets.Find(seen.first)];
    job.id = std::exchange(job.has_communicators, true) ? std::min(job.id, key) : key;
    job.size = std::max<int64_t>(job.size, seen.size);
    if (seen.awaited) job.awaited.insert(key);
  }
  std::vector<Roster> sorted;
  for (auto& [root, job] : jobs) {
    DropReplaced(job);
    // Of two that have ended as one rank, the later comes first, and takes the seat.
    for (std::vector<ListedRank>* list : {&job.ranks, &job.silent}) {
      std::ranges::sort(*list, {}, [](const ListedRank& each) {
        return std::pair(each.snapshot.rank, -each.now);
      });
    }
    if (!job.ranks.empty()) sorted.push_back(std::move(job));
  }
  return sorted;
}

bool CallsAgree(const Roster& job) {
  struct Sum {
    uint32_t size = 0, members = 0;
    uint64_t digest = 0, balance = 0;
  };
  std::unordered_map<uint64_t, Sum> sums;
  for (const ListedRank& rank : job.ranks) {
    const rec::RankSnapshot& snapshot = rank.snapshot;
    if (!snapshot.ended || snapshot.loss_ago != 0 || snapshot.dropped_ago != 0) return false;
    for (const std::string_view bytes : snapshot.members) {
      const auto member = Decode<rec::RankMember>(bytes);
      Sum& sum = sums.try_emplace(member.key, Sum{member.size, 0, member.digest}).first->second;
      if (member.digest != sum.digest || member.error != 0 ||
          (member.flags & rec::RankMember::kTrimmed) != 0)
        return false;
      ++sum.members;
      sum.balance += member.balance;
    }
  }
  return std::ssize(job.ranks) == job.size && std::ranges::all_of(sums, [](const auto& entry) {
           return entry.second.members == entry.second.size && entry.second.balance == 0;
         });
}

}  // namespace clwatch::job
