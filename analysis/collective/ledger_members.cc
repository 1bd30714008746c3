// Who belongs to which communicator and job.
#include <algorithm>

#include "analysis/collective/ledger.h"
#include "base/text.h"

namespace clwatch::collective {
namespace {

constexpr uint32_t kMaxRanks = 1 << 20;
constexpr size_t kMaxMembers = 100'000;
// The traces of other hosts may come late, so a job outlives its processes for a while.
constexpr size_t kMaxJobs = 64;
constexpr size_t kMaxWithOneKey = 64;

int64_t NumberIn(const Process& process, std::string_view variable) {
  return ParseNumber<int64_t>(process.Variable(variable)).value_or(-1);
}

bool HasEnded(const Job& job) {
  return std::ranges::all_of(job.processes, [](auto* each) { return each->end.has_value(); });
}

// Its rank in the parent, or else in the largest communicator of its process.
int64_t JobRankOf(const Member& member, const Member* parent,
                  const std::unordered_map<uint64_t, Member*>& siblings) {
  if (parent != nullptr) return parent->job_rank;
  const Member* widest = &member;
  bool alone = true;
  for (const auto& [id, other] : siblings) {
    if (other->clique->size > widest->clique->size) {
      widest = other;
      alone = true;
    } else if (other->clique->size == widest->clique->size && other->rank != widest->rank) {
      alone = false;
    }
  }
  const LauncherRank launcher = LauncherRankOf(*member.process);
  if (launcher.rank >= 0 && launcher.size > widest->clique->size) return launcher.rank;
  return alone && widest != &member ? widest->job_rank : member.rank;
}

}  // namespace

LauncherRank LauncherRankOf(const Process& process) {
  // The innermost launcher first.
  static constexpr const char* kVariables[][2] = {{"RANK", "WORLD_SIZE"},
                                                  {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                                  {"PMI_RANK", "PMI_SIZE"},
                                                  {"SLURM_PROCID", "SLURM_NTASKS"}};
  for (const auto& [rank, size] : kVariables) {
    LauncherRank found{NumberIn(process, rank), NumberIn(process, size)};
    if (found.rank < 0) continue;
    found.one_host = found.size > 0 && NumberIn(process, "LOCAL_WORLD_SIZE") == found.size;
    return found;
  }
  return {};
}

const Job* Ledger::JobOf(const Process& process) const {
  const auto found = locals_.find(process.index);
  return found == locals_.end() ? nullptr : found->second.job;
}

Job& Ledger::JobOf(const Clique& clique) {
  return *locals_.at(clique.members.begin()->second.process->index).job;
}

Ledger::Local* Ledger::LocalOf(const Process& process) {
  const auto found = locals_.find(process.index);
  return found == locals_.end() ? nullptr : &found->second;
}

void Ledger::Define(const Process& process, uint64_t id, const rec::Communicator& record) {
  if (record.rank >= record.size || record.size > kMaxRanks) return;
  if (jobs_.size() > kMaxJobs || members_ >= kMaxMembers) DropEndedJobs();
  if (members_ >= kMaxMembers || by_key_.count(record.key) >= kMaxWithOneKey) return;
  Local& local = locals_[process.index];
  if (local.members.contains(id)) return;

  Clique& clique = CliqueFor(local, process, record);
  Member& member = clique.members[record.rank] = {&process, &clique, record.rank};
  const auto parent = local.members.find(record.parent);
  const bool has_parent = parent != local.members.end();
  member.job_rank = JobRankOf(member, has_parent ? parent->second : nullptr, local.members);
  if (has_parent) member.joined = parent->second->joined;
  local.members[id] = &member;
  ++members_;
}

// A job that is started again may have the same key, but finds its ranks taken.
Clique& Ledger::CliqueFor(Local& local, const Process& process, const rec::Communicator& record) {
  Clique* clique = nullptr;
  for (auto [next, end] = by_key_.equal_range(record.key); next != end; ++next) {
    if (!next->second->members.contains(record.rank)) clique = next->second;
  }
  Job* job = clique != nullptr ? &JobOf(*clique) : local.job;
  if (job == nullptr) {
    ++last_job_;
    job = &jobs_.emplace(last_job_, Job{last_job_}).first->second;
  }
  if (local.job == nullptr) {
    local.job = job;
    job->processes.push_back(&process);
  } else if (local.job->id < job->id) {
    Merge(*local.job, *job);
  } else if (local.job != job) {
    Merge(*job, *local.job);
  }
  if (clique != nullptr) return *clique;

  auto& cliques = local.job->cliques;
  cliques.push_back(std::make_unique<Clique>(Clique{record.key, record.size, cliques.size() + 1}));
  by_key_.emplace(record.key, cliques.back().get());
  return *cliques.back();
}

void Ledger::Merge(Job& into, Job& from) {
  OnJobGone(from);
  for (const Process* process : from.processes) {
    locals_.at(process->index).job = &into;
    into.processes.push_back(process);
  }
  for (auto& clique : from.cliques) {
    clique->number = into.cliques.size() + 1;
    into.cliques.push_back(std::move(clique));
  }
  jobs_.erase(uint64_t{from.id});
}

void Ledger::DropEndedJobs() {
  std::erase_if(jobs_, [this](auto& entry) {
    const Job& job = entry.second;
    if (!HasEnded(job)) return false;
    for (const auto& clique : job.cliques) {
      for (auto& [line, progress] : clique->lines) {
        while (!progress.rounds.empty()) Retire(*clique, progress, progress.rounds.begin()->first);
      }
      auto place = by_key_.lower_bound(clique->key);
      while (place->second != clique.get()) ++place;
      by_key_.erase(place);
      members_ -= clique->members.size();
      lines_ -= clique->lines.size();
    }
    OnJobGone(job);
    for (const Process* process : job.processes) locals_.erase(process->index);
    return true;
  });
}

}  // namespace clwatch::collective
