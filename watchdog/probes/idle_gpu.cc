#include "watchdog/probes/idle_gpu.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <tuple>
#include <vector>

#include "analysis/host/describe.h"
#include "base/clock.h"
#include "base/file.h"
#include "watchdog/background.h"
#include "watchdog/waits/records.h"

namespace clwatch {
namespace {

constexpr Nanos kShortestLookInterval = 100 * kMillisecond, kLongestLookInterval = 30 * kSecond;
// Looks take a 500th of a processor, after an allowance of 5 s.
constexpr Nanos kLookBudgetDivisor = 500, kLookAllowance = 5 * kSecond;
constexpr int kMaxHurriedLooks = 8;
// Stalls that come and go for weeks must not fill the notes. Errors may go on for as many again.
constexpr size_t kMaxHostSnapshots = 100;

uint64_t CountMemoryKills() {
  constexpr std::string_view kLabel = "\noom_kill ";
  const std::string counters = ReadSmallFile("/proc/vmstat");
  const size_t at = counters.find(kLabel);
  return at != counters.npos ? std::strtoull(&counters[at + kLabel.size()], nullptr, 10) : 0;
}

// By our monotonic clock; 0 if its GPU has work, or the process is not ours to judge.
Nanos IdleSince(const WatchedProcess& watched) {
  const Process& process = watched.process();
  if (watched.peer() || watched.gone() || watched.killed() || !watched.verified() ||
      process.uptime == 0 || process.exiting_since != 0)
    return 0;
  Nanos since = std::max(process.started, process.last_enqueue);
  for (const auto& queue : process.queues) {
    for (const Command* command = queue->first_in_flight; command; command = command->next) {
      if (!command->unfollowed && !command->covered) return 0;
    }
    since = std::max(since, queue->last_progress);
  }
  return since - process.started + process.uptime;
}

}  // namespace

IdleGpuWatch::IdleGpuWatch(const Engine& engine, ProcessSet& processes, Symbolizer& symbolizer)
    : engine_(engine),
      processes_(processes),
      symbolizer_(symbolizer),
      memory_kills_(CountMemoryKills()) {}

void IdleGpuWatch::Step() {
  if (!processes_.caught_up()) return;
  const Nanos now = MonotonicNow();
  const bool can_afford = in_debt_until_ - now < kLookAllowance * kLookBudgetDivisor;
  bool due = false;
  for (const WatchedProcess& watched : processes_.all()) {
    State& state = states_[watched.process()];
    if (const Nanos began = IdleSince(watched); began != state.spell.began) {
      state.spell = {began, began + std::max(watched.process().settings.stall_after / 2,
                                             kShortestLookInterval)};
      state.stored.reset();
      state.rank_wait.reset();
    }
    const Spell& spell = state.spell;
    due |= spell.began != 0 && now >= spell.next_look && (can_afford || spell.hurried);
  }
  if (pending_.valid()) {
    if (IsReady(pending_)) TakeLook(pending_.get(), now);
  } else if (due) {
    StartLook(now);
  }
}

// One look serves all that have been idle for a while, since the ranks of a job stall together.
void IdleGpuWatch::StartLook(Nanos now) {
  std::vector<IdleProcess> idle;
  Nanos since = 0;
  looked_at_.clear();
  for (const WatchedProcess& watched : processes_.all()) {
    const Process& process = watched.process();
    const Spell& spell = states_[process].spell;
    const Nanos stall_after = process.settings.stall_after;
    if (spell.began == 0 || now - spell.began < stall_after / 4) continue;
    idle.push_back({watched.pid(), process.last_enqueue_thread});
    looked_at_[process.index] = spell.began;
    since = std::max(since, spell.looks == 0 ? std::max(spell.began, now - stall_after / 2) : now);
  }
  try {
    pending_ = InBackground([looker = looker_, idle, since] { return looker->Look(idle, since); });
  } catch (const std::system_error&) {
    // Out of threads: the next round tries again.
  }
}

void IdleGpuWatch::TakeLook(JobLook look, Nanos now) {
  in_debt_until_ = std::max(in_debt_until_, now) + look.cost * kLookBudgetDivisor;
  host::HostSnapshot& snapshot = look.snapshot;
  snapshot.out_of_memory = CountMemoryKills() > memory_kills_;
  const auto is_blocked = [&](uint32_t id) { return snapshot.Thread(id)->needs_another(); };
  if (std::ranges::any_of(look.waiters, [&](const auto& each) {
        return std::ranges::any_of(each.second, is_blocked);
      }))
    Symbolize(snapshot, symbolizer_);

  std::vector<std::pair<WatchedProcess*, host::HostStall>> stalls;
  for (const auto& [index, began] : looked_at_) {
    WatchedProcess* watched = processes_.Find(index);
    if (watched == nullptr || states_[watched->process()].spell.began != began) continue;
    const Process& process = watched->process();
    const bool rank_failed = host::FailedRankOf(process, engine_.processes()) != nullptr;
    const std::vector<uint32_t>& waiters = look.waiters[watched->pid()];
    std::optional<host::HostStall> stall =
        host::FindHostStall(snapshot, waiters, {.a_rank_has_failed = rank_failed});
    if (stall) stall->age = std::min(stall->age, now - began);
    const bool suspect = NoteRankWait(*watched, snapshot, waiters, now) ||
                         host::FindHostStall(snapshot, waiters, {true, rank_failed}).has_value();
    Schedule(process, stall ? &*stall : nullptr, suspect, now);
    if (stall && stall->age >= process.settings.stall_after) {
      stalls.emplace_back(watched, std::move(*stall));
    } else {
      Store(*watched, snapshot, nullptr, now);
    }
  }
  // A stall that holds up several processes is told once, for the one nearest to its root.
  std::ranges::stable_sort(stalls, {}, [&](const auto& each) {
    return std::tuple(!states_[each.first->process()].stored, each.second.chain.size());
  });
  std::set<uint32_t> told;
  for (const auto& [watched, stall] : stalls)
    Store(*watched, snapshot, told.insert(stall.Identity()).second ? &stall : nullptr, now);
}

bool IdleGpuWatch::NoteRankWait(const WatchedProcess& watched, const host::HostSnapshot& snapshot,
                                const std::vector<uint32_t>& waiters, Nanos now) {
  State& state = states_[watched.process()];
  state.rank_wait.reset();
  const std::optional<host::HostStall> stall =
      host::FindHostStall(snapshot, waiters, {.at_first_sight = true, .ranks_elsewhere = true});
  if (!stall || stall->cause != host::RootCause::kRanksMissing) return false;
  for (const host::SeenThread* member : stall->members) {
    if (member->pid != static_cast<uint32_t>(watched.pid()) || !member->waits_for_ranks()) continue;
    host::SeenThread thread = *member;
    // The merge sees this thread alone, and must know if another here may end its wait.
    if (!stall->endless) thread.flags |= host::SeenThread::Flag::kTimed;
    const Nanos idle = now - state.spell.began;
    state.rank_wait = {EncodeThread(thread, idle), std::min(thread.still, idle), now};
  }
  return state.rank_wait && state.rank_wait->age < watched.process().settings.stall_after;
}

const IdleGpuWatch::RankWait* IdleGpuWatch::RankWaitOf(const Process& process) const {
  const std::optional<RankWait>& wait = states_[process].rank_wait;
  return wait ? &*wait : nullptr;
}

void IdleGpuWatch::Schedule(const Process& process, const host::HostStall* stall, bool suspect,
                            Nanos now) {
  Spell& spell = states_[process].spell;
  const Nanos stall_after = process.settings.stall_after, age = stall != nullptr ? stall->age : 0;
  Nanos interval = std::min(now - spell.began, kLongestLookInterval);
  spell.hurried = stall != nullptr || (suspect && ++spell.hurried_looks <= kMaxHurriedLooks);
  if (spell.hurried) {
    const Nanos next_limit = age < stall_after ? stall_after : process.settings.WaitLimit();
    if (age < next_limit) interval = std::min(interval, next_limit - age);
  }
  spell.next_look = now + std::max(interval, kShortestLookInterval);
  ++spell.looks;
}

void IdleGpuWatch::Store(WatchedProcess& watched, const host::HostSnapshot& snapshot,
                         const host::HostStall* stall, Nanos now) {
  State& state = states_[watched.process()];
  if (stall == nullptr) {
    if (std::exchange(state.stored, std::nullopt))
      watched.AddSnapshot(ProcessSnapshot().Add(rec::HostLook{}));
    return;
  }
  const Stored seen{stall->Identity(),
                    stall->endless || stall->age >= watched.process().settings.WaitLimit(),
                    stall->age};
  const bool is_news = !state.stored || state.stored->identity != seen.identity ||
                       state.stored->is_error != seen.is_error || seen.age >= 2 * state.stored->age;
  if (!is_news || state.snapshots >= kMaxHostSnapshots * (seen.is_error ? 2 : 1)) return;
  ++state.snapshots;
  state.stored = seen;
  // An idle process's own clock has stopped, while those of the other ranks may go on.
  const Process& process = watched.process();
  watched.AddSnapshot(RecordsOf(snapshot, *stall, now - state.spell.began),
                      process.started + now - process.uptime);
}

}  // namespace clwatch
