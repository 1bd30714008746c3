#include "analysis/collective/wait_finding.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "analysis/collective/activity.h"
#include "analysis/collective/names.h"
#include "analysis/findings/recall.h"

namespace clwatch::collective {
namespace {

constexpr size_t kMaxDescribed = 8;

void DescribeMissingRanks(const Wait& wait, const Statement& call, Finding& finding) {
  std::vector<Activity> activities;
  for (const MissingRank& missing : wait.missing_ranks) {
    finding.ranks.push_back(missing.rank);
    const Nanos lead =
        missing.member != nullptr ? ClockLead(*missing.member, *wait.first().member) : 0;
    activities.push_back(ActivityOf(missing, wait.first().since + lead));
  }
  const auto brief = ShowActivities(wait.missing_ranks, activities, finding);
  std::ranges::sort(finding.ranks);
  const bool came = std::ranges::all_of(wait.missing_ranks, &MissingRank::came);
  finding.statement = {came ? "collective.not-finished"_phrase : "collective.not-arrived"_phrase,
                       Subject::Of(finding.ranks),
                       {{"call", call}, {"age", If(wait.limit != 0, Statement::Time{wait.age})}}};
  if (brief) brief->AddTo(finding.statement);

  const auto waits_elsewhere = [](const MissingRank& each) { return each.elsewhere != nullptr; };
  if (std::ranges::any_of(wait.missing_ranks, &MissingRank::dead)) {
    finding.advice = "collective.dead-advice"_phrase;
  } else if (std::ranges::any_of(wait.missing_ranks, waits_elsewhere)) {
    finding.advice = "collective.order-advice"_phrase;
  } else {
    finding.advice = {"collective.late-advice"_phrase, {{"placed", !finding.threads.empty()}}};
  }
}

// A few ranks that wait in the same round as the rest, but have called it from other lines, may be
// the ones that are out of step.
void ShowOddCallSites(const Wait& wait, Finding& finding) {
  constexpr size_t kMaxSites = 3;
  std::map<const Stack*, uint64_t> digests;
  std::map<uint64_t, std::vector<OperationRef>> by_site;
  for (const OperationRef& waiter : wait.waiters) {
    if (!waiter->stack) continue;
    const auto [known, added] = digests.try_emplace(waiter->stack.get());
    if (added) known->second = DigestOf(*waiter->stack);
    by_site[known->second].push_back(waiter);
  }
  if (by_site.size() < 2) return;
  std::vector<std::vector<OperationRef>> groups;
  groups.reserve(by_site.size());
  for (auto& [digest, group] : by_site) groups.push_back(std::move(group));
  std::ranges::sort(groups, {}, [](const auto& group) {
    return std::pair(group.size(), group[0]->member->job_rank);
  });
  for (size_t i = 0; i < std::min(groups.size() - 1, kMaxSites); ++i) {
    finding.related.push_back(
        {{"collective.called-elsewhere"_phrase, Subject::Of(RanksOf(groups[i]))},
         groups[i][0]->stack});
  }
  finding.stack = groups.back()[0]->stack;
}

void DescribeCycle(const Wait& wait, Finding& finding) {
  std::set<int64_t> ranks;
  std::set<Api> calls;
  bool only_messages = true;
  for (const Wait& link : wait.cycle) {
    const Operation& operation = link.first();
    const std::vector<int64_t> waiters = RanksOf(link.waiters);
    ranks.insert(waiters.begin(), waiters.end());
    const bool is_new_call = calls.insert(operation.api).second;
    only_messages = only_messages && operation.series.kind == Series::Kind::kMessages;
    if (finding.evidence.size() == kMaxDescribed) continue;
    Statement::Ranks awaited;
    for (const MissingRank& missing : link.missing_ranks) awaited.values.push_back(missing.rank);
    finding.evidence.push_back(
        {"collective.cycle-link"_phrase,
         Subject::Of(waiters),
         {{"awaited", awaited},
          {"call", NameCall(operation)},
          {"communicator", NameCommunicator(*operation.member->communicator)}}});
    if (operation.stack && is_new_call && operation.api != wait.first().api) {
      finding.related.push_back(
          {{"rank.last-seen"_phrase, {{"rank", waiters.front()}}}, operation.stack});
    }
  }
  if (wait.cycle.size() > kMaxDescribed) {
    finding.evidence.push_back(
        {"collective.more-cycle-links"_phrase, {{"count", wait.cycle.size() - kMaxDescribed}}});
  }
  finding.ranks.assign(ranks.begin(), ranks.end());
  finding.statement = {
      "collective.cycle"_phrase,
      Subject::Of(finding.ranks),
      {{"age", Statement::Time{wait.age}}, {"call", If(calls.size() == 1, *calls.begin())}}};
  finding.advice =
      only_messages ? "collective.group-advice"_phrase : "collective.order-advice"_phrase;
}

}  // namespace

Finding DescribeWait(const Wait& wait, const Process& owner) {
  const auto own = std::ranges::find(
      wait.waiters, &owner, [](const OperationRef& each) { return each->member->process; });
  const Operation& operation = own != wait.waiters.end() ? **own : wait.first();
  Finding finding{.kind = FindingKind::kCollectiveHang,
                  .severity = wait.is_error() ? Severity::kError : Severity::kNote,
                  .confidence = wait.proven ? Confidence::kProven : Confidence::kLikely,
                  .stall = wait.limit != 0,
                  .stack = operation.stack,
                  .stack_role = operation.command != 0 ? "enqueued" : "called",
                  .began = operation.launched};
  const Command* command =
      own != wait.waiters.end() ? owner.commands.Find(operation.command) : nullptr;
  if (command != nullptr) finding.command = Snapshot(owner, *command);

  const Statement call = NameCall(operation);
  const Statement::Time age{wait.age};
  const Statement::Ranks untraced{wait.untraced, wait.untraced_count};
  if (!wait.cycle.empty()) {
    DescribeCycle(wait, finding);
  } else if (!wait.missing_ranks.empty()) {
    DescribeMissingRanks(wait, call, finding);
  } else if (wait.untraced_count != 0) {
    finding.statement = {"collective.undecided"_phrase,
                         {{"call", call}, {"age", age}, {"untraced", untraced}}};
    finding.advice = "collective.undecided-advice"_phrase;
  } else {
    finding.statement = {"collective.all-arrived"_phrase, {{"call", call}, {"age", age}}};
    finding.advice = "collective.network-advice"_phrase;
    if (operation.detail.graph_launch != 0) {
      finding.confidence = Confidence::kLikely;
      finding.evidence.emplace_back("collective.unless-graph"_phrase);
    }
  }
  if (wait.untraced_count != 0) {
    finding.evidence.push_back(
        {"collective.untraced"_phrase,
         {{"untraced", untraced}, {"joining", operation.series.kind == Series::Kind::kJoin}}});
  }
  if (wait.cycle.empty()) {
    ShowOddCallSites(wait, finding);
    finding.evidence.push_back(
        {"collective.waiting"_phrase,
         Subject::Of(RanksOf(wait.waiters)),
         {{"communicator", NameCommunicator(*operation.member->communicator)},
          {"arguments", If(operation.command != 0, NameArguments(operation))}}});
  }
  if (!wait.is_error())
    finding.evidence.push_back(
        {"stall.wait-limit"_phrase, {{"limit", Statement::Time{wait.error_limit}}}});
  if (!wait.observed) finding.evidence.emplace_back("collective.only-calls-seen"_phrase);
  return finding;
}

Finding DescribeFailedWait(Finding note) {
  note.severity = Severity::kError;
  note.stall = false;
  std::erase_if(note.evidence, [](const Evidence& line) {
    return OriginalPhraseOf(line) == "stall.wait-limit"_phrase.id;
  });
  note.evidence.emplace_back("collective.wait-failed"_phrase);
  return note;
}

Statement DescribeEndOfWait(const Operation& operation, const std::vector<int64_t>& late,
                            Nanos age) {
  const bool in_cycle = std::ranges::find(late, operation.member->job_rank) != late.end();
  return {late.empty() || in_cycle ? "collective.took-long"_phrase : "collective.came-late"_phrase,
          Subject::Of(late),
          {{"call", NameCall(operation)}, {"age", Statement::Time{age}}}};
}

}  // namespace clwatch::collective
