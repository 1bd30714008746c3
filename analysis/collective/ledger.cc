// Operations, from their call to their end.
#include "analysis/collective/ledger.h"

#include <algorithm>
#include <utility>

#include "analysis/apis/dialect.h"
#include "analysis/collective/series.h"
#include "analysis/findings/finding.h"
#include "analysis/model/times.h"

namespace clwatch::collective {
namespace {

using State = Operation::State;

// How far one rank may be ahead of another and still be compared with it; and how long a round is
// kept for ranks that have no trace so far.
constexpr size_t kMaxRounds = 4096, kMaxRoundsForUntraced = 256;
constexpr size_t kMaxKeptOperations = 200'000, kMaxSeries = 4'000'000;
constexpr size_t kMaxOpen = 16384;
// A watchdog finds the ranks one by one, so for this long any of them may yet get a trace.
constexpr Nanos kDiscoveryTime = kSecond;

const Call* OpenCall(const Process& process, uint32_t thread) {
  const auto found = process.threads.find(thread);
  const bool open = found != process.threads.end() && found->second.depth != 0;
  return open ? &found->second.calls().back() : nullptr;
}

bool IsLastObservableState(const Operation& operation) {
  return operation.over() || (operation.state == State::kUnobserved && !operation.followed);
}

bool IsComplete(const Round& round, size_t participants) {
  return round.participants.size() >= participants &&
         std::ranges::all_of(round.participants, [](const auto& participant) {
           return IsLastObservableState(*participant.second);
         });
}

// An operation whose end cannot be observed counts as ended once every rank has made its call.
bool HasEnded(const Operation& operation) {
  if (!IsLastObservableState(operation)) return false;
  const std::shared_ptr<Round> round = operation.round.lock();
  if (operation.over() || !round) return true;
  const Member& member = *operation.member;
  const bool young = Elapsed(member.joined, member.process->now) < kDiscoveryTime;
  const Communicator& communicator = *member.communicator;
  const size_t wanted =
      young ? communicator.ParticipantsIn(round->series) : communicator.TracedIn(round->series);
  if (round->participants.size() >= wanted) return true;
  if (!communicator.lacks_calls) return false;
  const auto has_called = [&](const auto& each) { return each.second >= round->sequence; };
  const auto& called = communicator.progress.at(round->series).called;
  return static_cast<size_t>(std::ranges::count_if(called, has_called)) >= wanted;
}

void PopEndedOperations(Member& member) {
  for (; !member.open.empty() && HasEnded(*member.open.front()); member.open.pop_front()) {
    member.progress = member.process->now;
  }
}

}  // namespace

void Ledger::Read(const Process& process, const Record& record) {
  Advance(process);
  if (record.type == RecordType::kCommunicator) {
    const bool in_call = OpenCall(process, record.thread) != nullptr;
    Define(process, record.id, record.As<rec::Communicator>(), in_call);
  } else if (record.type == RecordType::kCollective) {
    const Call* call = OpenCall(process, record.thread);
    if (call && IsCollectiveApi(call->api))
      AddOperation(process, *call, record.As<rec::Collective>());
    if (record.thread == 0)
      RestorePosition(process, static_cast<Api>(record.id), record.As<rec::Collective>());
  }
}

void Ledger::RestorePosition(const Process& process, Api api, const rec::Collective& detail) {
  Local* const local = IsCollectiveApi(api) ? LocalOf(process) : nullptr;
  if (local == nullptr || !local->members.contains(detail.communicator)) return;
  Member& member = *local->members.at(detail.communicator);
  member.position_kept = member.communicator->lacks_calls = true;
  const std::optional<Series> series = SeriesOf(api, member, detail.peer);
  if (series) RecordCall(member, *series, ParticipantOf(api, member, *series), detail.sequence);
}

Communicator::Progress* Ledger::RecordCall(Member& member, const Series& series,
                                           uint32_t participant, uint64_t sequence) {
  Communicator& communicator = *member.communicator;
  if (!communicator.progress.contains(series)) {
    member.positions_omitted |= series_count_ >= kMaxSeries;
    if (series_count_ >= kMaxSeries) return nullptr;
    ++series_count_;
  }
  Communicator::Progress& progress = communicator.progress[series];
  progress.called[participant] = std::max(progress.called[participant], sequence);
  return &progress;
}

void Ledger::AddOperation(const Process& process, const Call& call, const rec::Collective& detail) {
  Local* const local = LocalOf(process);
  if (local == nullptr) return;
  Thread& thread = local->threads[call.thread];
  if (call.api == Api::ncclGroupEnd || call.api == Api::ncclGroupSimulateEnd) {
    for (const OperationRef& operation : std::exchange(thread.held, {})) {
      if (operation->state != State::kHeld) continue;
      thread.in_call.push_back(operation);
      Launch(operation);
    }
    return;
  }
  const auto found = local->members.find(detail.communicator);
  if (found == local->members.end()) return;
  Member& member = *found->second;
  if (call.api == Api::ncclCommGetAsyncError) return ApplyAsyncState(member, detail.op);

  const bool aborts = call.api == Api::ncclCommAbort || call.api == Api::ncclCommRevoke;
  member.left = member.left || aborts || call.api == Api::ncclCommDestroy;
  // An abort ends all that is open. Any other call shows that nothing is in the background now.
  for (size_t i = member.open.size(); i-- > 0 && (aborts || i + 2 >= member.open.size());) {
    Operation& earlier = *member.open[i];
    if (aborts && !earlier.over()) earlier.state = State::kFailed;
    if (earlier.state == State::kPolled) earlier.state = State::kDone;
  }
  PopEndedOperations(member);
  const std::optional<Series> series = SeriesOf(call.api, member, detail.peer);
  if (!series || detail.sequence == 0 || thread.held.size() + thread.in_call.size() >= kMaxOpen)
    return;

  const Command* command = process.commands.Find(call.command);
  const auto operation = std::make_shared<Operation>(
      Operation{.member = &member,
                .series = *series,
                .participant = ParticipantOf(call.api, member, *series),
                .api = call.api,
                .detail = detail,
                .stack = command ? SiteOf(process, *command) : process.StackOf(call.stack)});
  if (command != nullptr) {
    operation->command = command->id;
    operation->followed = !command->unfollowed;
    local->commands[command->id].push_back(operation);
  }
  // An abort or a signal waits for no rank, but it joins its round, since others may wait for it.
  const bool waits = !aborts && !nccl::GivesSignal(call.api);
  if (waits && member.open.size() < kMaxOpen) member.open.push_back(operation);
  member.latest = operation;
  (detail.grouped ? thread.held : thread.in_call).push_back(operation);
  if (!detail.grouped) Launch(operation);
}

void Ledger::ApplyAsyncState(Member& member, int32_t state) {
  if (state != nccl::kSuccess && state != nccl::kInProgress) {
    member.error = state;
    member.library_failed = true;
  }
  for (const OperationRef& operation : OperationQueue(member.open)) {
    if (operation->state != State::kPolled) continue;
    operation->polled = member.process->now;
    if (state != nccl::kInProgress) SetState(*operation, State::kDone);
  }
}

void Ledger::Launch(const OperationRef& operation) {
  const Process& process = *operation->member->process;
  operation->state = State::kInCall;
  const uint64_t of_graph = operation->detail.graph_launch;
  operation->launch = of_graph != 0 ? ~of_graph : process.records;
  operation->launched = operation->since = process.now;
  AddToDigest(*operation, 1);

  Communicator& communicator = *operation->member->communicator;
  const uint64_t sequence = operation->detail.sequence;
  Communicator::Progress* const progress =
      RecordCall(*operation->member, operation->series, operation->participant, sequence);
  if (progress == nullptr) return;
  Communicator::Progress& series = *progress;
  std::shared_ptr<Round>& round = series.rounds[sequence];
  if (!round) round = std::make_shared<Round>(Round{&communicator, operation->series, sequence});
  if (round->participants.insert_or_assign(operation->participant, operation).second)
    ++kept_operations_;
  round->last_activity = now_;
  operation->round = round;
  OnArrival(JobOf(communicator), round, *operation);

  while (series.rounds.size() > 1) {
    const Round& oldest = *series.rounds.begin()->second;
    const bool crowded = series.rounds.size() > kMaxRounds || kept_operations_ > kMaxKeptOperations;
    const bool stale = series.rounds.size() > kMaxRoundsForUntraced &&
                       IsComplete(oldest, communicator.TracedIn(oldest.series));
    if (!crowded && !stale) break;
    Retire(communicator, series, oldest.sequence);
  }
}

// The library refused the call, so the rank's next one takes its number.
void Ledger::Retract(Operation& operation) {
  if (const std::shared_ptr<Round> round = operation.round.lock()) {
    auto& series = operation.member->communicator->progress.at(round->series);
    series.called[operation.participant] = round->sequence - 1;
    AddToDigest(operation, -1);
    const auto kept = series.rounds.find(round->sequence);
    if (kept != series.rounds.end() && kept->second == round) {
      kept_operations_ -= round->participants.erase(operation.participant);
      if (round->participants.empty()) series.rounds.erase(kept);
    }
  }
  operation.round.reset();
  SetState(operation, State::kFailed);
}

void Ledger::SetState(Operation& operation, State state) {
  if (operation.over() || operation.state == state) return;
  Member& member = *operation.member;
  operation.state = state == State::kDone && member.error != 0 ? State::kFailed : state;
  operation.since = member.process->now;
  if (operation.series.kind == Series::Kind::kJoin && state == State::kDone) {
    member.joined = member.process->now;
  }
  if (const std::shared_ptr<Round> round = operation.round.lock()) {
    if (state == State::kRunning || state == State::kDone) round->last_activity = now_;
    Communicator& communicator = *member.communicator;
    if (IsComplete(*round, communicator.ParticipantsIn(round->series))) {
      Retire(communicator, communicator.progress.at(round->series), round->sequence);
    }
  }
  PopEndedOperations(member);
}

void Ledger::Retire(Communicator& communicator, Communicator::Progress& series, uint64_t sequence) {
  const auto node = series.rounds.extract(sequence);
  if (!node) return;
  const Round& round = *node.mapped();
  kept_operations_ -= round.participants.size();
  OnRound(JobOf(communicator), round);
  for (const auto& [participant, operation] : round.participants) operation->round.reset();
}

void Ledger::CallEnded(const Process& process, const Call& call, const rec::Return& result) {
  Local* const local = IsCollectiveApi(call.api) ? LocalOf(process) : nullptr;
  if (local == nullptr) return;
  Advance(process);
  for (const OperationRef& operation : std::exchange(local->threads[call.thread].in_call, {})) {
    operation->returned = operation->polled = process.now;
    if (nccl::IsHostBarrier(operation->api) && nccl::IsRefusal(result.result)) {
      Retract(*operation);
    } else if (result.result != 0) {
      SetState(*operation, State::kFailed);
    } else if (InfoOf(operation->api).role != Role::kEnqueue) {
      SetState(*operation, result.value == nccl::kInProgress ? State::kPolled : State::kDone);
    } else if (operation->detail.captured) {
      SetState(*operation, State::kDone);
    } else {
      SetState(*operation, operation->followed ? State::kEnqueued : State::kUnobserved);
    }
  }
}

void Ledger::StatusSeen(const Process& process, const Command& command) {
  Local* const local = LocalOf(process);
  if (local == nullptr || !local->commands.contains(command.id)) return;
  Advance(process);
  for (const OperationRef& operation : local->commands.at(command.id)) {
    // The end of its group may be among the history that was dropped.
    if (operation->state == State::kHeld) Launch(operation);
    SetState(*operation, command.status == rec::kRunning  ? State::kRunning
                         : command.status == rec::kQueued ? State::kUnobserved
                                                          : State::kEnqueued);
  }
}

void Ledger::CommandEnded(const Process& process, const Command& command) {
  Local* const local = LocalOf(process);
  if (local == nullptr) return;
  const auto node = local->commands.extract(command.id);
  if (!node) return;
  Advance(process);
  for (const OperationRef& operation : node.mapped()) Conclude(*operation, command);
}

void Ledger::Conclude(Operation& operation, const Command& command) {
  if (command.outcome == Command::Outcome::kRejected &&
      IsRefusal(ClassOf(operation.api, command.status))) {
    Retract(operation);
  } else if (command.status < 0 || command.outcome == Command::Outcome::kRejected) {
    operation.member->error = std::abs(std::max(command.status, -INT32_MAX));
    operation.member->library_failed = command.outcome == Command::Outcome::kRejected;
    SetState(operation, State::kFailed);
  } else if (operation.followed) {
    if (command.measure == Command::Measure::kDevice) operation.duration = command.duration;
    if (command.outcome == Command::Outcome::kCompleted && NeedsAllRanks(operation.api)) {
      auto& progress = operation.member->communicator->progress;
      if (const auto own = progress.find(operation.series); own != progress.end())
        own->second.joined_by_all = std::max(own->second.joined_by_all, operation.detail.sequence);
    }
    SetState(operation, State::kDone);
  }
}

// A call whose return is lost would wait for ever, and so would its peers for a call that is lost.
void Ledger::RecordsLost(const Process& process) {
  Local* const local = LocalOf(process);
  if (local == nullptr) return;
  local->threads.clear();
  for (const auto& communicator : local->job->communicators) {
    for (auto& [rank, member] : communicator->members) {
      for (const OperationRef& operation : member.open) {
        const bool own = member.process == &process && operation->state <= State::kPolled;
        if (own && operation->followed) {
          operation->state = State::kEnqueued;
        } else if (own || IsLastObservableState(*operation)) {
          operation->state = std::max(operation->state, State::kDone);
        }
      }
      PopEndedOperations(member);
    }
  }
}

void Ledger::PopEnded(const Job& job) {
  for (const auto& communicator : job.communicators) {
    for (auto& [rank, member] : communicator->members) PopEndedOperations(member);
  }
}

void Ledger::FlushRounds() {
  for (auto& [key, communicator] : by_key_) {
    for (auto& [series, progress] : communicator->progress) {
      while (!progress.rounds.empty())
        Retire(*communicator, progress, progress.rounds.begin()->first);
    }
  }
}

}  // namespace clwatch::collective
