#include "analysis/host/wait_graph.h"

#include <algorithm>
#include <csignal>
#include <map>
#include <set>

#include "analysis/host/last_words.h"

namespace clwatch::host {
namespace {

using Flag = SeenThread::Flag;
using Threads = std::vector<const SeenThread*>;

bool IsAnyOf(const SeenThread& thread, std::initializer_list<HostWait> waits) {
  return std::ranges::count(waits, thread.wait) != 0;
}

bool HaveSameFrames(const SeenThread& a, const SeenThread& b) {
  const auto line = [](const NamedLine& frame) { return std::tie(frame.file, frame.line); };
  if (a.object != b.object || !a.stack || !b.stack) return a.object == b.object;
  return std::ranges::equal(a.stack->script, b.stack->script, {}, line, line);
}

class RootFinder {
 public:
  RootFinder(const HostSnapshot& snapshot, const SeenThread& waiter, const StallSearch& search)
      : snapshot_(snapshot),
        search_(search),
        reached_{&waiter},
        reached_from_{{&waiter, nullptr}} {}

  std::optional<HostStall> Find() {
    if (!IsBlocked(*reached_[0]) || reached_[0]->wait == HostWait::kStopped || !Explore())
      return std::nullopt;
    std::optional<HostStall> stall =
        stuck_worker_ ? At(RootCause::kStuckWorker, *stuck_worker_) : Root();
    if (!stall) return stall;
    stall->reached = reached_;
    stall->age = INT64_MAX;
    for (const Threads* threads : {&stall->chain, &stall->members}) {
      for (const SeenThread* thread : *threads) stall->age = std::min(stall->age, thread->still);
    }
    const auto may_end = [](const SeenThread* each) { return each->Has(Flag::kTimed); };
    stall->endless &= !own_bystanders_ && std::ranges::none_of(blocked_, may_end);
    return stall;
  }

 private:
  bool Stays(const SeenThread& thread) const {
    return !thread.Has(Flag::kBusy) && (thread.still != 0 || search_.at_first_sight);
  }
  bool IsBlocked(const SeenThread& thread) const { return thread.needs_another() && Stays(thread); }

  // False as soon as a thread is reached that makes the wait innocent.
  bool Explore() {
    for (size_t i = 0; i < reached_.size(); ++i) {
      const SeenThread& thread = *reached_[i];
      if (!IsBlocked(thread)) continue;
      if (thread.Has(Flag::kOutside)) return false;
      blocked_.push_back(&thread);
      for (const SeenThread* target : TargetsOf(snapshot_, thread)) {
        if (target == nullptr || (!IsBlocked(*target) && !PassOver(thread, *target))) return false;
        if (reached_from_.try_emplace(target, &thread).second) reached_.push_back(target);
      }
    }
    return true;
  }

  // For a target that is not blocked. A bystander only might be the one that is waited for, and
  // does next to nothing, as a thread that logs now and then.
  bool PassOver(const SeenThread& waiter, const SeenThread& target) {
    if (target.Has(Flag::kBusy) || IsAnyOf(target, {HostWait::kWorking, HostWait::kGpu}))
      return false;
    const bool is_wanted = waiter.holder == target.id || target.id == target.pid;
    if (is_wanted && snapshot_.ProcessOf(target.pid).worker >= 0 && Stays(target) &&
        Blocked({HostWait::kLoader}) != nullptr) {
      if (stuck_worker_ == nullptr) stuck_worker_ = &target;
      return true;
    }
    if (is_wanted ||
        (target.Has(Flag::kOwn) && !IsAnyOf(target, {HostWait::kSleep}) && !target.needs_another()))
      return false;
    (target.Has(Flag::kOwn) ? own_bystanders_ : library_bystanders_) = true;
    return true;
  }

  // The first blocked thread, nearest to the waiter, that is in one of these waits.
  const SeenThread* Blocked(std::initializer_list<HostWait> waits) const {
    const auto found = std::ranges::find_if(
        blocked_, [&](const SeenThread* each) { return IsAnyOf(*each, waits); });
    return found != blocked_.end() ? *found : nullptr;
  }

  const SeenThread* Starved() const {
    return Blocked({HostWait::kQueue, HostWait::kLock, HostWait::kPipeRead, HostWait::kSharedLock,
                    HostWait::kFileLock});
  }

  HostStall At(RootCause cause, const SeenThread& root, bool endless = false) const {
    HostStall stall{cause, endless};
    for (const SeenThread* link = &root; link != nullptr; link = reached_from_.at(link))
      stall.chain.insert(stall.chain.begin(), link);
    return stall;
  }

  std::optional<HostStall> Root() const {
    std::optional<HostStall> best;
    for (const SeenThread* thread : blocked_) {
      std::optional<HostStall> stall = RootAt(*thread);
      if (stall && (!best || stall->cause < best->cause)) best = std::move(stall);
    }
    if (best) return best;
    if (const SeenThread* thread = Blocked({HostWait::kRanks, HostWait::kRendezvous}))
      return AmongRanks(*thread);
    if (own_bystanders_) return std::nullopt;
    if (const SeenThread* thread = Blocked({HostWait::kLoader});
        thread && thread->processes.empty())
      return At(RootCause::kIdleWorkers, *thread);
    // A library's thread may run a callback that feeds a queue, and a signal may wake a parked one.
    const auto is_parked = [&](const SeenThread* each) {
      return (each == reached_[0] || each->id == each->pid) &&
             IsAnyOf(*each, {HostWait::kEvent, HostWait::kCondition});
    };
    if (Starved() != nullptr && !library_bystanders_ && std::ranges::none_of(blocked_, is_parked))
      return At(RootCause::kStarved, *Starved());
    for (const SeenThread* each : blocked_) {
      if (each->id == each->pid && snapshot_.ProcessOf(each->pid).worker >= 0 &&
          Blocked({HostWait::kLoader}) != nullptr)
        return At(RootCause::kStuckWorker, *each);
    }
    return std::nullopt;
  }

  std::optional<HostStall> RootAt(const SeenThread& thread) const {
    const SeenProcess& process = snapshot_.ProcessOf(thread.pid);
    if (thread.wait == HostWait::kStopped) {
      // Whoever sent SIGSTOP or SIGTSTP may mean to let it go on.
      return At(RootCause::kStopped, thread,
                process.stop_signal == SIGTTOU || process.stop_signal == SIGTTIN);
    }
    const bool alone = TargetsOf(snapshot_, thread).empty();
    if (alone && process.forked &&
        IsAnyOf(thread, {HostWait::kMutex, HostWait::kLock, HostWait::kCondition}) &&
        (thread.Has(Flag::kOwn) || thread.wait == HostWait::kMutex))
      return At(RootCause::kInheritedLock, thread, true);
    if (alone && thread.wait == HostWait::kMutex)
      return At(RootCause::kOrphanedMutex, thread, true);
    if (alone && thread.wait == HostWait::kLockFile)
      return At(RootCause::kStaleLockFile, thread, !thread.Has(Flag::kUnseen));
    if (std::optional<HostStall> cycle = CycleThrough(thread)) return cycle;
    // The causes below hold only if all is seen, and a rank may wait for one on another host.
    if (Blocked({HostWait::kRanks, HostWait::kRendezvous}) != nullptr) return std::nullopt;
    if (thread.wait == HostWait::kGil) {
      const SeenThread* holder = snapshot_.Thread(thread.holder);
      if (!reached_from_.contains(holder)) return std::nullopt;
      HostStall stall = At(RootCause::kGil, *holder, !library_bystanders_);
      stall.members = {holder, &thread};
      return stall;
    }
    if (thread.wait == HostWait::kPipeWrite) return At(RootCause::kFullPipe, thread, true);
    return AfterDeadHelper(thread);
  }

  // The one thread that can end its wait, or null.
  const SeenThread* SoleTarget(const SeenThread& thread) const {
    if (thread.holder != 0) return snapshot_.Thread(thread.holder);
    if (!IsAnyOf(thread, {HostWait::kChild, HostWait::kFileLock})) return nullptr;
    const Threads targets = TargetsOf(snapshot_, thread);
    return targets.size() == 1 ? targets[0] : nullptr;
  }

  std::optional<HostStall> CycleThrough(const SeenThread& start) const {
    Threads members{&start};
    for (const SeenThread* next = SoleTarget(start); next != &start; next = SoleTarget(*next)) {
      if (next == nullptr || !IsBlocked(*next) || members.size() > blocked_.size())
        return std::nullopt;
      members.push_back(next);
    }
    HostStall stall = At(RootCause::kCycle, start, true);
    stall.members = std::move(members);
    return stall;
  }

  // A child that has ended, and that its parent has not asked about.
  std::optional<HostStall> AfterDeadHelper(const SeenThread& thread) const {
    const bool is_between_processes = IsAnyOf(thread, {HostWait::kPipeRead, HostWait::kSharedLock});
    if (!is_between_processes && (thread.wait != HostWait::kQueue || own_bystanders_))
      return std::nullopt;
    for (const auto& [pid, child] : snapshot_.processes) {
      if (!child.ended() || child.parent != thread.pid) continue;
      if (!IsFailure(child.end) && child.end.how != rec::End::How::kSignal &&
          (own_bystanders_ || !is_between_processes))
        continue;
      HostStall stall = At(RootCause::kDeadHelper, thread,
                           !library_bystanders_ || (is_between_processes &&
                                                    thread.processes == std::vector{thread.pid}));
      stall.helper = &child;
      return stall;
    }
    return std::nullopt;
  }

  std::optional<HostStall> AmongRanks(const SeenThread& first) const {
    constexpr size_t kMaxMissing = 16;
    const int64_t size = snapshot_.ProcessOf(first.pid).ranks;
    Threads members;
    std::set<uint32_t> pids;
    std::set<int64_t> present;
    for (const SeenThread* thread : blocked_) {
      const SeenProcess& process = snapshot_.ProcessOf(thread->pid);
      const bool is_rank = thread->id == thread->pid && process.rank >= 0 && process.ranks == size;
      if (!thread->waits_for_ranks() && !is_rank) continue;
      present.insert(process.rank);
      if (thread->waits_for_ranks()) {
        std::erase_if(members, [&](const SeenThread* each) {
          return each->pid == thread->pid && !each->waits_for_ranks();
        });
      }
      if (pids.insert(thread->pid).second || thread->waits_for_ranks()) members.push_back(thread);
    }
    HostStall stall = At(RootCause::kRanksAlike, first);
    for (int64_t rank = 0; rank < size && stall.missing_ranks.size() < kMaxMissing; ++rank) {
      if (!present.contains(rank)) stall.missing_ranks.push_back(rank);
    }
    const auto all = [&](auto test) { return std::ranges::all_of(members, test); };
    const bool alike = all([&](const SeenThread* each) { return HaveSameFrames(*each, first); });
    if (!stall.missing_ranks.empty()) {
      // Ranks on other hosts may be at work, or wait for a request.
      stall.cause = RootCause::kRanksMissing;
      stall.endless = search_.a_rank_has_failed || search_.ranks_elsewhere;
      if (first.wait != HostWait::kRendezvous && !stall.endless) return std::nullopt;
    } else if (pids.size() < 2 || (alike && size == 0)) {
      return std::nullopt;
    } else if (!alike) {
      // A rank that is parked elsewhere may be waiting for a signal, or for a library's callback.
      if (!all([](const SeenThread* each) { return each->waits_for_ranks(); }) &&
          (own_bystanders_ || Starved() == nullptr))
        return std::nullopt;
      stall.cause = RootCause::kRanksDiffer;
      stall.endless = size > 0 && all([](const SeenThread* each) {
                        return each->wait == HostWait::kRanks && !each->Has(Flag::kPolls);
                      });
    }
    stall.members = std::move(members);
    return stall;
  }

  const HostSnapshot& snapshot_;
  const StallSearch search_;
  Threads reached_, blocked_;  // Nearest first.
  std::map<const SeenThread*, const SeenThread*> reached_from_;
  bool own_bystanders_ = false, library_bystanders_ = false;
  const SeenThread* stuck_worker_ = nullptr;
};

}  // namespace

uint32_t HostStall::Identity() const {
  if (members.empty()) return root().id;
  return std::ranges::min(members, {}, &SeenThread::id)->id;
}

std::vector<const SeenThread*> TargetsOf(const HostSnapshot& snapshot, const SeenThread& thread) {
  if (!thread.needs_another()) return {};
  if (thread.holder != 0) {
    const SeenThread* holder = snapshot.Thread(thread.holder);
    return holder != nullptr && holder->pid == thread.pid ? Threads{holder} : Threads{};
  }
  Threads targets;
  if (thread.processes.empty()) return targets;
  const std::set<uint32_t> pids(thread.processes.begin(), thread.processes.end());
  std::set<uint32_t> unseen = pids;
  for (const auto& [id, each] : snapshot.threads) {
    if (!pids.contains(each.pid)) continue;
    unseen.erase(each.pid);
    const bool can_end_it = &each != &thread || thread.wait == HostWait::kFileLock;
    if (can_end_it && !each.Has(Flag::kIdle)) targets.push_back(&each);
  }
  if (std::ranges::any_of(unseen, [&](uint32_t pid) { return !snapshot.ProcessOf(pid).ended(); }))
    targets.push_back(nullptr);
  return targets;
}

std::optional<HostStall> FindHostStall(const HostSnapshot& snapshot,
                                       const std::vector<uint32_t>& waiters,
                                       const StallSearch& search) {
  std::optional<HostStall> surest;
  for (const uint32_t waiter : waiters) {
    const SeenThread* thread = snapshot.Thread(waiter);
    if (thread == nullptr) continue;
    std::optional<HostStall> stall = RootFinder(snapshot, *thread, search).Find();
    if (stall && (!surest || (stall->endless && !surest->endless))) surest = std::move(stall);
  }
  return surest;
}

}  // namespace clwatch::host
