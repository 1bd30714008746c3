#include "analysis/collective/waits.h"

#include <algorithm>
#include <tuple>

#include "analysis/collective/ledger.h"
#include "analysis/model/times.h"

namespace clwatch::collective {
namespace {

using State = Operation::State;
using How = rec::End::How;

// With all ranks there, a collective may take this many times as long as it ever has.
constexpr Nanos kStretch = 3;
constexpr size_t kMaxScanned = 256, kMaxWaits = 4096, kMaxUntraced = 4096;

bool ExitedCleanly(const Process& process) {
  return process.end && process.end->how == How::kExited && process.end->code == 0;
}

bool IsCutOff(const Process& process) { return process.end && process.end->how == How::kCutOff; }

// With its observer stuck in the driver, we see no more of a rank than without events.
bool IsBlind(const Process& process) {
  return process.tick.observer_in_driver &&
         process.tick.observer_age >= process.settings.stall_after / 2;
}

bool IsObserved(const Operation& operation) {
  if (operation.state == State::kRunning) return !IsBlind(*operation.member->process);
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

// The member's operations that wait for other ranks, and not merely for its own earlier work.
std::vector<OperationRef> WaitingOf(const Member& member) {
  std::vector<OperationRef> waiting;
  const Operation* oldest = nullptr;
  for (size_t i = 0; i < std::min(member.open.size(), kMaxScanned); ++i) {
    const OperationRef& operation = member.open[i];
    if (operation->over() || operation->state == State::kHeld) continue;
    if (oldest == nullptr) oldest = operation.get();
    const bool one_call = operation->command != 0 && operation->command == oldest->command;
    if (operation->launch != oldest->launch && !one_call) break;
    if (operation->state != State::kEnqueued || IsBlind(*member.process)) {
      waiting.push_back(operation);
    }
  }
  return waiting;
}

class Finder {
 public:
  explicit Finder(const WaitSearch& search) : search_(search) {}

  std::optional<Wait> Root() {
    Gather();
    for (auto next = waits_.begin(); next != waits_.end();) {
      CallRoll(next->second);
      next = Judge(next->second) ? std::next(next) : waits_.erase(next);
    }
    for (const auto& [key, wait] : waits_) {
      for (const OperationRef& waiter : wait.waiters) {
        waiting_.try_emplace(WhoIs(*waiter->member), waiter);
        if (!wait.absent.empty()) kept_waiting_.insert(WhoIs(*waiter->member));
      }
    }
    Wait* root = nullptr;
    for (auto& [key, wait] : waits_) {
      for (Absentee& absentee : wait.absent) {
        const auto found = waiting_.find({absentee.process, absentee.rank});
        if (found != waiting_.end()) absentee.elsewhere = found->second;
      }
      if (root == nullptr || Order(wait) < Order(*root)) root = &wait;
    }
    if (root == nullptr) return std::nullopt;
    std::vector<Wait*> circle;
    if (std::get<0>(Order(*root)) == kForWaitingRanks) circle = Circle();
    if (!circle.empty()) {
      root = std::ranges::min(circle, {}, [this](const Wait* wait) { return Order(*wait); });
    }
    if (!root->overdue()) return std::nullopt;
    Wait found = *root;
    if (found.absent.size() < found.waiters.size()) return found;
    for (Wait* wait : circle) {
      found.proven = found.proven && wait->proven;
      found.circle.push_back(std::move(*wait));
    }
    return found;
  }

 private:
  enum Cause : uint8_t {
    kForFreeRanks,
    kForSomeFreeRanks,
    kForNobody,
    kForWaitingRanks,
    kBesideAnother
  };
  using Who = std::pair<const Process*, int64_t>;
  static Who WhoIs(const Member& member) { return {member.process, member.job_rank}; }

  // Work that was left unfinished by a rank that then exited is waited for without end.
  bool IsAbandoned(const Member& member) const {
    return search_.finished && ExitedCleanly(*member.process);
  }

  void Gather() {
    for (const auto& clique : search_.job.cliques) {
      if (search_.ignored.contains(clique.get())) continue;
      for (const auto& [rank, member] : clique->members) {
        for (const OperationRef& operation : WaitingOf(member)) {
          const Nanos age = AgeOf(*operation);
          const bool young = age < member.process->settings.stall_after / 2;
          if ((young && !IsAbandoned(member)) || waits_.size() >= kMaxWaits) continue;
          Wait& wait = waits_[{clique->number, operation->line, operation->detail.sequence}];
          wait.waiters.push_back(operation);
          wait.age = std::max(wait.age, age);
          wait.observed = wait.observed || IsObserved(*operation);
        }
      }
    }
  }

  void CallRoll(Wait& wait) const {
    const Operation& first = wait.first();
    const Clique& clique = *first.member->clique;
    const uint32_t seats = clique.SeatsOn(first.line);
    size_t judged = 0;
    const auto call = [&](uint32_t seat) {
      const uint32_t rank = first.line.RankAt(seat);
      const auto member = clique.members.find(rank);
      const bool known = member != clique.members.end() ? CallMember(wait, member->second, seat)
                                                        : CallStranger(wait, rank);
      if (known) ++judged;
      if (!known && wait.untraced.size() < kMaxUntraced) wait.untraced.push_back(rank);
    };
    // A damaged trace may claim a million ranks.
    const auto listed = static_cast<uint32_t>(std::min<size_t>(seats, kMaxUntraced));
    for (uint32_t seat = 0; seat < listed; ++seat) call(seat);
    for (auto next = clique.members.lower_bound(listed);
         next != clique.members.end() && next->first < seats; ++next) {
      call(next->first);
    }
    wait.untraced_count = seats - judged;
  }

  // False if its trace does not tell whether it came.
  bool CallMember(Wait& wait, const Member& member, uint32_t seat) const {
    const Operation& first = wait.first();
    const Process& process = *member.process;
    const Process& waiter = *first.member->process;
    const auto line = member.clique->lines.find(first.line);
    if (line == member.clique->lines.end()) return false;
    const auto called = line->second.called.find(seat);
    Absentee absentee{member.job_rank, &process, &member};

    if (called != line->second.called.end() && called->second >= first.detail.sequence) {
      const std::shared_ptr<Round> round = first.round.lock();
      if (!round || !round->seats.contains(seat) || !wait.observed) return true;
      const Operation& part = *round->seats.at(seat);
      const bool settled = Elapsed(part.launched, process.now) >= waiter.settings.stall_after / 2;
      absentee.behind = part.state == State::kEnqueued && settled && !IsBlind(process);
      // One that came and went before the others were through holds them up all the same.
      absentee.came = process.end && !IsCutOff(process) && !part.over() &&
                      part.state != State::kUnobserved &&
                      process.now - ClockLead(member, *first.member) <
                          first.since + waiter.settings.stall_after / 2;
      if (absentee.behind || absentee.came) wait.absent.push_back(absentee);
      return true;
    }
    if (process.dropped_until >= first.launched) return false;
    // Records come by time, so those of a host whose clock is ahead are yet to come.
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
    if (process.LostRecordsSince(last_heard) || process.dropped_until > last_heard) {
      wait.proven = false;
    }
    wait.absent.push_back(absentee);
    return true;
  }

  // A rank that has not joined is on another host, or late. False if nothing tells which.
  bool CallStranger(Wait& wait, uint32_t rank) const {
    const Member& waiter = *wait.first().member;
    if (wait.first().line.kind != Line::Kind::kJoin) return false;
    const Process* process = nullptr;
    for (const auto& earlier : search_.job.cliques) {
      if (earlier->size != waiter.clique->size || !earlier->members.contains(rank)) continue;
      const auto same = earlier->members.find(waiter.rank);
      if (same != earlier->members.end() && same->second.process == waiter.process) {
        process = earlier->members.at(rank).process;
      }
    }
    const LauncherRank launcher = LauncherRankOf(*waiter.process);
    const bool whole_job = launcher.size == waiter.clique->size && launcher.rank == waiter.rank;
    if (process == nullptr && !(whole_job && launcher.one_host)) return false;
    for (const Process* sibling : search_.processes) {
      if (process != nullptr) break;
      const bool related = sibling->parent_pid == waiter.process->parent_pid &&
                           sibling->host == waiter.process->host;
      if (related && LauncherRankOf(*sibling).rank == rank) process = sibling;
    }
    wait.absent.push_back({rank, process});
    wait.proven = false;
    return true;
  }

  // Sets the limit. False if this is no wait after all.
  bool Judge(Wait& wait) const {
    const Operation& first = wait.first();
    const Process& process = *first.member->process;
    const Nanos stall_after = process.settings.stall_after;
    wait.limit = stall_after;
    wait.proven = wait.proven && wait.observed && !process.LostRecordsSince(first.launched);
    if (wait.age < stall_after / 2) {
      wait.limit = 0;
      wait.proven = false;
      return first.line.kind == Line::Kind::kCollectives && !wait.absent.empty() &&
             std::ranges::all_of(wait.absent, [](const Absentee& absentee) {
               return ExitedCleanly(*absentee.process) && !absentee.behind && !absentee.came;
             });
    }
    bool setting_up = first.line.kind == Line::Kind::kJoin || first.line.kind == Line::Kind::kLeave;
    if (wait.absent.empty()) {
      if (!wait.observed) return false;
      wait.proven = wait.proven && wait.untraced_count == 0;
      setting_up = setting_up || first.line.kind == Line::Kind::kSplits ||
                   first.line.kind == Line::Kind::kBarriers || first.detail.sequence == 1;
      if (const std::shared_ptr<Round> round = first.round.lock()) {
        wait.age = std::min(wait.age, Elapsed(round->stirred, search_.now));
      }
      if (const Command* command = process.commands.Find(first.command)) {
        wait.limit = std::max(wait.limit, kStretch * command->shape->timing.usual);
      }
    }
    // Patience is of no use once the process has been ended.
    if (setting_up && !process.end) wait.limit = kSetUpPatience * stall_after;
    return wait.age >= stall_after / 2;
  }

  // The waits of ranks that wait for each other, without those that only lead to or from them.
  std::vector<Wait*> Circle() {
    std::vector<Wait*> circle;
    for (auto& [key, wait] : waits_) circle.push_back(&wait);
    for (size_t removed = 1; removed != 0;) {
      std::set<Who> waiting, awaited;
      for (const Wait* wait : circle) {
        for (const OperationRef& waiter : wait->waiters) waiting.insert(WhoIs(*waiter->member));
        for (const Absentee& each : wait->absent) awaited.emplace(each.process, each.rank);
      }
      const auto is_awaited = [&](const OperationRef& each) {
        return awaited.contains(WhoIs(*each->member));
      };
      const auto is_waiting = [&](const Absentee& each) {
        return waiting.contains({each.process, each.rank});
      };
      removed = std::erase_if(circle, [&](const Wait* wait) {
        return std::ranges::none_of(wait->waiters, is_awaited) ||
               std::ranges::none_of(wait->absent, is_waiting);
      });
    }
    return circle;
  }

  // Lower is nearer to the root.
  std::tuple<Cause, size_t, ptrdiff_t, Nanos> Order(const Wait& wait) const {
    const auto free = static_cast<size_t>(
        std::ranges::count_if(wait.absent, [](const Absentee& each) { return !each.elsewhere; }));
    Cause order = free == wait.absent.size() ? kForFreeRanks : kForSomeFreeRanks;
    if (free == 0) order = kForWaitingRanks;
    if (wait.absent.empty()) {
      // The operations of a group end together, so most of them only share another's wait.
      const bool beside = std::ranges::any_of(wait.waiters, [this](const OperationRef& waiter) {
        return kept_waiting_.contains(WhoIs(*waiter->member));
      });
      order = beside ? kBesideAnother : kForNobody;
    }
    if (order != kForWaitingRanks) return {order, 0, 0, wait.first().launched};
    // In a circle, the few have strayed from the many.
    return {order, wait.absent.size(), -std::ssize(wait.waiters), wait.first().launched};
  }

  const WaitSearch& search_;
  std::map<std::tuple<size_t, Line, uint64_t>, Wait> waits_;
  std::map<Who, OperationRef> waiting_;
  std::set<Who> kept_waiting_;
};

}  // namespace

const Command* LongWorkOf(const Process& process) {
  const Command* oldest = nullptr;
  for (const auto& queue : process.queues) {
    const Command* head = queue->first_in_flight;
    if (head == nullptr || head->status != rec::kRunning ||
        head->shape->kind == rec::CommandKind::kCollective ||
        process.AwakeSince(head->status_since) < process.settings.stall_after / 2) {
      continue;
    }
    if (oldest == nullptr || head->id < oldest->id) oldest = head;
  }
  return oldest;
}

std::optional<Wait> FindRootWait(const WaitSearch& search) { return Finder(search).Root(); }

}  // namespace clwatch::collective
