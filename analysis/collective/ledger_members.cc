// Who belongs to which communicator and job.
#include <algorithm>

#include "analysis/collective/launcher.h"
#include "analysis/collective/ledger.h"

namespace clwatch::collective {
namespace {

// Only so that a damaged trace cannot take all memory: 256 communicators for each of 16,384 ranks.
constexpr size_t kMaxMembers = size_t{1} << 22;
// The traces of other hosts may come late, so a job outlives its processes for a while.
constexpr size_t kMaxJobs = 64;
constexpr size_t kMaxWithOneKey = 64;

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
    if (other->communicator->size > widest->communicator->size) {
      widest = other;
      alone = true;
    } else if (other->communicator->size == widest->communicator->size &&
               other->rank != widest->rank) {
      alone = false;
    }
  }
  const LauncherRank launcher = LauncherRankOf(*member.process);
  if (launcher.rank >= 0 && launcher.size > widest->communicator->size) return launcher.rank;
  return alone && widest != &member ? widest->job_rank : member.rank;
}

}  // namespace

const Job* Ledger::JobOf(const Process& process) const {
  const auto found = locals_.find(process.index);
  return found == locals_.end() ? nullptr : found->second.job;
}

std::vector<const Member*> Ledger::MembersOf(const Process& process) const {
  const auto found = locals_.find(process.index);
  if (found == locals_.end()) return {};
  std::vector<const Member*> members;
  members.reserve(found->second.members.size());
  for (const auto& [id, member] : found->second.members) members.push_back(member);
  std::ranges::sort(members, {}, [](const Member* each) { return each->communicator->number; });
  return members;
}

Job& Ledger::JobOf(const Communicator& communicator) {
  return *locals_.at(communicator.members.begin()->second.process->index).job;
}

Ledger::Local* Ledger::LocalOf(const Process& process) {
  const auto found = locals_.find(process.index);
  return found == locals_.end() ? nullptr : &found->second;
}

void Ledger::Define(const Process& process, uint64_t id, const rec::Communicator& record,
                    bool in_call) {
  if (record.rank >= record.size || record.size > kMaxRanks) return;
  if (jobs_.size() > kMaxJobs || members_ >= kMaxMembers) DropEndedJobs();
  if (members_ >= kMaxMembers || by_key_.count(record.key) >= kMaxWithOneKey) return;
  Local& local = locals_[process.index];
  if (local.members.contains(id)) return;
  // The first communicator of a process is defined inside its call, unless trimming dropped that.
  if (local.members.empty()) local.trimmed = !in_call && process.losses == 0;

  Communicator& communicator = CommunicatorFor(local, process, record);
  Member& member = communicator.members[record.rank] = {&process, &communicator, record.rank};
  const auto parent = local.members.find(record.parent);
  const bool has_parent = parent != local.members.end();
  member.job_rank = JobRankOf(member, has_parent ? parent->second : nullptr, local.members);
  if (has_parent) member.joined = parent->second->joined;
  member.trimmed = local.trimmed;
  local.members[id] = &member;
  ++members_;
}

// A job that is started again may have the same key, but finds its ranks taken.
Communicator& Ledger::CommunicatorFor(Local& local, const Process& process,
                                      const rec::Communicator& record) {
  Communicator* communicator = nullptr;
  for (auto [next, end] = by_key_.equal_range(record.key); next != end; ++next) {
    if (!next->second->members.contains(record.rank)) communicator = next->second;
  }
  Job* job = communicator != nullptr ? &JobOf(*communicator) : local.job;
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
  if (communicator != nullptr) return *communicator;

  auto& communicators = local.job->communicators;
  communicators.push_back(std::make_unique<Communicator>(
      Communicator{record.key, record.size, communicators.size() + 1}));
  by_key_.emplace(record.key, communicators.back().get());
  return *communicators.back();
}

void Ledger::Merge(Job& into, Job& from) {
  OnJobGone(from);
  for (const Process* process : from.processes) {
    locals_.at(process->index).job = &into;
    into.processes.push_back(process);
  }
  for (auto& communicator : from.communicators) {
    communicator->number = into.communicators.size() + 1;
    into.communicators.push_back(std::move(communicator));
  }
  jobs_.erase(uint64_t{from.id});
}

void Ledger::DropEndedJobs() {
  std::erase_if(jobs_, [this](auto& entry) {
    const Job& job = entry.second;
    if (!HasEnded(job)) return false;
    for (const auto& communicator : job.communicators) {
      for (auto& [series, progress] : communicator->progress) {
        while (!progress.rounds.empty())
          Retire(*communicator, progress, progress.rounds.begin()->first);
      }
      auto place = by_key_.lower_bound(communicator->key);
      while (place->second != communicator.get()) ++place;
      by_key_.erase(place);
      members_ -= communicator->members.size();
      series_count_ -= communicator->progress.size();
    }
    OnJobGone(job);
    for (const Process* process : job.processes) locals_.erase(process->index);
    return true;
  });
}

}  // namespace clwatch::collective
