// The verdict that the watchdogs of a job have reached together (analysis/job/). It becomes one
// finding, which stands in for what this host can tell from its own ranks alone.
//
// The verdict comes a moment late, and the job may end before the next. So whether the stall has
// ended, and how, is judged here, by the findings that it supersedes.
#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "analysis/collective/wait_finding.h"
#include "analysis/findings/recall.h"
#include "analysis/job/capture.h"
#include "analysis/job/pieces.h"
#include "analysis/model/times.h"
#include "analysis/rule.h"

namespace clwatch::job {
namespace {

class JobVerdicts : public Rule {
 public:
  void OnOtherRecord(const Process& process, const Record& record) override {
    if (record.type != RecordType::kJobVerdict) return;
    if (std::optional<std::string> whole = joiners_[process].Add(record.As<rec::NotePiece>()))
      Receive(process, Decode<rec::JobVerdict>(*whole));
  }

  void OnFindingsChanged(const Process& process) override {
    for (auto& [job, one] : cases_) {
      if (one.open) Review(one, process);
    }
  }

  void OnTick(const Process& process) override {
    for (auto& [job, one] : cases_) {
      if (one.open && one.said_over) EndIfItWentOn(one, process);
    }
  }

  void AfterEnd(const Process& process) override {
    const bool succeeded = process.end->how == rec::End::How::kExited && process.end->code == 0;
    for (auto& [job, one] : cases_) {
      if (one.open) Review(one, process);
      if (one.open && succeeded) EndIfItWentOn(one, process);
    }
  }

 private:
  static constexpr size_t kMaxCases = 64, kMaxNameSize = 200;

  struct Holder {
    Nanos since = 0;
    bool covered = false;
  };
  // The stall of one job.
  struct Case {
    uint64_t revision = 0;
    bool open = false, said_over = false, undecided = false;
    Nanos since = 0;  // When the latest snapshot that it rests on was taken.
    Nanos closed_at = 0;
    Finding verdict;
    std::string call;
    std::map<size_t, Holder> holders;  // The processes that have it in their notes.
    const Process* culprit = nullptr;
    std::set<std::pair<size_t, uint64_t>> superseded;  // Findings, by process and id.
    const Process* owner = nullptr;                    // Whose finding it is.
    std::string key;
  };

  void Receive(const Process& process, const rec::JobVerdict& record) {
    if (cases_.size() >= kMaxCases)
      std::erase_if(cases_, [](const auto& entry) { return !entry.second.open; });
    if (cases_.size() >= kMaxCases && !cases_.contains(record.job)) return;
    Case& one = cases_[record.job];
    if (record.revision < one.revision) return;
    const bool is_revised = std::exchange(one.revision, record.revision) != record.revision;
    if (record.state != rec::JobVerdict::State::kStands) {
      one.said_over = true;
      if (!one.open) return;
      if (record.state == rec::JobVerdict::State::kLapsed) return Lapse(one, process.now);
      return EndIfItWentOn(one, process);
    }
    // It may have been on its way when the stall ended.
    if (!one.open && !is_revised && record.since <= one.closed_at) return;
    std::optional<Finding> verdict = Recall(Decode<rec::Announcement>(record.finding));
    if (!verdict || !verdict->Has(KindInfo::kMayKill)) return;
    const Nanos began = Elapsed(record.age, record.since);
    const bool is_next_stall = one.open && is_revised && began > one.since;
    if (is_next_stall && one.verdict.severity != Severity::kError) Resolve(one, process);
    if (!one.open || is_next_stall)
      one = {.revision = record.revision,
             .open = true,
             .key = "job-verdict/" + std::to_string(++count_)};
    one.since = std::max(one.since, record.since);

    // What the ranks do after their wait has failed only follows from that.
    const bool has_failed = !one.holders.empty() && !one.verdict.stall;
    if ((is_revised && !has_failed) || one.holders.empty()) {
      one.said_over = false;
      one.undecided = record.undecided;
      one.call = record.call.substr(0, kMaxNameSize);
      one.culprit = nullptr;
      one.verdict = std::move(*verdict);
      one.verdict.stall = true;
      one.verdict.resolved = false;
      one.verdict.began = began;
      one.verdict.merged = {std::string(record.announcer.substr(0, kMaxNameSize))};
    }
    if (one.verdict.merged) one.verdict.merged->announced_here |= record.announces;
    one.holders[process.index] = {record.since, record.covers};
    if (record.culprit) one.culprit = &process;
    Publish(one, process);
    Review(one, process);
  }

  // Whether the verdict speaks for that finding of `process`.
  static bool Supersedes(const Case& one, const Process& process, const Finding& finding) {
    const bool of_ranks =
        IsStallOfRanks(finding) ||
        (!finding.merged && finding.kind == one.verdict.kind && finding.Has(KindInfo::kOfRanks));
    auto holder = one.holders.find(process.index);
    // A finding of the job may be kept under a rank of another watchdog on this host.
    for (size_t i = 0; of_ranks && holder == one.holders.end() && i < finding.speaks_for.size();
         ++i)
      holder = one.holders.find(finding.speaks_for[i]);
    if (holder == one.holders.end() || finding.withdrawn()) return false;
    // A job may recover from a wait that has failed, and hang again.
    if ((one.said_over || !one.verdict.stall) && finding.began > holder->second.since) return false;
    return (of_ranks || (holder->second.covered && IsOwnStall(finding))) &&
           (!finding.resolved || finding.updated >= holder->second.since);
  }

  // With the traces of all ranks, as in a report, more is known than a host that was silent told.
  static bool Decides(const Finding& finding) {
    return finding.Has(KindInfo::kOfRanks) && !finding.resolved && !finding.ranks.empty() &&
           std::ranges::count(finding.evidence, "collective.untraced"_phrase, &Evidence::phrase) ==
               0;
  }

  void Review(Case& one, const Process& process) {
    bool any_resolved = false, failed = false;
    for (const Finding* finding : findings().Of(process)) {
      if (!Supersedes(one, process, *finding)) continue;
      if (one.undecided && Decides(*finding)) return Lapse(one, INT64_MAX);
      one.superseded.emplace(process.index, finding->id);
      findings().Supersede(process, finding->id, true);
      any_resolved |= finding->resolved;
      failed |= IsStallOfRanks(*finding) && finding->severity == Severity::kError &&
                (!finding->stall || process.end);
    }
    if (any_resolved && !AnyStillOpen(one)) return Resolve(one, process);
    if (failed && one.verdict.severity == Severity::kNote) {
      one.verdict = collective::DescribeFailedWait(std::move(one.verdict));
      Publish(one, process);
    } else if (&process == one.culprit) {
      Publish(one, process);
    }
  }

  bool AnyStillOpen(const Case& one) {
    return std::ranges::any_of(one.superseded, [this](const auto& entry) {
      return std::ranges::any_of(
          findings().Of(*processes()[entry.first]),
          [&](const Finding* each) { return each->id == entry.second && !each->resolved; });
    });
  }

  // For a host on which no rank was waiting, such as that of the late one.
  void EndIfItWentOn(Case& one, const Process& process) {
    const auto holder = one.holders.find(process.index);
    if (holder != one.holders.end() && process.last_enqueue > holder->second.since &&
        one.verdict.stall && !AnyStillOpen(one))
      Resolve(one, process);
  }

  // Only a finding of a living process can be killed for.
  void ChooseOwner(Case& one, const Process& changed) {
    const Process* owner = one.owner;
    if (owner == nullptr || findings().Find(*owner, one.key) == nullptr ||
        (owner->end && !changed.end && one.verdict.IsLiveStall()))
      owner = &changed;
    if (&changed == one.culprit) owner = &changed;
    if (one.owner != nullptr && one.owner != owner) findings().Erase(*one.owner, one.key);
    one.owner = owner;
  }

  void Publish(Case& one, const Process& changed) {
    ChooseOwner(one, changed);
    Finding finding = one.verdict;
    for (const auto& [index, holder] : one.holders) finding.speaks_for.push_back(index);
    // The culprit's own host knows more of it than has travelled.
    for (const Finding* own : findings().Of(*one.owner)) {
      if (one.owner != one.culprit || own->kind != finding.kind || !IsOwnStall(*own) ||
          own->restates != 0 || own->resolved)
        continue;
      finding.merged->culprit_here = true;
      finding.At(own->stack, own->stack_role);
      finding.command = own->command;
      finding.candidates = own->candidates;
      finding.inside = own->inside;
      finding.queue = own->queue;
      finding.chain = own->chain;
    }
    findings().Adopt(*one.owner, one.key, std::move(finding));
  }

  void Resolve(Case& one, const Process& process) {
    one.open = false;
    one.closed_at = process.now;
    // Ranks that have differed are at fault, even if they have got through.
    if (one.verdict.kind == FindingKind::kCollectiveMismatch) {
      one.verdict.stall = false;
      return Publish(one, process);
    }
    const Statement::Time age{Elapsed(one.verdict.began, process.now)};
    findings().Resolve(
        *one.owner, one.key,
        one.call.empty()
            ? Statement{"job.went-on"_phrase, {{"age", age}, {"earlier", one.verdict.statement}}}
            : Statement{"collective.came-late"_phrase,
                        Subject::Of(one.verdict.ranks),
                        {{"call", one.call}, {"age", age}}});
  }

  // The findings of this host stand for themselves again.
  void Lapse(Case& one, Nanos until) {
    one.open = false;
    one.closed_at = until;
    findings().Erase(*one.owner, one.key);
    for (const auto& [index, id] : one.superseded)
      findings().Supersede(*processes()[index], id, false);
  }

  PerProcess<PieceJoiner> joiners_;
  std::map<uint64_t, Case> cases_;  // By job.
  uint64_t count_ = 0;
};

const RegisterRule<JobVerdicts> kJobVerdictsRule("job-verdicts");

}  // namespace
}  // namespace clwatch::job
