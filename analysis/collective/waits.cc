#include "analysis/collective/waits.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "analysis/collective/launcher.h"
#include "analysis/collective/occupation.h"
#include "analysis/model/times.h"
#include "analysis/stalls/graph.h"

namespace clwatch::collective {
namespace {

using State = Operation::State;
using How = rec::End::How;

constexpr size_t kMaxWaits = size_t{1} << 18, kMaxUntraced = 4096;
// Of all waits together, so that a damaged trace cannot take all memory or time.
constexpr size_t kMaxListedUntraced = size_t{1} << 22;

bool ExitedCleanly(const Process& process) {
  return process.end && process.end->how == How::kExited && process.end->code == 0;
}

bool IsCutOff(const Process& process) { return process.end && process.end->how == How::kCutOff; }

// With its observer stuck in the driver, we see no more of a rank than without events.
bool IsObserverStuck(const Process& process) {
  return process.tick.observer_in_driver &&
         process.tick.observer_age >= process.settings.stall_after / 2;
}

// The records that trimming has kept are still being read, so they do not yet tell where it is.
bool IsInTrimmedHistory(const Member& member) {
  return member.trimmed && member.process->dropped_until == 0;
}

bool IsObserved(const Operation& operation) {
  if (operation.state == State::kRunning) return !IsObserverStuck(*operation.member->process);
  return operation.state == State::kInCall || operation.state == State::kPolled;
}

// For how long it is known to have waited. Only a tick tells whether its process was stopped.
Nanos AgeOf(const Operation& operation) {
  const Process& process = *operation.member->process;
  Nanos known_until = process.tick_time;
  if (operation.state == State::kPolled) known_until = std::min(known_until, operation.polled);
  if (operation.state == State::kRunning && IsObserved(operation)) known_until = LastLook(process);
  const Nanos awake = process.AwakeSince(std::max(operation.since, operation.member->progress));
  return Elapsed(Elapsed(known_until, process.now), awake);
}

// Whether every process in it has ended, so that more patience would change nothing. A trace that
// merely stops may be a copy of a job that still runs.
bool HasEndedUnresolved(const Wait& wait) {
  std::vector<const Process*> processes;
  for (const OperationRef& waiter : wait.waiters) processes.push_back(waiter->member->process);
  for (const MissingRank& missing : wait.missing_ranks) {
    if (missing.process != nullptr) processes.push_back(missing.process);
  }
  return std::ranges::all_of(processes, [](auto* each) { return each->end.has_value(); }) &&
         !std::ranges::all_of(processes, [](auto* each) { return IsCutOff(*each); });
}

// Sets `dead` and `cannot_come`. A rank that ends late in the wait counts only if a waiter
// outlives it, since a job that is killed takes all its ranks at once.
void JudgeMissingRank(const Wait& wait, MissingRank& missing) {
  if (missing.process == nullptr) return;
  const Process& process = *missing.process;
  const Operation& first = wait.first();
  const rec::Settings& settings = first.member->process->settings;
  const Member* member = missing.member;
  const bool exiting = process.exiting_since != 0 && first.series.kind != Series::Kind::kLeave;
  missing.cannot_come = exiting || (member != nullptr && (member->left || member->error != 0));
  if (!process.end || IsCutOff(process)) return;
  const Nanos ended = process.now - (member != nullptr ? ClockLead(*member, *first.member) : 0);
  const bool early = wait.limit == 0 || ended < first.since + wait.limit;
  const bool outlived = std::ranges::any_of(wait.waiters, [&](const OperationRef& waiter) {
    const Nanos now = waiter->member->process->now - ClockLead(*waiter->member, *first.member);
    return Elapsed(ended, now) >= settings.stall_after / 2;
  });
  missing.cannot_come |= early || outlived;
  missing.dead = process.end->how != How::kKilled &&
                 (early || (outlived && ended < first.since + settings.RankWaitLimit()));
}

class RootWaitFinder {
 public:
  explicit RootWaitFinder(const WaitSearch& search) : search_(search) {}

  std::optional<Wait> Root() {
    Gather();
    for (auto next = waits_.begin(); next != waits_.end();) {
      FindMissingRanks(next->second);
      next = Judge(next->second) ? std::next(next) : waits_.erase(next);
    }
    for (const auto& [key, wait] : waits_) {
      for (const OperationRef& waiter : wait.waiters) {
        waiting_.try_emplace(WhoIs(*waiter->member), waiter);
        if (!wait.missing_ranks.empty()) kept_waiting_.insert(WhoIs(*waiter->member));
      }
    }
    Wait* root = nullptr;
    Nearness root_order;
    for (auto& [key, wait] : waits_) {
      for (MissingRank& missing : wait.missing_ranks) {
        const auto found = waiting_.find({missing.process, missing.rank});
        if (found != waiting_.end()) missing.elsewhere = found->second;
      }
      if (const Nearness order = Order(wait); root == nullptr || order < root_order) {
        root = &wait;
        root_order = order;
      }
    }
    if (root == nullptr) return std::nullopt;
    std::vector<Wait*> cycle = FindCycle();
    // A closed cycle never ends, so it comes before a wait elsewhere that still may.
    const auto is_closed = [this](const Wait* wait) {
      return std::get<0>(Order(*wait)) == kForWaitingRanks && wait->overdue();
    };
    if (std::get<0>(root_order) != kForWaitingRanks &&
        (root->error_limit == root->limit || !std::ranges::all_of(cycle, is_closed)))
      cycle.clear();
    if (!cycle.empty()) {
      std::vector<Nearness> orders(cycle.size());
      std::ranges::transform(cycle, orders.begin(), [this](auto* wait) { return Order(*wait); });
      root = cycle[std::ranges::min_element(orders) - orders.begin()];
      root->error_limit = root->limit;
    }
    if (!root->overdue()) return std::nullopt;
    Wait found = *root;
    if (found.missing_ranks.size() < found.waiters.size()) return found;
    for (Wait* wait : cycle) {
      found.proven = found.proven && wait->proven;
      found.cycle.push_back(std::move(*wait));
    }
    return found;
  }

 private:
  // Whom a wait is for. A free rank is one that waits in no collective itself.
  enum Cause : uint8_t {
    kForLostRanks,  // One of them cannot come.
    kForFreeRanks,
    kForSomeFreeRanks,
    kForNobody,
    kForWaitingRanks,
    kBesideAnother  // For nobody, but in a group with an operation that does wait for a rank.
  };
  // Lower is nearer to the root.
  using Nearness = std::tuple<Cause, size_t, ptrdiff_t, Nanos>;
  using Who = std::pair<const Process*, int64_t>;
  struct WhoHash {
    size_t operator()(const Who& who) const {
      return std::hash<const Process*>()(who.first) ^ static_cast<size_t>(who.second);
    }
  };
  static Who WhoIs(const Member& member) { return {member.process, member.job_rank}; }

  // Work that was left unfinished by a rank that then exited is waited for without end.
  bool IsAbandoned(const Member& member) const {
    return search_.finished && ExitedCleanly(*member.process);
  }

  void Gather() {
    for (const auto& communicator : search_.job.communicators) {
      if (search_.ignored.contains(communicator.get())) continue;
      for (const auto& [rank, member] : communicator->members) {
        for (const OperationRef& operation : WaitingOperationsOf(member)) {
          const Nanos age = AgeOf(*operation);
          const bool young =
              age < std::max(member.process->settings.stall_after / 2, search_.min_age);
          if ((young && !IsAbandoned(member)) || waits_.size() >= kMaxWaits) continue;
          Wait& wait =
              waits_[{communicator->number, operation->series, operation->detail.sequence}];
          wait.waiters.push_back(operation);
          wait.age = std::max(wait.age, age);
          wait.observed = wait.observed || IsObserved(*operation);
        }
      }
    }
  }

  void FindMissingRanks(Wait& wait) {
    const Operation& first = wait.first();
    const Communicator& communicator = *first.member->communicator;
    const uint32_t participants = communicator.ParticipantsIn(first.series);
    size_t judged = 0;
    const auto call = [&](uint32_t participant) {
      const uint32_t rank = first.series.RankOf(participant);
      const auto member = communicator.members.find(rank);
      const bool known = member != communicator.members.end()
                             ? CheckMember(wait, member->second, participant)
                             : CheckUnjoinedRank(wait, rank);
      if (known) ++judged;
      if (!known && wait.untraced.size() < kMaxUntraced) wait.untraced.push_back(rank);
    };
    // A damaged trace may claim a million ranks.
    size_t limit = listed_untraced_ < kMaxListedUntraced ? kMaxUntraced : 2;
    if (first.series.kind == Series::Kind::kJoin && limit == kMaxUntraced)
      limit = std::max(limit, search_.job.processes.size());
    const auto listed = static_cast<uint32_t>(std::min<size_t>(participants, limit));
    for (uint32_t participant = 0; participant < listed; ++participant) call(participant);
    for (auto next = communicator.members.lower_bound(listed);
         next != communicator.members.end() && next->first < participants; ++next) {
      call(next->first);
    }
    wait.untraced_count = participants - judged;
    listed_untraced_ += wait.untraced.size();
  }

  // False if its trace does not tell whether it came.
  bool CheckMember(Wait& wait, const Member& member, uint32_t participant) const {
    const Operation& first = wait.first();
    const Process& process = *member.process;
    const Process& waiter = *first.member->process;
    const auto series = member.communicator->progress.find(first.series);
    if (series == member.communicator->progress.end()) return false;
    const auto called = series->second.called.find(participant);
    MissingRank missing{member.job_rank, &process, &member};

    if (called != series->second.called.end() && called->second >= first.detail.sequence) {
      const std::shared_ptr<Round> round = first.round.lock();
      if (!round || !round->participants.contains(participant) || !wait.observed) return true;
      const Operation& part = *round->participants.at(participant);
      // In trimmed history only the last status is kept, so the lack of one shows nothing yet.
      const bool settled = Elapsed(part.launched, process.now) >= waiter.settings.stall_after / 2 &&
                           !IsInTrimmedHistory(member);
      missing.behind = part.state == State::kEnqueued && settled && !IsObserverStuck(process);
      // A rank that made its call, but ended before the collective did, holds the others up too.
      missing.came = process.end && !IsCutOff(process) && !part.over() &&
                     part.state != State::kUnobserved &&
                     process.now - ClockLead(member, *first.member) <
                         first.since + waiter.settings.stall_after / 2;
      if (missing.behind || missing.came) wait.missing_ranks.push_back(missing);
      return true;
    }
    if (member.positions_omitted && called == series->second.called.end()) return false;
    // A call that it has finished may be among those that were dropped.
    const bool calls_dropped = process.dropped_until != 0 && !member.position_kept;
    if (IsInTrimmedHistory(member) || (calls_dropped && process.dropped_until >= first.launched))
      return false;
    // It took part in a round that its records have not reached, so they are still being read.
    const uint64_t last_call = called != series->second.called.end() ? called->second : 0;
    if (!process.end &&
        last_call < std::min(series->second.joined_by_all, first.detail.sequence - 1))
      return false;
    // Records are read in time order, so those of a host whose clock is ahead are read later.
    const Nanos lead = ClockLead(member, *first.member);
    const bool caught_up =
        process.end || search_.finished ||
        Elapsed(first.since + lead, search_.now) >= waiter.settings.stall_after / 2;
    if (!caught_up) return false;
    if (IsCutOff(process) && process.now - lead < first.since + waiter.settings.stall_after / 2) {
      // When a whole machine stops, a rank that was busy elsewhere has been silent for longest.
      if (!IsCutOff(waiter) || process.host != waiter.host) return false;
      wait.proven = false;
    }
    const Nanos last_heard = member.latest ? member.latest->launched : 0;
    if (process.LostRecordsSince(last_heard) ||
        (calls_dropped && process.dropped_until > last_heard)) {
      wait.proven = false;
    }
    wait.missing_ranks.push_back(missing);
    return true;
  }

  // A rank that has not joined the communicator is on another host, or late. False if nothing tells
  // which.
  bool CheckUnjoinedRank(Wait& wait, uint32_t rank) {
    const Member& waiter = *wait.first().member;
    if (wait.first().series.kind != Series::Kind::kJoin) return false;
    const Process* process = nullptr;
    for (const auto& earlier : search_.job.communicators) {
      if (earlier->size != waiter.communicator->size || !earlier->members.contains(rank)) continue;
      const auto same = earlier->members.find(waiter.rank);
      if (same != earlier->members.end() && same->second.process == waiter.process) {
        process = earlier->members.at(rank).process;
      }
    }
    const LauncherRank launcher = LauncherRankOf(*waiter.process);
    const bool whole_job =
        launcher.size == waiter.communicator->size && launcher.rank == waiter.rank;
    const bool all_seen = whole_job && launcher.one_host;
    if (process == nullptr && (all_seen || (whole_job && waiter.process->restored)))
      process = LaunchedRank(*waiter.process, rank);
    if (process == nullptr && !all_seen) return false;
    wait.missing_ranks.push_back({rank, process});
    wait.proven = false;
    return true;
  }

  // The process that the launcher of `waiter` has started as that rank, or null.
  const Process* LaunchedRank(const Process& waiter, int64_t rank) {
    if (!launched_) {
      launched_.emplace();
      const auto others =
          waiter.restored ? search_.job.processes : SiblingRanksOf(waiter, search_.processes);
      for (const Process* other : others) launched_->emplace(LauncherRankOf(*other).rank, other);
    }
    const auto found = launched_->find(rank);
    return found != launched_->end() ? found->second : nullptr;
  }

  // Sets the limits. False if this is no wait after all.
  bool Judge(Wait& wait) const {
    const Operation& first = wait.first();
    const Process& process = *first.member->process;
    const Nanos stall_after = process.settings.stall_after;
    wait.limit = stall_after;
    wait.proven = wait.proven && wait.observed && !process.LostRecordsSince(first.launched);
    if (wait.age < stall_after / 2) {
      wait.limit = 0;
      wait.proven = false;
      for (MissingRank& missing : wait.missing_ranks) JudgeMissingRank(wait, missing);
      return first.series.kind == Series::Kind::kCollectives && !wait.missing_ranks.empty() &&
             std::ranges::all_of(wait.missing_ranks, [](const MissingRank& missing) {
               return ExitedCleanly(*missing.process) && !missing.behind && !missing.came;
             });
    }
    bool setting_up =
        first.series.kind == Series::Kind::kJoin || first.series.kind == Series::Kind::kLeave;
    if (wait.missing_ranks.empty()) {
      if (!wait.observed) return false;
      wait.proven = wait.proven && wait.untraced_count == 0;
      setting_up = setting_up || first.series.kind == Series::Kind::kSplits ||
                   first.series.kind == Series::Kind::kBarriers || first.detail.sequence == 1;
      if (const std::shared_ptr<Round> round = first.round.lock()) {
        wait.age = std::min(wait.age, Elapsed(round->last_activity, search_.now));
      }
      wait.limit = std::max(wait.limit, TransferLimitOf(first));
    }
    // A longer limit is of no use once the process has ended.
    if (setting_up && !process.end) wait.limit = std::max(wait.limit, kSetUpPatience * stall_after);
    for (MissingRank& missing : wait.missing_ranks) JudgeMissingRank(wait, missing);
    if (first.series.kind != Series::Kind::kLeave &&
        std::ranges::any_of(wait.missing_ranks, &MissingRank::dead))
      wait.limit = stall_after;

    const bool awaits_ranks = !wait.missing_ranks.empty() || wait.untraced_count != 0;
    const bool can_end = (awaits_ranks || setting_up) && !HasEndedUnresolved(wait) &&
                         std::ranges::none_of(wait.missing_ranks, &MissingRank::cannot_come);
    wait.error_limit =
        can_end ? std::max(wait.limit, process.settings.RankWaitLimit()) : wait.limit;
    return wait.age >= stall_after / 2;
  }

  // The waits of ranks that wait for each other, without those that only lead to or from them.
  std::vector<Wait*> FindCycle() {
    // The nodes are the waits, and then the ranks that wait. A rank has an edge to each wait that
    // it is in, and a wait to each rank that it lacks. Nodes that lack either kind are peeled off.
    struct Node {
      std::vector<uint32_t> before, after;
      size_t edges_in = 0, edges_out = 0;
      bool peeled = false;
    };
    std::vector<Node> nodes(waits_.size() + waiting_.size());
    std::unordered_map<Who, uint32_t, WhoHash> ranks;
    for (const auto& [who, operation] : waiting_) ranks.emplace(who, waits_.size() + ranks.size());
    const auto link = [&](uint32_t from, uint32_t to) {
      nodes[from].after.push_back(to);
      nodes[to].before.push_back(from);
      ++nodes[from].edges_out;
      ++nodes[to].edges_in;
    };
    uint32_t index = 0;
    for (const auto& [key, wait] : waits_) {
      for (const OperationRef& waiter : wait.waiters) link(ranks.at(WhoIs(*waiter->member)), index);
      for (const MissingRank& each : wait.missing_ranks) {
        if (each.elsewhere) link(index, ranks.at({each.process, each.rank}));
      }
      ++index;
    }
    std::vector<uint32_t> loose;
    const auto peel_if_loose = [&](uint32_t node) {
      if (nodes[node].edges_in != 0 && nodes[node].edges_out != 0) return;
      if (!std::exchange(nodes[node].peeled, true)) loose.push_back(node);
    };
    for (uint32_t node = 0; node < nodes.size(); ++node) peel_if_loose(node);
    while (!loose.empty()) {
      const Node& node = nodes[loose.back()];
      loose.pop_back();
      for (const uint32_t other : node.before) {
        --nodes[other].edges_out;
        peel_if_loose(other);
      }
      for (const uint32_t other : node.after) {
        --nodes[other].edges_in;
        peel_if_loose(other);
      }
    }
    std::vector<Wait*> cycle;
    index = 0;
    for (auto& [key, wait] : waits_) {
      if (!nodes[index++].peeled) cycle.push_back(&wait);
    }
    return cycle;
  }

  Nearness Order(const Wait& wait) const {
    const auto free = static_cast<size_t>(std::ranges::count_if(
        wait.missing_ranks, [](const MissingRank& each) { return !each.elsewhere; }));
    Cause order = free == wait.missing_ranks.size() ? kForFreeRanks : kForSomeFreeRanks;
    if (free == 0) order = kForWaitingRanks;
    const auto is_lost = [](const MissingRank& each) {
      return each.cannot_come && !each.elsewhere;
    };
    if (wait.limit != 0 && wait.overdue() && std::ranges::any_of(wait.missing_ranks, is_lost))
      order = kForLostRanks;
    if (wait.missing_ranks.empty()) {
      // The operations of a group end together, so most of them only share another's wait.
      const bool beside = std::ranges::any_of(wait.waiters, [this](const OperationRef& waiter) {
        return kept_waiting_.contains(WhoIs(*waiter->member));
      });
      order = beside ? kBesideAnother : kForNobody;
    }
    if (order != kForWaitingRanks) return {order, 0, 0, wait.first().launched};
    // In a wait cycle, blame the smaller group of ranks.
    return {order, wait.missing_ranks.size(), -std::ssize(wait.waiters), wait.first().launched};
  }

  const WaitSearch& search_;
  std::map<std::tuple<size_t, Series, uint64_t>, Wait> waits_;
  std::unordered_map<Who, OperationRef, WhoHash> waiting_;
  std::unordered_set<Who, WhoHash> kept_waiting_;
  size_t listed_untraced_ = 0;
  std::optional<std::map<int64_t, const Process*>> launched_;  // See LaunchedRank.
};

}  // namespace

std::vector<OperationRef> WaitingOperationsOf(const Member& member) {
  std::vector<OperationRef> waiting;
  const Operation* oldest = nullptr;
  for (size_t i = 0; i < std::min(member.open.size(), kMaxScannedOperations); ++i) {
    const OperationRef& operation = member.open[i];
    if (operation->over() || operation->state == State::kHeld) continue;
    if (oldest == nullptr) oldest = operation.get();
    const bool one_call = operation->command != 0 && operation->command == oldest->command;
    if (operation->launch != oldest->launch && !one_call) break;
    if (operation->state != State::kEnqueued || IsObserverStuck(*member.process)) {
      waiting.push_back(operation);
    }
  }
  return waiting;
}

Nanos TransferLimitOf(const Operation& operation) {
  const Process& process = *operation.member->process;
  if (process.restored) return operation.transfer_limit;
  const Command* command = process.commands.Find(operation.command);
  if (command == nullptr) return 0;
  const Shape& shape = *command->shape;
  if (operation.detail.graph_launch == 0) return kStretch * shape.timing.usual;
  while (command != nullptr && command->shape->kind == rec::CommandKind::kCollective)
    command = command->next;
  const std::optional<Expectation> expected =
      command != nullptr ? ExpectGraph(process, *command) : std::nullopt;
  return std::max(kStretch * shape.longest_running,
                  expected ? expected->ErrorLimit(process.settings.stall_after) : 0);
}

bool MayAwaitStuckWork(const Wait& wait, const MissingRank& missing) {
  const Process& process = *missing.process;
  return !process.end && wait.age < wait.limit + process.settings.stall_after &&
         OccupationOf(process).long_work.has_value();
}

std::optional<Wait> FindRootWait(const WaitSearch& search) { return RootWaitFinder(search).Root(); }

}  // namespace clwatch::collective
