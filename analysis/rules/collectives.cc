// The diagnoses of a job of several ranks. Each has its file in collective/. They are one rule
// because they share one ledger, and a job's root wait has one cause: a mismatch that hangs is not
// also a hang.
#include <algorithm>
#include <map>
#include <set>

#include "analysis/collective/hang.h"
#include "analysis/collective/ledger.h"
#include "analysis/collective/mismatch.h"
#include "analysis/collective/slowdown.h"
#include "analysis/collective/stuck_rank.h"
#include "analysis/job/capture.h"
#include "analysis/model/times.h"
#include "analysis/rule.h"

namespace clwatch::collective {
namespace {

constexpr Nanos kReviewPeriod = 40 * kMillisecond;

struct JobState {
  HangWatch hang;
  MismatchWatch mismatch;
  SlowdownWatch slowdown;
  Nanos reviewed = 0;
  // After a hang that ended badly, any further wait on these only follows from it.
  std::set<const Communicator*> broken;

  void MarkBroken(const Job& job) {
    for (const auto& communicator : job.communicators) broken.insert(communicator.get());
  }
};

class Collectives : public LedgerListener<Rule>, public job::RankSource {
 public:
  job::LocalRank RankOf(const Process& process) override {
    job::LocalRank rank{&process, MembersOf(process), &launches_[process]};
    for (const Finding* finding : findings().Of(process)) {
      if (job::IsOwnStall(*finding) && finding->restates == 0 && !finding->resolved &&
          (rank.stall == nullptr || finding->severity < rank.stall->severity))
        rank.stall = finding;
    }
    return rank;
  }

  bool ClaimsCommand(const Process&, const Command& command) override {
    return command.shape->kind == rec::CommandKind::kCollective;
  }

  // The calls that wait for no other rank are left to the rule for any call that does not return.
  bool ClaimsCall(const Process& process, const Call& call) override {
    if (!IsCollectiveApi(call.api)) return false;
    if (!nccl::IsLocal(call.api)) return true;
    const Job* job = JobOf(process);
    if (job == nullptr) return false;
    const JobState& state = states_[job->id];
    return state.hang.active() || state.mismatch.stalls() || !state.broken.empty();
  }

  void OnFindingsChanged(const Process& process) override {
    const Job* job = JobOf(process);
    findings().Restate(process, "collectives", [&](const Finding& finding) {
      if (IsStuckWork(finding))
        return RestateForRank(job, process, processes(), launches_, finding);
      const bool job_slows = job != nullptr && finding.kind == FindingKind::kSlowdown;
      return job_slows ? states_[job->id].slowdown.Restate(*job, process, finding) : std::nullopt;
    });
  }

  void OnCommandEnd(const Process& process, const Command& command) override {
    LedgerListener::OnCommandEnd(process, command);
    if (MayHavePartners(command)) launches_[process].Add(command);
  }

  void OnTick(const Process& process) override {
    const Job* job = JobOf(process);
    if (job == nullptr) return;
    Advance(process);
    if (Elapsed(states_[job->id].reviewed, now()) >= kReviewPeriod)
      Review(*job, /*finished=*/false);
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
    states_[job.id].mismatch.OnArrival(round, operation);
  }

  void OnRound(const Job& job, const Round& round) override { states_[job.id].slowdown.Add(round); }

  void OnJobGone(const Job& job) override {
    if (auto node = states_.extract(job.id)) node.mapped().hang.Abandon(findings());
  }

  void Review(const Job& job, bool finished) {
    JobState& state = states_[job.id];
    state.reviewed = now();
    PopEnded(job);
    if (state.hang.Conclude(findings())) state.MarkBroken(job);

    const WaitSearch search{job, processes(), state.broken, now(), finished};
    const std::optional<Wait> wait = FindRootWait(search);
    const bool for_mismatch = state.mismatch.Review(search, wait ? &*wait : nullptr, findings());
    if (for_mismatch && state.mismatch.ended_badly()) state.MarkBroken(job);
    if (!wait) return;
    if (for_mismatch || IsForStuckWork(job, state, *wait)) {
      state.hang.Withdraw(findings());
    } else {
      state.hang.Publish(job, *wait, findings());
    }
  }

  // The hang of a kernel is then the root.
  bool IsForStuckWork(const Job& job, JobState& state, const Wait& wait) {
    for (const MissingRank& missing : wait.missing_ranks) {
      if (missing.process == nullptr || missing.elsewhere) return false;
      const Process& process = *missing.process;
      const bool found = std::ranges::any_of(
          findings().Of(process), [](const Finding* each) { return IsStuckWork(*each); });
      const bool due = !state.hang.active() && MayAwaitStuckWork(wait, missing);
      if (!found && !due) return false;
      if (found && process.end) state.MarkBroken(job);
    }
    return !wait.missing_ranks.empty();
  }

  LaunchHistories launches_;
  std::map<uint64_t, JobState> states_;  // By Job::id.
};

const RegisterRule<Collectives> kCollectivesRule("collectives");

}  // namespace
}  // namespace clwatch::collective
