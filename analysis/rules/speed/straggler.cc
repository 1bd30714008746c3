// slowdown: a rank, or a host, is steadily last to the collectives of its job. This rule compares
// the ranks of each communicator whose traces it has all of. For the others it takes a watchdog's
// note.
#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "analysis/model/times.h"
#include "analysis/rule.h"
#include "analysis/stragglers/verdict.h"

namespace clwatch::stragglers {
namespace {

constexpr const char* kStragglerKey = "straggler";

Finding DescribeStraggler(const Process& process, const rec::Straggler& record) {
  using Cause = rec::Straggler::Cause;
  const auto percent = [](int32_t thousandths) { return (int64_t{thousandths} + 5) / 10; };
  const std::vector<int64_t> ranks = record.ranks.ToVector();
  Finding finding{FindingKind::kSlowdown,
                  {"straggler.late"_phrase,
                   Subject::Of(ranks),
                   {{"lag", Statement::Time{Sane(record.lag)}},
                    {"host", If(!record.whole_host, IfAny(record.host))},
                    {"whole_host", If(record.whole_host, record.host)}}},
                  Severity::kWarning,
                  Confidence::kLikely};
  finding.advice = "collective.straggler-advice"_phrase;
  if (record.cause == Cause::kKernels) {
    finding.statement.Set("why", "straggler.slow-kernels"_phrase);
    finding.advice = "straggler.kernels-advice"_phrase;
  } else if (record.cause == Cause::kHost) {
    finding.statement.Set("why", "straggler.slow-host"_phrase);
    finding.advice = "straggler.host-advice"_phrase;
  }
  finding.evidence.push_back({"straggler.cost"_phrase, {{"percent", percent(record.cost)}}});
  if (record.working > 0 || record.others_working > 0) {
    finding.evidence.push_back(
        {"straggler.working"_phrase,
         Subject::Of(ranks),
         {{"own", percent(record.working)}, {"others", percent(record.others_working)}}});
  }
  finding.At(process.StackOf(record.site), "enqueued");
  finding.ranks = ranks;
  finding.began = Sane(record.began);
  return finding;
}

class Stragglers : public SamplingListener<Rule> {
 public:
  void OnOtherRecord(const Process& process, const Record& record) override {
    SamplingListener::OnOtherRecord(process, record);
    if (record.type == RecordType::kCommunicator) {
      const auto joined = record.As<rec::Communicator>();
      if (sampler().Find(process, joined.key)) groups_[joined.key].members[joined.rank] = &process;
    } else if (record.type == RecordType::kStraggler) {
      const auto noted = record.As<rec::Straggler>();
      if (noted.over) return Resolve(process);
      Publish(process, noted);
    }
  }

  void OnTick(const Process& process) override {
    if (groups_.empty()) return;
    Nanos& compared_at = compared_at_[process];
    if (Elapsed(compared_at, process.now) < kSecond) return;
    compared_at = process.now;
    for (const SampledRank* rank : sampler().BusiestOf(process)) {
      const auto group = groups_.find(rank->communicator().key);
      if (group != groups_.end() && rank->communicator().rank == 0 &&
          group->second.members.size() == rank->communicator().size) {
        Review(group->second, *rank);
      }
    }
  }

  void OnEnd(const Process& process) override {
    for (const uint64_t key : sampler().KeysOf(process)) {
      const auto group = groups_.find(key);
      if (group == groups_.end()) continue;
      auto& members = group->second.members;
      std::erase_if(members, [&](const auto& member) { return member.second == &process; });
      if (members.empty()) groups_.erase(group);
    }
  }

 private:
  // The running ranks of one communicator.
  struct Group {
    std::map<uint32_t, const Process*> members;
    Persistence persistence;
    const Process* blamed = nullptr;  // Has the finding.
  };

  void Review(Group& group, const SampledRank& first) {
    const uint64_t key = first.communicator().key;
    std::vector<const SampledRank*> ranks;
    for (const auto& [number, process] : group.members)
      ranks.push_back(sampler().Find(*process, key));
    const SampledRank* reference = std::ranges::max(
        ranks, {}, [](const SampledRank* each) { return ShareInCollectives(*each); });
    const std::string times = TimesOf(*reference);
    std::vector<rec::Lateness> all;
    std::map<int64_t, std::pair<const Process*, StackId>> by_job_rank;
    for (const SampledRank* rank : ranks) {
      const int64_t job_rank = sampler().JobRankOf(rank->process());
      const auto compared = Compare(*rank, job_rank, Decode<rec::CollectiveTimes>(times));
      if (!compared) return;
      all.push_back(compared->lateness);
      by_job_rank[job_rank] = {&rank->process(), compared->site};
    }

    const std::optional<Verdict> verdict = FindStragglers(all);
    const Persistence::Change change = group.persistence.See(verdict, first.samples().back());
    if (change == Persistence::Change::kOver && group.blamed) {
      Resolve(*std::exchange(group.blamed, nullptr));
    } else if (change == Persistence::Change::kConfirmed && verdict) {
      const auto [process, site] = by_job_rank.at(verdict->ranks.front());
      const Nanos age = Elapsed(group.persistence.since(), first.process().now);
      const std::string encoded = verdict->Encoded(key, site, Elapsed(age, process->now));
      if (Publish(*process, Decode<rec::Straggler>(encoded))) group.blamed = process;
    }
  }

  // The running processes that a chain of communicators links to `process`, ascending.
  std::vector<const Process*> JobOf(const Process& process) {
    std::vector<const Process*> job = {&process};
    std::set<const Process*> found = {&process};
    std::set<uint64_t> followed;
    for (size_t i = 0; i < job.size(); ++i) {
      for (const uint64_t key : sampler().KeysOf(*job[i])) {
        const auto group = groups_.find(key);
        if (group == groups_.end() || !followed.insert(key).second) continue;
        for (const auto& [number, member] : group->second.members) {
          if (found.insert(member).second) job.push_back(member);
        }
      }
    }
    std::ranges::sort(job, {}, &Process::index);
    return job;
  }

  // False if the job has a finding of those ranks already, as from another of their communicators.
  bool Publish(const Process& process, const rec::Straggler& record) {
    Finding finding = DescribeStraggler(process, record);
    if (finding.ranks.empty()) return false;
    for (const Process* member : JobOf(process)) {
      finding.speaks_for.push_back(member->index);
      const Finding* other = findings().Find(*member, kStragglerKey);
      if (other && !other->resolved &&
          std::ranges::find_first_of(other->ranks, finding.ranks) != other->ranks.end()) {
        return false;
      }
    }
    findings().Publish(process, kStragglerKey, std::move(finding));
    return true;
  }

  void Resolve(const Process& process) {
    if (const Finding* open = findings().Find(process, kStragglerKey)) {
      findings().Resolve(process, kStragglerKey,
                         {"straggler.over"_phrase, open->statement.subject});
    }
  }

  std::map<uint64_t, Group> groups_;  // By the communicator's key.
  PerProcess<Nanos> compared_at_;
};

const RegisterRule<Stragglers> kStragglersRule("stragglers");

}  // namespace
}  // namespace clwatch::stragglers
