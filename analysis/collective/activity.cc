#include "analysis/collective/activity.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/collective/names.h"
#include "analysis/collective/occupation.h"
#include "analysis/host/last_words.h"
#include "analysis/model/mentions.h"
#include "base/notation.h"

namespace clwatch::collective {
namespace {

Statement DescribeDeath(const rec::End& end) {
  using enum rec::End::How;
  if (end.how == kExited) return {"rank.exited"_phrase, {{"status", end.code}}};
  if (end.how == kSignal) return {"rank.signalled"_phrase, {{"signal", SignalName(end.code)}}};
  return end.how == kReplaced ? "rank.replaced"_phrase : "rank.vanished"_phrase;
}

Statement DescribeFailure(const Member& member) {
  if (!member.library_failed) return {"rank.unknown-error"_phrase, {{"code", member.error}}};
  return {"rank.library-error"_phrase,
          {{"error", Statement::Result{Api::ncclCommGetAsyncError, member.error}}}};
}

bool KeepsDeviceBusy(const Process& process, const Occupation& occupation, Nanos since) {
  return occupation.last_progress > since + process.settings.stall_after / 2 &&
         process.AwakeSince(occupation.last_progress) < kSecond;
}

Activity ActivityOnHost(const Process& process, const OperationRef& latest, bool busy,
                        Nanos since) {
  Activity activity{{"rank.in-other-code"_phrase}};
  if (latest) {
    activity.detail =
        Statement{"rank.last-call"_phrase, {{"call", NameCall(*latest)}, {"busy", busy}}};
    activity.last_call = latest->stack;
  } else if (busy) {
    activity.detail = "rank.device-busy"_phrase;
  }
  const auto own = std::ranges::find_if(
      process.seen_threads, [](const ThreadGroup& group) { return !group.place.empty(); });
  if (own != process.seen_threads.end() && process.threads_seen_at >= since) {
    activity.brief = {"rank.in"_phrase, own->place};
    activity.seen = own->stack;
  }
  if (const PhaseRef& phase = process.PhaseOf(process.pid)) activity.brief.phase = *phase;
  return activity;
}

void ShowActivity(const MissingRank& rank, const Activity& activity, Finding& finding) {
  Evidence line{"rank.activity"_phrase, {{"rank", rank.rank}, {"detail", activity.detail}}};
  activity.brief.AddTo(line);
  if (rank.process != nullptr) {
    line.Set("pid", rank.process->pid);
    line.Set("host", IfAny(rank.process->host));
  }
  finding.evidence.push_back(std::move(line));
  if (activity.last_call)
    finding.related.push_back(
        {{"rank.last-seen"_phrase, {{"rank", rank.rank}}}, activity.last_call});
  if (activity.seen)
    finding.threads.push_back({{"rank.is-now"_phrase, {{"rank", rank.rank}}}, activity.seen});
}

}  // namespace

void Activity::Brief::AddTo(Statement& statement) const {
  statement.Set("doing", doing);
  statement.Set("name", IfAny(name));
  statement.Set("phase", IfAny(phase));
}

Activity ActivityOf(const MissingRank& rank, Nanos since) {
  if (rank.process == nullptr) return {{"rank.in-other-code"_phrase}, "rank.never-called"_phrase};
  const Process& process = *rank.process;
  const Member* member = rank.member;
  const OperationRef latest = member != nullptr ? member->latest : nullptr;
  const StackRef last_site = latest ? latest->stack : nullptr;

  if (const ScriptException* exception = host::FatalExceptionOf(process)) {
    const std::string place = host::PlaceOf(*exception->stack);
    return {{process.end ? "rank.dead-of"_phrase : "rank.dying-of"_phrase,
             exception->type + (place.empty() ? "" : " at " + place)},
            IfAny(exception->text),
            exception->stack};
  }
  if (rank.dead && process.end)
    return {{"rank.dead"_phrase}, DescribeDeath(*process.end), last_site};
  if (const OperationRef& other = rank.elsewhere) {
    return {{"rank.in-other-collective"_phrase},
            Statement{"rank.other-call"_phrase,
                      {{"call", NameCall(*other)},
                       {"communicator", NameCommunicator(*other->member->communicator)}}},
            other->stack};
  }
  const Occupation occupation = OccupationOf(process);
  if (const auto& work = occupation.long_work) {
    return {{"rank.behind"_phrase, work->name},
            Statement{"rank.stream-at"_phrase, {{"command", Named(work->command, work->name)}}},
            work->stack};
  }
  if (rank.behind) return {{"rank.behind"_phrase}, "rank.stream-at-earlier-work"_phrase};
  if (member != nullptr && member->error != 0)
    return {{"rank.broken"_phrase}, DescribeFailure(*member), last_site};
  if (member != nullptr && member->left)
    return {{"rank.left"_phrase}, "rank.closed-communicator"_phrase, last_site};
  if (latest && latest->state == Operation::State::kHeld) {
    return {{"rank.in-open-group"_phrase},
            Statement{"rank.last-grouped-call"_phrase, {{"call", NameCall(*latest)}}},
            last_site};
  }
  if (occupation.long_call != Api::kNone) {
    return {{"rank.in"_phrase, std::string(InfoOf(occupation.long_call).name)},
            {},
            occupation.call_stack};
  }
  return ActivityOnHost(process, latest, KeepsDeviceBusy(process, occupation, since), since);
}

std::optional<Activity::Brief> ShowActivities(const std::vector<MissingRank>& ranks,
                                              const std::vector<Activity>& activities,
                                              Finding& finding) {
  constexpr size_t kMaxGroupsShown = 8, kMaxShownApart = 2;
  std::map<Activity::Brief, std::vector<size_t>> by_brief;
  for (size_t i = 0; i < ranks.size(); ++i) by_brief[activities[i].brief].push_back(i);
  std::vector<std::vector<size_t>> groups;
  groups.reserve(by_brief.size());
  for (auto& [brief, group] : by_brief) groups.push_back(std::move(group));
  std::ranges::sort(groups, {},
                    [](const auto& group) { return std::pair(group.size(), group[0]); });

  for (size_t shown = 0; shown < std::min(groups.size(), kMaxGroupsShown); ++shown) {
    const std::vector<size_t>& group = groups[shown];
    const size_t apart = group.size() <= kMaxShownApart ? group.size() : 1;
    for (size_t i = 0; i < apart; ++i) ShowActivity(ranks[group[i]], activities[group[i]], finding);
    if (apart == group.size()) continue;
    std::vector<int64_t> alike;
    for (size_t i = apart; i < group.size(); ++i) alike.push_back(ranks[group[i]].rank);
    finding.evidence.emplace_back("rank.alike"_phrase, Subject::Of(alike));
    activities[group[0]].brief.AddTo(finding.evidence.back());
  }
  if (groups.size() > kMaxGroupsShown) {
    finding.evidence.push_back(
        {"rank.more-groups"_phrase, {{"count", groups.size() - kMaxGroupsShown}}});
  }
  return groups.size() == 1 ? std::optional(by_brief.begin()->first) : std::nullopt;
}

}  // namespace clwatch::collective
