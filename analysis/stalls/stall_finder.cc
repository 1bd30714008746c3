#include "analysis/stalls/stall_finder.h"

#include <algorithm>
#include <utility>

#include "analysis/apis/dialect.h"
#include "trace/schema/misuse.h"

namespace clwatch {
namespace {

using StallKind = Stall::Kind;
using End = WaitPath::End;

// A call that may wait for what we cannot see, in an idle process, gets this many times
// --stall-after unless --wait-limit is given.
constexpr Nanos kIdleCallFactor = 12;

// The thread that has been in a callback longest, if that is long enough to explain a stall. A
// driver has few threads, and does nothing else on one while it runs a callback.
const Thread* StuckInCallback(const Process& process) {
  const Thread* oldest = nullptr;
  const auto order = [](const Thread& thread) {
    return std::pair(thread.callbacks.back().begin, thread.id);
  };
  for (const auto& [id, thread] : process.threads) {
    if (thread.callbacks.empty()) continue;
    if (oldest == nullptr || order(thread) < order(*oldest)) oldest = &thread;
  }
  const bool stuck = oldest != nullptr && process.AwakeSince(oldest->callbacks.back().begin) >=
                                              process.settings.stall_after / 2;
  return stuck ? oldest : nullptr;
}

// Null if the callback is in the program's own code.
const Call* CallInsideCallback(const Thread& thread) {
  return thread.depth > thread.callbacks.back().depth ? &thread.calls().back() : nullptr;
}

// A driver that never shows a command running leaves it open whether this one has started. We
// then blame a callback only if it does what callbacks must not: wait.
bool CallbackHoldsUp(const Process& process, const Thread& thread, const Command& command) {
  if (command.status == rec::kRunning) return false;
  // A host function is a command of its stream, and holds up only the other host functions.
  if (InfoOf(thread.callbacks.back().registered_by).Has(ApiInfo::kCallsBack))
    return InfoOf(command.shape->api).Has(ApiInfo::kCallsBack);
  const Device& device = *command.queue->device;
  const Call* call = CallInsideCallback(thread);
  const bool not_started =
      command.queue->driver().batches()
          ? command.status_seen != 0 && command.status == rec::kQueued && command.flushed()
          : command.status == rec::kQueued || device.shows_running;
  return (not_started && !command.unfollowed) || (call != nullptr && IsWait(process, *call));
}

bool GetsCompilersTime(const Stall& stall) {
  return stall.kind == Stall::Kind::kCompile ||
         (stall.kind == Stall::Kind::kCall && stall.call != nullptr &&
          (stall.call->info().Has(ApiInfo::kStartsDriver) ||
           DialectOf(stall.call->api).has_unseen_waits));
}

bool HasThreadWaiting(const Stall& stall) {
  return std::ranges::any_of(stall.waiters, [](const Waiter& waiter) {
    return waiter.call != nullptr || waiter.poll != nullptr;
  });
}

bool MayWaitForUnseen(const Stall& stall) {
  if (stall.kind == StallKind::kCall || stall.kind == StallKind::kCompile)
    return stall.call != nullptr && DialectOf(stall.call->api).has_unseen_waits;
  const Command* head = stall.kind == StallKind::kCommand ? stall.head.command : nullptr;
  return head != nullptr && !head->does_work() && DialectOf(head->shape->api).has_unseen_waits;
}

bool WaitsForUnknownEvent(const std::vector<Dependency>& events) {
  return std::ranges::find(events, Dependency{}) != events.end();
}

// A stream may hold work that we did not record, so being its first command is no proof.
void JudgeStreamHead(const Process& process, Stall& stall) {
  const Command& head = *stall.head.command;
  stall.proven = stall.proven && head.status == rec::kRunning &&
                 process.Fact(rec::kUnrecordedFunction).empty();
  stall.not_begun =
      head.does_work() && head.status == rec::kSubmitted && stall.head.candidates.empty();
  if (stall.not_begun) stall.head.candidates = {&head};
}

}  // namespace

std::vector<Stall> StallFinder::Look(const Process& process) {
  meter_.OnTick(process);
  const std::vector<Waiter> waiters = FindWaiters(process);
  stuck_in_callback_ = StuckInCallback(process);
  const auto build = std::ranges::find_if(waiters, [](const Waiter& waiter) {
    return waiter.call != nullptr && !waiter.in_callback() &&
           waiter.call->info().Has(ApiInfo::kCompiles);
  });
  oldest_build_ = build == waiters.end() ? nullptr : &*build;

  AddHeads(process, waiters);
  for (const Waiter& waiter : waiters) {
    if (Stall* root = RootOf(process, waiter)) root->waiters.push_back(waiter);
  }
  const auto compiling = [](const auto& entry) { return GetsCompilersTime(entry.second); };
  if (std::ranges::none_of(stalls_, compiling)) meter_.ResetStarved();
  for (auto& [key, stall] : stalls_) Judge(process, stall);
  DeferUserEvents(process, waiters);
  AddSilentDriver(process);
  AddExit(process);

  const std::map<StallKey, Start> earlier = std::exchange(starts_, {});
  std::vector<Stall> result;
  for (auto& [key, stall] : stalls_) {
    const auto known = earlier.find(key);
    starts_[key] = {stall.since, known != earlier.end() ? known->second.cpu : process.tick.cpu};
    result.push_back(std::move(stall));
  }
  stalls_.clear();
  root_of_head_.clear();
  return result;
}

Stall& StallFinder::FindOrAdd(const Process& process, StallKind kind, uint64_t identity,
                              Nanos not_before) {
  const auto [entry, added] = stalls_.try_emplace({kind, identity});
  Stall& stall = entry->second;
  if (added) {
    const auto known = starts_.find(entry->first);
    stall.kind = kind;
    stall.identity = identity;
    stall.since = known != starts_.end() ? known->second.since : FirstSeenSince(process);
    stall.since = std::max(stall.since, not_before);
    stall.limit = process.settings.stall_after;
  }
  return stall;
}

Stall& StallFinder::StallOfCallback(const Process& process, const Thread& thread) {
  const Callback& callback = thread.callbacks.back();
  Stall& stall = FindOrAdd(process, StallKind::kCallback, callback.begin, 0);
  stall.since = callback.begin;
  stall.thread = &thread;
  stall.callback = &callback;
  stall.call = CallInsideCallback(thread);
  return stall;
}

Stall& StallFinder::StallOfCall(const Process& process, const Waiter& waiter, StallKind kind) {
  // The top bit keeps the positions of calls apart from the ids of commands.
  const uint64_t identity = waiter.call->position | uint64_t{1} << 63;
  Stall& stall = FindOrAdd(process, kind, identity, waiter.call->begin);
  stall.thread = waiter.thread;
  stall.call = waiter.call;
  return stall;
}

void StallFinder::AddHeads(const Process& process, const std::vector<Waiter>& waiters) {
  for (Stall& stall : heads_.Look(process, waiters)) {
    const Command& command = *stall.head.command;
    // A driver with no threads of its own runs a kernel inside its enqueue call. An enqueue that
    // is stuck while the processor is idle is the driver's own trouble.
    const bool stuck_enqueuing = command.returned == 0 && !command.blocking &&
                                 (!meter_.busy() || DialectOf(command.shape->api).has_unseen_waits);
    if (stuck_enqueuing && command.status_seen == 0 && stall.head.candidates.empty()) continue;

    StallKey key{stall.kind, stall.identity};
    const std::vector<const Command*> rivals = stall.rivals;
    const bool compiler_at_work = stall.kind == StallKind::kCompile && meter_.busy();
    if (stuck_in_callback_ != nullptr && !compiler_at_work &&
        CallbackHoldsUp(process, *stuck_in_callback_, command)) {
      Stall& callback = StallOfCallback(process, *stuck_in_callback_);
      if (callback.head.command == nullptr) {
        callback.head = stall.head;
        callback.since = std::max(callback.since, stall.since);
      }
      key = {callback.kind, callback.identity};
    } else {
      stalls_.emplace(key, std::move(stall));
    }
    root_of_head_[command.id] = key;
    for (const Command* rival : rivals) root_of_head_[rival->id] = key;
  }
}

// Null for a waiter that is behind work which is getting on, or that we cannot judge.
Stall* StallFinder::RootOf(const Process& process, const Waiter& waiter) {
  const WaitPath& path = waiter.path;
  // The callback has its thread; the call around it waits for nothing else.
  if (waiter.in_callback() && CallInsideCallback(*waiter.thread) == nullptr) {
    return &StallOfCallback(process, *waiter.thread);
  }
  switch (path.end) {
    case End::kRunnable:
      return RootOfHead(process, waiter);
    case End::kUnflushed: {
      // An out-of-order queue has many heads, which all lack the same flush.
      const Command* first = path.last();
      while (first->previous != nullptr && !first->previous->flushed() &&
             first->previous->status == rec::kQueued && first->queue->out_of_order) {
        first = first->previous;
      }
      Stall& stall = FindOrAdd(process, StallKind::kUnflushed, first->id, first->enqueued);
      stall.head = Head{first};
      return &stall;
    }
    case End::kUserEvent: {
      if (waiter.in_callback()) return &StallOfCallback(process, *waiter.thread);
      if (stuck_in_callback_ != nullptr) return &StallOfCallback(process, *stuck_in_callback_);
      Stall& stall = FindOrAdd(process, StallKind::kUserEvent, path.user->id, path.user->created);
      stall.user = path.user;
      return &stall;
    }
    case End::kNothing:
      return RootOfIdleCall(process, waiter);
    default:
      return nullptr;
  }
}

Stall* StallFinder::RootOfHead(const Process& process, const Waiter& waiter) {
  const Command& head = *waiter.path.last();
  if (const auto root = root_of_head_.find(head.id); root != root_of_head_.end()) {
    return &stalls_.at(root->second);
  }
  if (waiter.call == nullptr || IsWait(process, *waiter.call)) return nullptr;
  // Its own command, or one that may have ended long ago, is no reason for a call to block.
  const bool no_reason = head.id == waiter.call->command || head.unfollowed;
  return no_reason ? RootOfIdleCall(process, waiter) : nullptr;
}

Stall* StallFinder::RootOfIdleCall(const Process& process, const Waiter& waiter) {
  const Call& call = *waiter.call;
  if (call.info().Has(ApiInfo::kCompiles) && waiter.in_callback())
    return &StallOfCall(process, waiter, StallKind::kCompile);
  if (waiter.in_callback()) return &StallOfCallback(process, *waiter.thread);
  // A compiler holds the driver's locks, so any other call may be waiting for it.
  if (oldest_build_ != nullptr) return &StallOfCall(process, *oldest_build_, StallKind::kCompile);
  if (stuck_in_callback_ != nullptr) {
    Stall& stall = StallOfCallback(process, *stuck_in_callback_);
    if (stall.waiters.empty()) stall.since = std::max(stall.since, call.begin);
    return &stall;
  }
  // Intel's CPU runtime has a waiting thread help out, with the kernels of any queue.
  for (auto& [key, stall] : stalls_) {
    const bool earlier =
        stall.kind == StallKind::kCommand && stall.head.command->position < call.position;
    if (earlier && IsWait(process, call)) return &stall;
  }
  // One stuck call holds up the others. Waiters come oldest first.
  const StallKind kind = process.exiting_since != 0 ? StallKind::kExit : StallKind::kCall;
  for (auto& [key, stall] : stalls_) {
    if (stall.kind == kind) return &stall;
  }
  Stall& stall = StallOfCall(process, waiter, kind);
  stall.head = Head{process.commands.Find(call.command)};
  return &stall;
}

bool StallFinder::IsIdle(const Process& process) const {
  return !meter_.busy() && process.AwakeSince(meter_.last_busy()) >= process.settings.stall_after;
}

void StallFinder::JudgeCompile(const Process& process, Stall& stall) const {
  const Nanos stall_after = process.settings.stall_after;
  const bool idle = IsIdle(process);
  const Nanos busy_limit = BusyCompilerLimit(process.settings);
  const Nanos most_starved = (kStarvedCompilerFactor - 1) * busy_limit;
  stall.limit = idle ? stall_after : busy_limit + std::min(meter_.starved(), most_starved);
  stall.proven = idle && stall.head.command == nullptr;
  // Under --guard it may be our twin that takes so long, which is no reason to end the program.
  stall.may_be_sound =
      !idle && (process.settings.guard || stall.age < kStarvedCompilerFactor * busy_limit);
}

// What we cannot see may end at any time, so such a stall is a warning at first. It becomes an
// error once the device too has finished nothing for as long as a sound program may take.
void StallFinder::JudgeUnseen(const Process& process, Stall& stall) const {
  const rec::Settings& settings = process.settings;
  Nanos patience = settings.WaitLimit();
  if (stall.call != nullptr && !IsWait(process, *stall.call) &&
      !stall.call->info().Has(ApiInfo::kGated)) {
    // Compiling and pinning memory both take processor time, in the process itself.
    const auto start = starts_.find({stall.kind, stall.identity});
    stall.busy =
        start == starts_.end() || UsesProcessor(process.tick.cpu - start->second.cpu, stall.age);
    if (stall.busy) {
      patience = std::max(patience, kStarvedCompilerFactor * BusyCompilerLimit(settings));
    } else if (settings.wait_limit == 0) {
      patience = kIdleCallFactor * settings.stall_after;
    }
  }
  Nanos without_progress = stall.age;
  for (const auto& queue : process.queues) {
    without_progress = std::min(without_progress, process.AwakeSince(queue->last_progress));
  }
  stall.proven = false;
  stall.limit = std::min(stall.limit, patience);
  if (HasThreadWaiting(stall)) stall.error_limit = stall.age - without_progress + patience;
  // A stream may be parked on a value for good, as long as no thread waits for it.
  stall.may_be_sound = without_progress < patience || !HasThreadWaiting(stall);
}

// Sets the age, the final limit and the confidence.
void StallFinder::Judge(const Process& process, Stall& stall) const {
  const Command* command = stall.head.command;
  // Only the observer can tell that a command is still unfinished, unless its call is still open.
  const bool observed = command != nullptr && command->returned != 0;
  const Nanos unobserved =
      process.now - process.tick_time + (observed ? process.tick.observer_age : 0);
  stall.age = std::max<Nanos>(0, process.AwakeSince(stall.since) - unobserved);
  stall.busy = meter_.busy();

  if (GetsCompilersTime(stall)) JudgeCompile(process, stall);
  switch (stall.kind) {
    case StallKind::kUnflushed:
      // Asking whether it has started could have started it.
      stall.may_be_sound = command->queue->driver().query_flushes && command->status_seen == 0;
      stall.proven = !stall.may_be_sound;
      break;
    case StallKind::kCommand:
      if (stall.batch) {
        stall.head = stall.batch->Suspects();
        stall.proven = stall.batch->HasOneSuspect() && !CouldNotBeAsked(*command) &&
                       !WaitsForUnknownEvent(command->waits);
        break;
      }
      if (DialectOf(command->shape->api).has_unseen_waits) {
        JudgeStreamHead(process, stall);
        break;
      }
      if (command->status == rec::kRunning) break;
      stall.proven = stall.rivals.empty() && stall.head.candidates.empty() &&
                     !WaitsForUnknownEvent(command->waits) &&
                     (command->returned != 0 || command->blocking);
      break;
    case StallKind::kUserEvent:
      stall.proven = HasThreadWaiting(stall) || stall.user->released();
      stall.may_be_sound = !stall.proven;
      break;
    case StallKind::kCallback:
      stall.proven = stall.call != nullptr && IsWait(process, *stall.call) &&
                     (command == nullptr || command->status == rec::kQueued ||
                      command->queue->device->shows_running);
      break;
    case StallKind::kCall:
      stall.proven = !WaitsForUnknownEvent(stall.call->awaited);
      break;
    default:
      break;
  }
  if (MayWaitForUnseen(stall)) JudgeUnseen(process, stall);
  Nanos began = stall.user != nullptr ? stall.user->created : stall.since;
  if (command != nullptr) began = std::min(began, command->enqueued);
  if (process.LostRecordsSince(began)) stall.proven = false;
}

// If the work that an event's setter waits for is stuck, that work is the root. Only work from the
// start of the wait counts, or a thread that never stops working would defer it for ever.
void StallFinder::DeferUserEvents(const Process& process, const std::vector<Waiter>& waiters) {
  const Nanos stall_after = process.settings.stall_after;
  std::map<StallKey, Nanos> deferred;
  for (auto& [key, stall] : stalls_) {
    if (stall.kind != StallKind::kUserEvent) continue;
    const bool may_be_set = AwaitedWorkIsUnderWay(process, waiters, stall.since + stall_after / 4);
    const Nanos age = deferred[key] = may_be_set ? stall.age : deferred_[key];
    stall.limit = std::max(stall.limit, age + stall_after / 2);
  }
  deferred_ = std::move(deferred);
}

// With the observer stuck in the driver, no command ever grows old enough. That the driver does
// not answer is then the evidence, unless something else accounts for it.
void StallFinder::AddSilentDriver(const Process& process) {
  const rec::Tick& tick = process.tick;
  if (!tick.observer_in_driver || tick.observer_age < process.settings.stall_after) return;
  const Stall* oldest = nullptr;
  for (const auto& [key, stall] : stalls_) {
    // A compiler holds the driver's locks, so it comes before all else, with its own longer limit.
    // One that is inside a call ages without the observer.
    const bool compiling = stall.kind == StallKind::kCompile;
    if (stall.overdue() || (compiling && stall.call != nullptr)) return;
    if (stall.head.command == nullptr || stall.kind == StallKind::kUnflushed) continue;
    if (oldest != nullptr && oldest->kind == StallKind::kCompile) continue;
    if (oldest == nullptr || compiling || stall.since < oldest->since) oldest = &stall;
  }
  if (oldest == nullptr) return;

  Stall silent = *oldest;
  silent.age = std::min(tick.observer_age, process.AwakeSince(silent.since));
  silent.proven = false;
  if (silent.kind == StallKind::kCompile) JudgeCompile(process, silent);
  if (silent.kind == StallKind::kCommand) {
    // The driver may have got any way along the queue since it last answered.
    silent.kind = StallKind::kSilentDriver;
    Batch reached;
    reached.Add(*silent.head.command, /*to_the_end=*/true);
    silent.head = reached.Suspects();
    silent.not_begun = false;
    if (!silent.batch) silent.expected.reset();
    // A stream is not asked while its context may be going, which waits for all its work.
    silent.may_be_sound = DialectOf(silent.head.command->shape->api).has_unseen_waits &&
                          silent.age < kBusyCompilerFactor * process.settings.stall_after;
  }
  stalls_.insert_or_assign({silent.kind, silent.identity}, std::move(silent));
}

// While any thread is in a call, that call is what is judged.
void StallFinder::AddExit(const Process& process) {
  if (process.exiting_since == 0) return;
  // Its last output may be waiting for a slow reader, such as a pager.
  if (process.tick.exit_is_writing) exit_wrote_at_ = process.now;
  const auto in_call = [](const auto& entry) { return entry.second.depth != 0; };
  const auto overdue = [](const auto& entry) { return entry.second.overdue(); };
  if (std::ranges::any_of(process.threads, in_call) || std::ranges::any_of(stalls_, overdue))
    return;
  Stall& stall = FindOrAdd(process, StallKind::kExit, 0, 0);
  stall.since = std::max({process.exiting_since, process.last_call, exit_wrote_at_});
  Judge(process, stall);
  stall.proven = false;
  stall.may_be_sound = !IsIdle(process) && stall.age < kBusyCompilerFactor * stall.limit;
}

}  // namespace clwatch
