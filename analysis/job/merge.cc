#include "analysis/job/merge.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "analysis/collective/mismatch.h"
#include "analysis/collective/names.h"
#include "analysis/collective/stuck_rank.h"
#include "analysis/collective/wait_finding.h"
#include "analysis/job/capture.h"
#include "analysis/job/host_waits.h"
#include "analysis/job/restore.h"
#include "analysis/job/silent_hosts.h"
#include "analysis/model/times.h"

namespace clwatch::job {
namespace {

bool HasStallOrWait(const ListedRank& rank) {
  return !rank.snapshot.stall.finding.empty() || !rank.snapshot.host_wait.empty();
}

class JobMerger {
 public:
  JobMerger(const std::vector<HostReport>& hosts, const Roster& roster, const MergeOptions& options,
            MergedJob& merged)
      : hosts_(hosts),
        roster_(roster),
        options_(options),
        merged_(merged),
        restored_(hosts, roster, options.stored),
        processes_(restored_.job().processes) {}

  void Judge() {
    merged_.too_large = !restored_.whole();
    if (merged_.too_large) return;
    GatherStalls();
    const std::set<const collective::Communicator*> ignored;
    const std::optional<collective::Wait> wait = collective::FindRootWait(
        {restored_.job(), processes_, ignored, restored_.now(), options_.stored, options_.spread});
    if (wait) {
      JudgeWait(*wait);
    } else if (!JudgeHostWaits() && !stalls_.empty()) {
      std::vector<size_t> all;
      for (const auto& [index, stall] : stalls_) all.push_back(index);
      Adopt(Oddest(all));
    }
  }

  // Ranks go by their place in the roster.
  std::optional<size_t> culprit() const { return culprit_; }
  bool Covers(size_t rank) const { return covered_.contains(rank); }
  bool Concerns(size_t rank) const { return !only_covered_ || Covers(rank); }
  std::vector<bool> Waiting() const {
    std::vector<bool> waiting(processes_.size());
    for (const auto& communicator : restored_.job().communicators) {
      for (const auto& [rank, member] : communicator->members) {
        if (!member.open.empty()) waiting[member.process->index] = true;
      }
    }
    return waiting;
  }

 private:
  struct OwnStall {
    Finding finding;
    // Equal for ranks that are stuck alike.
    std::tuple<FindingKind, std::string_view, uint64_t> likeness;
  };

  void GatherStalls() {
    for (const Process* process : processes_) {
      std::optional<Finding> finding = restored_.StallOf(*process);
      if (!finding) continue;
      const std::string_view kernel = roster_.ranks[process->index].snapshot.stall.kernel;
      const uint64_t place = kernel.empty() && finding->stack ? DigestOf(*finding->stack) : 0;
      const std::tuple likeness(finding->kind, kernel, place);
      ++alike_[likeness];
      stalls_.emplace(process->index, OwnStall{std::move(*finding), likeness});
      if (!kernel.empty() && merged_.kernels.size() < kMaxKernelsCompared)
        merged_.kernels.emplace(kernel);
    }
  }

  // The worst, and of those the one that is like the fewest others.
  size_t Oddest(const std::vector<size_t>& ranks) const {
    return std::ranges::min(ranks, {}, [this](size_t rank) {
      const OwnStall& stall = stalls_.at(rank);
      return std::pair(stall.finding.severity, alike_.at(stall.likeness));
    });
  }

  void JudgeWait(const collective::Wait& wait) {
    const collective::Operation& first = wait.first();
    merged_.age = wait.age;
    if (std::optional<Finding> mismatch = MismatchBehind(wait)) {
      mismatch->family = InfoOf(first.api).family;
      merged_.finding = std::move(mismatch);
      return;
    }
    std::vector<size_t> stuck;
    for (const collective::MissingRank& missing : wait.missing_ranks) {
      if (missing.process == nullptr || missing.elsewhere) continue;
      if (stalls_.contains(missing.process->index)) {
        stuck.push_back(missing.process->index);
      } else if (!options_.stored && collective::MayAwaitStuckWork(wait, missing)) {
        merged_.premature = true;
      }
    }
    if (!stuck.empty()) {
      Adopt(Oddest(stuck));
      if (!wait.is_error() || merged_.finding->severity == Severity::kError) {
        if (merged_.finding->kind == FindingKind::kHostStall) AddWaiters(wait);
        return;
      }
      // The wait is an error for a reason of its own, and a milder finding must not hide that.
      culprit_.reset();
      covered_.clear();
      merged_.age = wait.age;
    }
    Finding& finding = merged_.finding.emplace(DescribeWait(wait, *first.member->process));
    finding.family = InfoOf(first.api).family;
    if (wait.cycle.empty() && !wait.missing_ranks.empty()) merged_.call = NameCall(first);
    merged_.undecided = wait.missing_ranks.empty() && wait.untraced_count != 0;
    if (merged_.undecided) finding.advice = "job.undecided-advice"_phrase;
    const std::vector<const ListedRank*> silent = SilentRanksIn(wait, roster_);
    AddSilentHosts(hosts_, roster_, silent,
                   merged_.undecided && silent.size() >= wait.untraced_count, finding);
  }

  static std::optional<Finding> MismatchBehind(const collective::Wait& wait) {
    const collective::Operation& first = wait.first();
    const auto& all = first.member->communicator->progress;
    collective::MismatchWatch watch;
    const auto compare = [&](const collective::Communicator::Progress& progress) {
      for (const auto& [sequence, round] : progress.rounds) {
        for (const auto& [participant, call] : round->participants) watch.OnArrival(round, *call);
      }
    };
    compare(all.at(first.series));
    for (const auto& [series, progress] : all) {
      if (series != first.series) compare(progress);
    }
    return watch.Explain(wait);
  }

  void AddWaiters(const collective::Wait& wait) {
    merged_.finding->evidence.push_back({"collective.waiting-for-work"_phrase,
                                         Subject::Of(RanksOf(wait.waiters)),
                                         {{"call", NameCall(wait.first())}}});
  }

  // Returns whether they give the verdict.
  bool JudgeHostWaits() {
    HostWaits waits = FindHostWaits(roster_, restored_, options_.spread);
    if (waits.waiter == nullptr || (!waits.finding && roster_.silent.empty())) return false;
    merged_.age = waits.age;
    if (!waits.finding) {
      const Nanos limit = waits.waiter->settings.WaitLimit();
      Finding finding{
          .kind = FindingKind::kHostStall,
          .statement = {{}, {{"call", waits.call}, {"age", Statement::Time{waits.age}}}},
          .severity = waits.age < limit ? Severity::kNote : Severity::kError,
          .stack = waits.stack};
      if (waits.age < limit)
        finding.evidence.push_back(
            {"stall.wait-limit"_phrase, {{"limit", Statement::Time{limit}}}});
      std::vector<const ListedRank*> silent;
      for (const ListedRank& rank : roster_.silent) silent.push_back(&rank);
      const bool all_known = std::ssize(roster_.ranks) + std::ssize(silent) >= roster_.size;
      AddSilentHosts(hosts_, roster_, silent, all_known, finding);
      if (finding.statement.empty()) return false;
      merged_.undecided = true;
      waits.finding = std::move(finding);
    }
    merged_.finding = std::move(waits.finding);
    for (size_t rank = 0; rank < processes_.size(); ++rank) covered_.insert(rank);
    return true;
  }

  // Makes the stall of that rank the verdict, with what the other ranks add to it.
  void Adopt(size_t rank) {
    const OwnStall& own = stalls_.at(rank);
    const Process& process = *processes_[rank];
    Finding& finding = merged_.finding.emplace(own.finding);
    merged_.age = Elapsed(finding.began, process.now);
    culprit_ = rank;
    bool lined_up = false;
    if (collective::IsStuckWork(finding)) {
      std::optional<Finding> restated =
          RestateForRank(&restored_.job(), process, processes_, restored_.launches(), finding);
      lined_up = restated && !restated->kernels.empty();
      if (restated) finding = std::move(*restated);
      if (lined_up) {
        finding.advice = "partners.advice"_phrase;
        covered_.insert(finding.speaks_for.begin(), finding.speaks_for.end());
      }
    }
    std::vector<int64_t> alike;
    for (const auto& [index, other] : stalls_) {
      if (other.likeness != own.likeness) continue;
      covered_.insert(index);
      if (index != rank) alike.push_back(roster_.ranks[index].snapshot.rank);
    }
    if (!alike.empty() && !lined_up)
      finding.evidence.emplace_back("job.stuck-alike"_phrase, Subject::Of(alike));
    finding.evidence.push_back(
        {"job.where"_phrase,
         {{"rank", process.restored->rank}, {"pid", process.pid}, {"host", process.host}}});
    // Nothing shows that the other ranks depend on it, so they are left alone.
    only_covered_ = !lined_up && !roster_.has_communicators &&
                    std::ranges::all_of(roster_.ranks, [](const ListedRank& each) {
                      return each.snapshot.host_wait.empty();
                    });
  }

  const std::vector<HostReport>& hosts_;
  const Roster& roster_;
  const MergeOptions& options_;
  MergedJob& merged_;
  RestoredJob restored_;
  const std::vector<const Process*>& processes_;
  std::map<size_t, OwnStall> stalls_;
  std::map<decltype(OwnStall::likeness), size_t> alike_;
  std::optional<size_t> culprit_;
  std::set<size_t> covered_;
  bool only_covered_ = false;
};

}  // namespace

MergedJob Merge(const std::vector<HostReport>& hosts, const Roster& roster,
                const MergeOptions& options) {
  MergedJob merged{.id = roster.id, .has_silent_hosts = !roster.silent.empty()};
  std::optional<JobMerger> merger;
  if (!roster.awaited.empty() || std::ranges::any_of(roster.ranks, HasStallOrWait)) {
    merger.emplace(hosts, roster, options, merged);
    merger->Judge();
  }
  const std::vector<bool> waiting =
      merger ? merger->Waiting() : std::vector<bool>(roster.ranks.size());
  std::set<int64_t> named;
  if (merged.finding) named.insert(merged.finding->ranks.begin(), merged.finding->ranks.end());

  std::map<size_t, Recipient> recipients;
  for (size_t i = 0; i < roster.ranks.size(); ++i) {
    if (merger && !merger->Concerns(i)) continue;
    const ListedRank& rank = roster.ranks[i];
    const uint32_t id = rank.snapshot.id;
    Recipient& recipient = recipients.try_emplace(rank.host, Recipient{rank.host}).first->second;
    recipient.ranks.push_back(id);
    if (merger && merger->Covers(i)) recipient.covered.push_back(id);
    if (merger && merger->culprit() == i) recipient.culprit = id;
    recipient.waits |=
        (options.stored || !rank.snapshot.ended) && (waiting[i] || HasStallOrWait(rank));
    recipient.at_fault |= named.contains(rank.snapshot.rank);
  }
  for (auto& [host, recipient] : recipients) merged.recipients.push_back(std::move(recipient));
  return merged;
}

}  // namespace clwatch::job
