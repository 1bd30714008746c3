#include "analysis/job/silent_hosts.h"

#include <algorithm>
#include <set>
#include <string_view>

namespace clwatch::job {

std::vector<const ListedRank*> SilentRanksIn(const collective::Wait& wait, const Roster& roster) {
  const collective::Operation& first = wait.first();
  const collective::Series& series = first.series;
  const collective::Communicator& communicator = *first.member->communicator;
  std::vector<const ListedRank*> silent;
  for (const ListedRank& rank : roster.silent) {
    bool needed =
        series.kind == collective::Series::Kind::kJoin && communicator.size == roster.size;
    for (const std::string_view bytes : rank.snapshot.members) {
      const auto member = Decode<rec::RankMember>(bytes);
      if (member.key != communicator.key) continue;
      needed = series.kind != collective::Series::Kind::kMessages || member.rank == series.from ||
               member.rank == series.to;
    }
    if (needed) silent.push_back(&rank);
  }
  return silent;
}

void AddSilentHosts(const std::vector<HostReport>& hosts, const Roster& roster,
                    const std::vector<const ListedRank*>& silent, bool all_that_lack,
                    Finding& finding) {
  constexpr size_t kMaxNamed = 4, kMaxNameSize = 100;
  if (silent.empty()) return;
  std::set<std::string_view> names;
  std::vector<int64_t> ranks;
  for (const ListedRank* rank : silent) {
    names.insert(hosts[rank->host].name.substr(0, kMaxNameSize));
    ranks.push_back(rank->snapshot.rank);
  }
  Statement::List list{.total = names.size()};
  for (const std::string_view name : names) {
    if (list.items.size() < kMaxNamed) list.items.emplace_back(name);
  }
  const Statement who{
      "job.silent-hosts"_phrase,
      {{"hosts", list}, {"count", names.size()}, {"ranks", Statement::Ranks{ranks}}}};

  // When most hosts are silent, it is likelier that we are the ones who are cut off.
  std::set<size_t> answering, all_silent;
  for (const ListedRank& rank : roster.ranks) answering.insert(rank.host);
  for (const ListedRank& rank : roster.silent) all_silent.insert(rank.host);
  if (!all_that_lack || all_silent.size() > answering.size()) {
    finding.evidence.push_back({"job.also-silent"_phrase, {{"who", who}}});
    return;
  }
  finding.statement.phrase = "job.silent"_phrase;
  finding.statement.Set("who", who);
  finding.advice = "job.silent-advice"_phrase;
  finding.confidence = Confidence::kLikely;
  finding.ranks = std::move(ranks);
  std::erase_if(finding.evidence,
                [](const Evidence& line) { return line.phrase == "collective.untraced"_phrase; });
  finding.evidence.insert(finding.evidence.begin(), Evidence{"job.unless-watchdog"_phrase});
}

}  // namespace clwatch::job
