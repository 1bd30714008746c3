// collective-hang and collective-mismatch, and the slowdown of a job. One rule, because each is an
// event of a whole job that is reported once: a mismatch that hangs is not also a hang.
#include <algorithm>

#include "analysis/collective/ledger.h"
#include "analysis/collective/mismatch.h"
#include "analysis/collective/names.h"
#include "analysis/collective/pace.h"
#include "analysis/collective/waits.h"
#include "analysis/model/times.h"
#include "analysis/rule.h"

namespace clwatch::collective {
namespace {

constexpr Nanos kReviewPeriod = 40 * kMillisecond;
// Ranks that differ may get through a few more calls before they stick.
constexpr uint64_t kMismatchReach = 8;

struct Hang {
  const Process* host = nullptr;
  std::string key;
  OperationRef watched;  // The hang lasts as long as this waits.
  Nanos since = 0;
  std::vector<Absentee> absent;
  bool undecided = false;
};

struct Mismatch {
  std::shared_ptr<Round> round;
  uint64_t later = 0, last_sequence = 0;
  const Process* host = nullptr;  // Null until it is published.
  bool stalls = false;
};

struct Verdicts {
  Nanos reviewed = 0;
  std::optional<Hang> hang;
  std::optional<Mismatch> mismatch;
  // After a hang that did not end well, all that waits on these is its aftermath.
  std::set<const Clique*> broken;
  Pace pace;
  const Process* slowdown_host = nullptr;
  Nanos slowdown_seen = 0;
};

bool IsWaiting(const Operation& operation) {
  const auto& open = operation.member->open;
  return !operation.over() && std::ranges::any_of(open, [&](const OperationRef& each) {
    return each.get() == &operation;
  });
}

bool FollowsFrom(const Wait& wait, const Mismatch& mismatch) {
  const Round& round = *mismatch.round;
  const Operation& first = wait.first();
  if (first.member->clique != round.clique) return false;
  if (first.line != round.line) return wait.absent.empty() || round.line.kind == Line::Kind::kJoin;
  return first.detail.sequence >= round.sequence &&
         first.detail.sequence <= mismatch.last_sequence + kMismatchReach;
}

bool IsStuckWork(const Finding& finding) {
  return !finding.resolved &&
         (finding.kind == FindingKind::kKernelHang || finding.kind == FindingKind::kTransferHang);
}

// Null unless its device or its thread is in a call that needs other ranks.
const Operation* CurrentOf(const Member& member) {
  using enum Operation::State;
  const Operation* first = member.open.empty() ? nullptr : member.open.front().get();
  return first != nullptr && (first->state == kRunning || first->state == kInCall) ? first
                                                                                   : nullptr;
}

// Streams share the device's few queues, so work may stand behind another stream's collective.
bool MayBeBehindCollective(const Job& job, const Process& process, const CommandSnapshot& work) {
  for (const auto& clique : job.cliques) {
    for (const auto& [rank, member] : clique->members) {
      const Operation* current = member.process == &process ? CurrentOf(member) : nullptr;
      if (current != nullptr && current->command != 0 && current->command < work.id) return true;
    }
  }
  return false;
}

// Names the rank whose work is stuck, and those that wait for it.
Finding OfRank(const Job& job, const Process& process, Finding finding) {
  for (const auto& clique : job.cliques) {
    const Member* own = nullptr;
    const Operation* awaited = nullptr;
    std::vector<int64_t> waiting;
    for (const auto& [rank, member] : clique->members) {
      if (member.process == &process) {
        own = &member;
      } else if (const Operation* current = CurrentOf(member)) {
        awaited = current;
        waiting.push_back(member.job_rank);
      }
    }
    if (own == nullptr) continue;
    finding.ranks = {own->job_rank};
    if (awaited == nullptr) continue;
    finding.statement.cause = Cause::kRankIsStuck;
    finding.statement.Set("rank", static_cast<uint64_t>(own->job_rank));
    finding.evidence.push_back({"Waiting", NameRanks(waiting) + ", in " + NameCall(*awaited)});
    break;
  }
  return finding;
}

class Collectives : public LedgerListener<Rule> {
 public:
  bool ClaimsCommand(const Process&, const Command& command) override {
    return command.shape->kind == rec::CommandKind::kCollective;
  }

  // The calls that wait for no other rank are left to the rule for any call that does not return.
  bool ClaimsCall(const Process& process, const Call& call) override {
    if (!IsCollectiveApi(call.api)) return false;
    const bool alone = call.api == Api::ncclCommAbort || call.api == Api::ncclGetUniqueId;
    return !alone || IsStuck(process);
  }

  // Ranks keep in step, so each sees the same slowdown. The first to see it speaks for all.
  bool Withholds(const Process& process, const Finding& finding) override {
    if (finding.kind == FindingKind::kExitHang) return IsStuck(process);
    const Job* job = JobOf(process);
    if (job != nullptr && IsStuckWork(finding) && finding.likeliest())
      return MayBeBehindCollective(*job, process, *finding.likeliest());
    if (job == nullptr || finding.kind != FindingKind::kSlowdown) return false;
    const Verdicts& verdicts = verdicts_[job->id];
    return verdicts.slowdown_host != &process && finding.began < verdicts.slowdown_seen;
  }

  // It speaks in the name of the lowest rank, so that the order of the records does not show.
  std::optional<Finding> Replaces(const Process& process, const Finding& finding) override {
    const Job* job = JobOf(process);
    if (job != nullptr && IsStuckWork(finding)) return OfRank(*job, process, finding);
    if (job == nullptr || finding.kind != FindingKind::kSlowdown) return std::nullopt;
    Verdicts& verdicts = verdicts_[job->id];
    verdicts.slowdown_host = &process;
    verdicts.slowdown_seen = process.now;
    Finding of_job = finding;
    verdicts.pace.Explain(of_job);
    const Process& lowest = *job->cliques.front()->members.begin()->second.process;
    of_job.process = lowest.index;
    of_job.pid = lowest.pid;
    of_job.host = lowest.host;
    return of_job;
  }

  void OnTick(const Process& process) override {
    const Job* job = JobOf(process);
    if (job == nullptr) return;
    Advance(process);
    if (Elapsed(verdicts_[job->id].reviewed, now()) >= kReviewPeriod) Review(*job, false);
  }

  void OnEnd(const Process& process) override {
    const Job* job = JobOf(process);
    if (job == nullptr) return;
    Advance(process);
    const auto ended = [](const Process* each) { return each->end.has_value(); };
    Review(*job, std::ranges::all_of(job->processes, ended));
  }

  void OnFinish() override {
    for (const auto& [id, job] : jobs()) Review(job, /*finished=*/true);
  }

 private:
  void OnArrival(const Job& job, const std::shared_ptr<Round>& round,
                 const Operation& operation) override {
    const auto differs = [&](const auto& seat) { return !AskAlike(*seat.second, operation); };
    if (!differs(*round->seats.begin()) && !differs(*round->seats.rbegin())) return;
    std::optional<Mismatch>& mismatch = verdicts_[job.id].mismatch;
    if (!mismatch) mismatch = {round, 0, round->sequence};
    const bool same_line =
        round->clique == mismatch->round->clique && round->line == mismatch->round->line;
    if (!same_line || round->sequence <= mismatch->last_sequence) return;
    ++mismatch->later;
    mismatch->last_sequence = round->sequence;
  }

  void OnRound(const Job& job, const Round& round) override { verdicts_[job.id].pace.Add(round); }

  void OnJobGone(const Job& job) override {
    const auto node = verdicts_.extract(job.id);
    if (!node || !node.mapped().hang) return;
    // The job that it joins finds the hang again.
    const Hang& hang = *node.mapped().hang;
    if (!hang.host->end) findings().Withdraw(*hang.host, hang.key);
  }

  bool IsStuck(const Process& process) {
    const Job* job = JobOf(process);
    if (job == nullptr) return false;
    const Verdicts& verdicts = verdicts_[job->id];
    return verdicts.hang || !verdicts.broken.empty() ||
           (verdicts.mismatch && verdicts.mismatch->stalls);
  }

  void Review(const Job& job, bool finished) {
    Verdicts& verdicts = verdicts_[job.id];
    verdicts.reviewed = now();
    Tidy(job);
    ConcludeHang(job, verdicts);
    std::optional<Wait> wait = FindRootWait({job, processes(), verdicts.broken, now(), finished});
    const bool explained = ReviewMismatch(job, verdicts, wait ? &*wait : nullptr, finished) ||
                           (wait && IsForStuckWork(job, verdicts, *wait));
    if (explained && verdicts.hang) {
      findings().Withdraw(*verdicts.hang->host, verdicts.hang->key);
      verdicts.hang.reset();
    }
    if (wait && !explained) PublishHang(verdicts, *wait);
  }

  // The hang of a kernel is then the root. Its finding is due at about the same time, so it is
  // given a while to come.
  bool IsForStuckWork(const Job& job, Verdicts& verdicts, const Wait& wait) {
    for (const Absentee& absentee : wait.absent) {
      if (absentee.process == nullptr || absentee.elsewhere) return false;
      const Process& process = *absentee.process;
      const bool found = std::ranges::any_of(
          findings().Of(process), [](const Finding* each) { return IsStuckWork(*each); });
      const bool due = !verdicts.hang && !process.end && LongWorkOf(process) != nullptr &&
                       wait.age < wait.limit + process.settings.stall_after;
      if (!found && !due) return false;
      if (found && process.end) Break(job, verdicts);
    }
    return !wait.absent.empty();
  }

  static void Break(const Job& job, Verdicts& verdicts) {
    for (const auto& clique : job.cliques) verdicts.broken.insert(clique.get());
  }

  // Resolves a hang that is over, and freezes one that will never be.
  void ConcludeHang(const Job& job, Verdicts& verdicts) {
    if (!verdicts.hang) return;
    const Hang& hang = *verdicts.hang;
    const Operation& watched = *hang.watched;
    if (IsWaiting(watched)) {
      // Another host's trace may yet decide it.
      if (!hang.host->end || hang.undecided) return;
      Break(job, verdicts);
    } else if (watched.state == Operation::State::kFailed ||
               (watched.followed && std::ranges::any_of(hang.absent, DiedAway))) {
      Break(job, verdicts);
    } else if (const Finding* finding = findings().Find(*hang.host, hang.key)) {
      const Nanos age = watched.member->process->AwakeSince(hang.since);
      findings().Resolve(*hang.host, hang.key, DescribeEndOfWait(watched, finding->ranks, age));
    }
    verdicts.hang.reset();
  }

  static bool DiedAway(const Absentee& absentee) {
    return absentee.process != nullptr && absentee.process->end &&
           absentee.process->end->how != rec::End::How::kExited;
  }

  void PublishHang(Verdicts& verdicts, const Wait& wait) {
    if (!verdicts.hang) {
      // Under a rank that lives, if there is one: only that can be killed for it.
      auto waiter = std::ranges::find_if(
          wait.waiters, [](const OperationRef& each) { return !each->member->process->end; });
      if (waiter == wait.waiters.end()) waiter = wait.waiters.begin();
      verdicts.hang = {(*waiter)->member->process, "collective-hang/" + std::to_string(++hangs_),
                       *waiter, (*waiter)->since};
    } else if (findings().Find(*verdicts.hang->host, verdicts.hang->key) == nullptr) {
      return;  // Its process has been reported and forgotten.
    }
    Hang& hang = *verdicts.hang;
    hang.absent = wait.absent;
    hang.undecided = wait.untraced_count != 0;
    findings().Publish(*hang.host, hang.key, DescribeWait(wait, *hang.host));
  }

  // Whether the mismatch accounts for the wait.
  bool ReviewMismatch(const Job& job, Verdicts& verdicts, const Wait* wait, bool finished) {
    if (!verdicts.mismatch) return false;
    Mismatch& mismatch = *verdicts.mismatch;
    const Round& round = *mismatch.round;
    const Camps camps = CampsOf(round);
    const std::string key = "collective-mismatch/" + std::to_string(job.id);
    if (camps.size() < 2) {
      // The library refused the odd call.
      if (mismatch.host != nullptr) findings().Withdraw(*mismatch.host, key);
      verdicts.mismatch.reset();
      return false;
    }
    const bool explains = wait != nullptr && FollowsFrom(*wait, mismatch);
    if (mismatch.host == nullptr) {
      if (!explains && !finished && !IsSettled(round)) return false;
      mismatch.host = camps[1].front()->member->process;
    } else if (mismatch.host->end && mismatch.stalls) {
      if (explains) Break(job, verdicts);
      return explains;
    } else if (findings().Find(*mismatch.host, key) == nullptr && !explains) {
      return false;
    }
    if (explains && mismatch.host->end && !wait->first().member->process->end) {
      findings().Withdraw(*mismatch.host, key);
      mismatch.host = wait->first().member->process;
    }
    Finding finding = DescribeMismatch(round, camps, mismatch.later);
    finding.stall = mismatch.stalls = explains && wait->limit != 0;
    const Operation& odd = *camps[1].front();
    if (odd.member->process == mismatch.host) {
      const Command* command = mismatch.host->commands.Find(odd.command);
      const Finding* old = findings().Find(*mismatch.host, key);
      if (command != nullptr) finding.command = Snapshot(*mismatch.host, *command);
      if (command == nullptr && old != nullptr) finding.command = old->command;
    }
    findings().Publish(*mismatch.host, key, std::move(finding));
    return explains;
  }

  // Those who are yet to come decide which side is the odd one, and a call may yet be refused. If
  // the round hangs, that is said in the same breath.
  bool IsSettled(const Round& round) const {
    const Process& process = *round.seats.begin()->second->member->process;
    if (Elapsed(round.stirred, now()) >= 2 * process.settings.stall_after) return true;
    return round.seats.size() >= round.clique->SeatsOn(round.line) &&
           std::ranges::all_of(round.seats, [](const auto& seat) {
             return seat.second->state >= Operation::State::kUnobserved;
           });
  }

  std::map<uint64_t, Verdicts> verdicts_;  // By Job::id.
  uint64_t hangs_ = 0;
};

const RegisterRule<Collectives> kCollectivesRule("collectives");

}  // namespace
}  // namespace clwatch::collective
