// The finding for a wait among ranks.
#include <algorithm>

#include "analysis/apis/dialect.h"
#include "analysis/collective/names.h"
#include "analysis/collective/waits.h"
#include "analysis/model/mentions.h"
#include "base/notation.h"

namespace clwatch::collective {
namespace {

using How = rec::End::How;

constexpr size_t kMaxDescribed = 8;
constexpr const char* kOneOrderAdvice =
    "make every rank issue its collectives in one order, across all communicators";

struct Doing {
  std::string brief;   // "in other code"
  std::string detail;  // What follows it in the evidence.
  StackRef stack;
  bool dead = false;
  StackRef seen;  // Where a look at its threads has found it.
};

Doing Ending(const rec::End& end) {
  if (end.how == How::kExited) return {"dead", "it exited with status " + std::to_string(end.code)};
  if (end.how == How::kReplaced) return {"dead", "it was replaced by exec"};
  if (end.how != How::kSignal) return {"dead", "it went without exiting"};
  return {"dead", "it was ended by " + SignalName(end.code)};
}

const Call* OldestOpenCall(const Process& process) {
  const Call* oldest = nullptr;
  for (const auto& [id, thread] : process.threads) {
    for (const Call& call : thread.calls()) {
      if (oldest == nullptr || call.position < oldest->position) oldest = &call;
    }
  }
  return oldest;
}

Doing WhatItDoes(const Absentee& absentee, const Wait& wait) {
  if (absentee.process == nullptr) return {"in other code", "it has not called the library yet"};
  const Process& process = *absentee.process;
  const Member* member = absentee.member;
  const OperationRef latest = member != nullptr ? member->latest : nullptr;
  const StackRef last_site = latest ? latest->stack : nullptr;

  // One that ended after the hang was plain was merely killed with the rest.
  const Nanos lead = member != nullptr ? ClockLead(*member, *wait.first().member) : 0;
  if (process.end && process.end->how != How::kCutOff && process.end->how != How::kKilled &&
      (wait.limit == 0 || process.now - lead < wait.first().since + wait.limit)) {
    Doing doing = Ending(*process.end);
    doing.stack = last_site;
    doing.dead = true;
    return doing;
  }
  if (const OperationRef& other = absentee.elsewhere) {
    return {"in another collective", NameCall(*other) + " on " + NameClique(*other->member->clique),
            other->stack};
  }
  if (const Command* work = LongWorkOf(process)) {
    return {"behind on its GPU, in " + work->shape->Name(),
            "its stream is still at " + Mention(*work), SiteOf(process, *work)};
  }
  if (absentee.behind) {
    return {"behind on its GPU", "it has made the call, but its stream is still at earlier work"};
  }
  if (member != nullptr && member->error != 0) {
    return {"broken",
            member->library_failed
                ? "its library gave " + DescribeError(Api::ncclCommGetAsyncError, member->error)
                : "its library or GPU gave error " + std::to_string(member->error),
            last_site};
  }
  if (member != nullptr && member->left) {
    return {"gone from the communicator", "it has destroyed or aborted it", last_site};
  }
  if (latest && latest->state == Operation::State::kHeld) {
    return {"in a group that it has not ended", "its last call was " + NameCall(*latest),
            last_site};
  }
  if (const Call* call = OldestOpenCall(process)) {
    return {"in " + std::string(InfoOf(call->api).name), "", process.StackOf(call->stack)};
  }
  Doing doing{"in other code", latest ? "its last call here was " + NameCall(*latest) : "",
              last_site};
  const auto own = std::ranges::find_if(
      process.seen_threads, [](const ThreadGroup& group) { return !group.place.empty(); });
  if (own != process.seen_threads.end() && process.threads_seen_at - lead >= wait.first().since) {
    doing.brief = "in " + own->place;
    doing.seen = own->stack;
  }
  if (const PhaseRef& phase = process.PhaseOf(process.pid)) doing.brief += ", in " + *phase;
  return doing;
}

std::vector<int64_t> RanksOf(const std::vector<OperationRef>& operations) {
  std::vector<int64_t> ranks;
  for (const OperationRef& operation : operations) ranks.push_back(operation->member->job_rank);
  return ranks;
}

void DescribeAbsent(const Wait& wait, const std::string& call, Finding& finding) {
  std::set<std::string> briefs;
  bool dead = false, strayed = false;
  for (const Absentee& absentee : wait.absent) {
    finding.ranks.push_back(absentee.rank);
    const Doing doing = WhatItDoes(absentee, wait);
    briefs.insert(doing.brief);
    dead |= doing.dead;
    strayed |= absentee.elsewhere != nullptr;
    if (finding.ranks.size() > kMaxDescribed) continue;
    const std::string rank = std::to_string(absentee.rank);
    std::string text = doing.brief + (doing.detail.empty() ? "" : ": " + doing.detail);
    if (absentee.process != nullptr) text += " (" + NameProcess(*absentee.process) + ")";
    finding.evidence.push_back({"Rank " + rank, text});
    if (doing.stack) finding.related.push_back({"rank " + rank + " was last seen", doing.stack});
    if (doing.seen) finding.threads.push_back({"rank " + rank + " is now", doing.seen});
  }
  std::ranges::sort(finding.ranks);
  const bool came = std::ranges::all_of(wait.absent, &Absentee::came);
  Statement& statement = finding.statement;
  statement = {
      came ? Cause::kNotThrough : Cause::kNotCome, Subject::Of(finding.ranks), {{"call", call}}};
  if (wait.limit != 0) statement.Set("age", Statement::Time{wait.age});
  if (briefs.size() == 1) statement.Set("doing", *briefs.begin());

  if (dead) {
    finding.advice = "read that rank's own output for why it ended; the others only wait for it";
  } else if (strayed) {
    finding.advice = kOneOrderAdvice;
  } else if (!finding.threads.empty()) {
    finding.advice =
        "look at why that rank is there: a branch that only some ranks take, a data loader, a "
        "checkpoint; if it does come, raise --stall-after";
  } else {
    finding.advice =
        "look at what that rank does after its last call (clwatch attach PID, on its host): a "
        "branch that "
        "only some ranks take, a data loader, a checkpoint; if it does come, raise --stall-after";
  }
}

void DescribeCircle(const Wait& wait, Finding& finding) {
  std::set<int64_t> ranks;
  std::set<std::string_view> calls;
  bool only_messages = true;
  for (const Wait& link : wait.circle) {
    const Operation& operation = link.first();
    const std::vector<int64_t> waiters = RanksOf(link.waiters);
    ranks.insert(waiters.begin(), waiters.end());
    const bool is_new_call = calls.insert(InfoOf(operation.api).name).second;
    only_messages = only_messages && operation.line.kind == Line::Kind::kMessages;
    if (finding.evidence.size() == kMaxDescribed) continue;
    std::vector<int64_t> absent;
    for (const Absentee& absentee : link.absent) absent.push_back(absentee.rank);
    finding.evidence.push_back({"Circle", NameRanks(waiters) +
                                              (waiters.size() == 1 ? " waits for " : " wait for ") +
                                              NameRanks(absent) + " in " + NameCall(operation) +
                                              ", on " + NameClique(*operation.member->clique)});
    if (operation.stack && is_new_call && operation.api != wait.first().api) {
      finding.related.push_back({NameRanks({waiters.front()}) + " was last seen", operation.stack});
    }
  }
  if (wait.circle.size() > kMaxDescribed) {
    finding.evidence.push_back(
        {"Circle", "and " + std::to_string(wait.circle.size() - kMaxDescribed) + " more"});
  }
  finding.ranks.assign(ranks.begin(), ranks.end());
  finding.statement = {
      Cause::kCircle, Subject::Of(finding.ranks), {{"age", Statement::Time{wait.age}}}};
  if (calls.size() == 1) finding.statement.Set("call", std::string(*calls.begin()));
  finding.advice =
      only_messages
          ? "put each rank's ncclSend and ncclRecv between one ncclGroupStart and ncclGroupEnd"
          : kOneOrderAdvice;
}

}  // namespace

Finding DescribeWait(const Wait& wait, const Process& host) {
  const auto own = std::ranges::find(
      wait.waiters, &host, [](const OperationRef& each) { return each->member->process; });
  const Operation& operation = own != wait.waiters.end() ? **own : wait.first();
  Finding finding{.kind = FindingKind::kCollectiveHang,
                  .confidence = wait.proven ? Confidence::kProven : Confidence::kLikely,
                  .stall = wait.limit != 0,
                  .stack = operation.stack,
                  .stack_role = operation.command != 0 ? "enqueued" : "called",
                  .began = operation.launched};
  const Command* command =
      own != wait.waiters.end() ? host.commands.Find(operation.command) : nullptr;
  if (command != nullptr) finding.command = Snapshot(host, *command);

  const std::string call = NameCall(operation);

  const std::string untraced = NameRanks(wait.untraced, wait.untraced_count);
  finding.statement.figures = {
      {"call", call}, {"age", Statement::Time{wait.age}}, {"untraced", untraced}};
  if (!wait.circle.empty()) {
    DescribeCircle(wait, finding);
  } else if (!wait.absent.empty()) {
    DescribeAbsent(wait, call, finding);
  } else if (wait.untraced_count != 0) {
    finding.statement.cause = Cause::kUndecided;
    finding.advice =
        "collect the trace folders of all hosts, and give them to one clinspect report; with one "
        "--out on a shared file system it is decided at once";
  } else {
    finding.statement.cause = Cause::kAllCame;
    finding.advice =
        "suspect the network or a GPU: run with NCCL_DEBUG=INFO, look in each host's kernel log, "
        "and try NCCL_P2P_DISABLE=1 or NCCL_IB_DISABLE=1";
    if (operation.detail.graph_launch != 0) {
      finding.confidence = Confidence::kLikely;
      finding.evidence.push_back(
          {"Unless", "a kernel of the graph that holds it is stuck: a graph ends as a whole"});
    }
  }
  if (wait.untraced_count != 0) {
    finding.evidence.push_back(
        {"Undecided", untraced + " of the communicator: " +
                          (operation.line.kind == Line::Kind::kJoin
                               ? "not there yet, or on a host whose trace is missing"
                               : "the trace is missing, or does not cover this moment")});
  }
  const std::string arguments = NameArguments(operation);
  if (wait.circle.empty()) {
    finding.evidence.push_back(
        {"Waiting",
         NameRanks(RanksOf(wait.waiters)) + ", on " + NameClique(*operation.member->clique) +
             (arguments.empty() || operation.command == 0 ? "" : ", with " + arguments)});
  }
  if (!wait.observed) {
    finding.evidence.push_back({"Seen", "only the calls, and not whether their work has finished"});
  }
  return finding;
}

Statement DescribeEndOfWait(const Operation& operation, const std::vector<int64_t>& late,
                            Nanos age) {
  const bool in_circle = std::ranges::find(late, operation.member->job_rank) != late.end();
  return {late.empty() || in_circle ? Cause::kTookLong : Cause::kCameLate,
          Subject::Of(late),
          {{"call", NameCall(operation)}, {"age", Statement::Time{age}}}};
}

}  // namespace clwatch::collective
