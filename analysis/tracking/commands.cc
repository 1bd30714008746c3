#include "analysis/tracking/commands.h"

#include <algorithm>

#include "analysis/apis/dialect.h"
#include "analysis/tracking/arguments.h"
#include "base/prefetch.h"

namespace clwatch {
namespace {

using Outcome = Command::Outcome;

constexpr size_t kMaxCommandBytes = size_t{112} << 20;
constexpr size_t kMaxWaits = 65536;
// The observer names every command that it is looking at each second, so this is time for two.
constexpr Nanos kStatusLapse = 2500 * kMillisecond;

size_t FootprintOf(const Command& command) {
  constexpr size_t kAllocatorOverhead = 96;
  return sizeof command + kAllocatorOverhead +
         command.arguments.slots.size() * sizeof(Arguments::Slot) +
         command.arguments.long_values.size() + command.uses.size() * sizeof(Use) +
         command.arguments.tensors.size() * sizeof(TensorPointer) +
         command.waits.size() * sizeof(Dependency);
}

// With a null `next`, at the end of the queue.
void Link(Queue& queue, Command& command, Command* next) {
  command.next = next;
  command.previous = next != nullptr ? next->previous : queue.last;
  (command.previous != nullptr ? command.previous->next : queue.first) = &command;
  (next != nullptr ? next->previous : queue.last) = &command;
  ++queue.depth;
  ++queue.holds;
}

void Unlink(Queue& queue, Command& command) {
  if (queue.first_in_flight == &command) {
    Command* next = command.next;
    while (next != nullptr && next->covered) next = next->next;
    queue.first_in_flight = next;
  }
  (command.previous != nullptr ? command.previous->next : queue.first) = command.next;
  (command.next != nullptr ? command.next->previous : queue.last) = command.previous;
  --queue.depth;
}

void FindFirstInFlight(Queue& queue) {
  Command* first = queue.first;
  while (first != nullptr && first->covered) first = first->next;
  queue.first_in_flight = first;
}

// Commands end in order, and long after they were last in the cache.
void PrefetchFollowers(const Command& command) {
  const Command* const next = command.next;
  if (next == nullptr) return;
  next->PrefetchLists();
  if (next->next != nullptr) PrefetchForWriting(next->next, sizeof(Command));
}

void Remember(PastCommand& past, const Command& command) {
  past.id = command.id;
  if (past.shape != command.shape) past.shape = command.shape;
}

}  // namespace

void CommandTracker::OnEnqueue(const Record& record, const rec::Enqueue& enqueue, Queue& queue) {
  // Here no event tells of what a read has waited for, until some later flush.
  const bool reads_flush = queue.driver().reads != DriverTraits::Reads::kAwaitBuffer;
  while (!reads_flush && queue.first != nullptr && queue.first->covered &&
         !queue.first->flushed() && queue.first->thread == record.thread) {
    End(*queue.first, Outcome::kCompleted);
  }
  Command* const command = AddCommand(record, enqueue, queue);
  if (command == nullptr) return;
  Link(queue, *command, nullptr);
  if (queue.first_in_flight == nullptr) queue.first_in_flight = command;
  if ((enqueue.blocking && reads_flush) || !DialectOf(enqueue.api).needs_flush)
    queue.flushed_through = command->position;
  Tell(audience_.Of(enqueue.api).enqueue, &Listener::OnEnqueue, *command, enqueue);
}

void CommandTracker::Flush(Queue& queue) {
  queue.flushed_through = process_.records;
  Command* const last = queue.last;
  if (last != nullptr && last->returned != 0 && last->closed == 0) last->closed = process_.now;
}

Command* CommandTracker::AddCommand(const Record& record, const rec::Enqueue& enqueue,
                                    Queue& queue) {
  if (record.id == 0) return nullptr;
  if (Command* twin = process_.commands.Find(record.id)) End(*twin, Outcome::kForgotten);
  if (command_bytes_ > kMaxCommandBytes) {
    // The oldest commands are the ones that can be stuck, and the newest is the one waited for.
    ++process_.untracked;
    if (queue.depth > 1) End(*queue.last, Outcome::kForgotten);
    if (command_bytes_ > kMaxCommandBytes + kMaxCommandBytes / 8) return nullptr;
  }

  Command& command = process_.commands.Add(record.id);
  command.queue = &queue;
  command.thread = record.thread;
  command.enqueued = process_.now;
  if (!process_.phases.empty()) command.phase = process_.PhaseOf(record.thread);
  command.position = process_.records;
  command.blocking = enqueue.blocking;
  command.unfollowed = enqueue.unfollowed;

  Kernel* const kernel = enqueue.kernel != 0 ? references_.FindKernel(enqueue.kernel) : nullptr;
  process_.launched = kernel;
  const std::shared_ptr<Shape>& shape = catalog_.InternShape(process_, enqueue, kernel);
  if (command.shape != shape) command.shape = shape;
  const bool brings_arguments = !DialectOf(enqueue.api).kernels_hold_arguments;
  if (brings_arguments) {
    UseGivenArguments(references_, command, enqueue);
    references_.tensors().OnEnqueue(command, enqueue);
  } else if (kernel != nullptr) {
    UseArguments(command, *kernel);
  }
  if (brings_arguments || shape->kind == rec::CommandKind::kCollective)
    script_sites_.Place(process_, command);
  if (!enqueue.accesses.empty() || !enqueue.values.empty())
    UseAccesses(references_, command, enqueue);

  size_t dimension = 0;
  for (const uint64_t offset : enqueue.offset) {
    if (dimension == command.global_offset.size()) break;
    command.global_offset[dimension++] = offset;
  }
  for (const Handle event : enqueue.waits) {
    if (command.waits.size() == kMaxWaits) break;
    command.waits.push_back(references_.FindEvent(event));
  }
  for (const uint64_t earlier : enqueue.after) {
    if (command.waits.size() < kMaxWaits && earlier != command.id)
      command.waits.push_back({earlier});
  }
  command_bytes_ += FootprintOf(command);
  return &command;
}

void CommandTracker::OnEnqueueReturn(const Call& call, const rec::Return& result) {
  if (result.result == 0 && result.handle != 0)
    references_.AddEvent(result.handle, call, {call.command});
  Command* const command = process_.commands.Find(call.command);
  if (command == nullptr) return;
  command->returned = process_.records;
  if (result.result == 0) {
    if (process_.settings.flush_each && !command->blocking) Flush(*command->queue);
    if (command->ReturnsComplete()) waits_.OnWaitSucceeded(call);
    return;
  }
  // A blocking call may have failed while it waited, but either way nothing is left to wait for.
  command->status = result.result;
  const bool refused = IsRefusal(ClassOf(call.api, result.result));
  End(*command, command->blocking && !refused ? Outcome::kFailed : Outcome::kRejected);
}

void CommandTracker::OnDone(const Record& record) {
  const auto done = record.As<rec::Done>();
  if (done.through != 0) {
    // A released queue is no longer known by its handle, and it may go as its last command does.
    for (size_t i = process_.queues.size(); i-- > 0;) {
      if (process_.queues[i]->handle != done.queue) continue;
      for (Command* command = process_.queues[i]->first;
           command != nullptr && command->id <= done.through;) {
        Command* const next = command->next;
        if (command->unfollowed) End(*command, Outcome::kCompleted);
        command = next;
      }
    }
  }

  uint64_t id = record.id;
  std::optional<Nanos> previous_end;
  for (const rec::Completion& completion : done.completions) {
    id += static_cast<uint64_t>(completion.id_step);
    Command* const command = process_.commands.Find(id);
    if (command != nullptr) PrefetchFollowers(*command);
    if (completion.duration_plus_one != 0) {
      const auto duration =
          static_cast<Nanos>(std::min<uint64_t>(completion.duration_plus_one - 1, kMaxSpan));
      const Nanos base =
          previous_end.value_or(command != nullptr ? command->enqueued : process_.now);
      const Nanos start =
          std::clamp<Nanos>(base + std::clamp(completion.gap, -kMaxSpan, kMaxSpan), 0, kMaxTime);
      previous_end = start + duration;
      // Some drivers make times up: all zero, or (rusticl 22) each one more than the last.
      if (command != nullptr && duration > 1) {
        command->measure = Command::Measure::kDevice;
        command->start = start;
        command->duration = duration;
      }
    }
    if (command != nullptr) Complete(*command, completion.status);
  }
}

void CommandTracker::Complete(Command& command, int32_t status) {
  if (status < 0) {
    command.status = status;
    return End(command, Outcome::kFailed);
  }
  Queue& queue = *command.queue;
  if (!command.timed() && !command.covered) waits_.MeasureObserved(command);
  if (!command.flushed()) queue.device->starts_unflushed = true;
  if (queue.first != &command && !queue.out_of_order) {
    // Those before it have ended too. Their own Done is either on its way or lost.
    while (command.Follows(*queue.first) && process_.LostRecordsSince(queue.first->enqueued)) {
      End(*queue.first, Outcome::kForgotten);
      if (queue.first == &command) break;
    }
    waits_.OnCompleted(command);
  }
  End(command, Outcome::kCompleted);
}

void CommandTracker::End(Command& command, Outcome outcome) {
  command.outcome = outcome;
  Queue& queue = *command.queue;
  if (outcome == Outcome::kCompleted) {
    Shape& shape = *command.shape;
    if (command.status == rec::kRunning) {
      shape.longest_running = std::max(
          shape.longest_running, std::min(process_.AwakeSince(command.status_since), kMaxSpan));
    }
    command.status = rec::kComplete;
    ++shape.completed;
    if (command.timed()) shape.timing.Add(command.duration);
    if (!command.placeholder) {
      if (shape.last_good != 0)
        shape.varying |= command.arguments.ValuesThatDiffer(shape.last_good_arguments);
      shape.last_good = command.id;
      shape.last_good_arguments.slots = command.arguments.slots;
      shape.last_good_arguments.tensors = command.arguments.tensors;
      if (shape.last_good_arguments.long_values != command.arguments.long_values) {
        shape.last_good_arguments.long_values = command.arguments.long_values;
      }
    }
  }
  Tell(audience_.Of(command.shape->api).command_end, &Listener::OnCommandEnd, command);

  // Only these show that the device got somewhere; a stuck queue can have the others at its end.
  const bool was_head = queue.first_in_flight == &command;
  if (outcome == Outcome::kCompleted || (was_head && outcome != Outcome::kRejected)) {
    if (queue.ended++ == 0) queue.first_ended = command.id;
    Remember(queue.last_ended, command);
    const Nanos ended = outcome == Outcome::kForgotten ? process_.last_loss : process_.now;
    if (!command.covered) queue.last_progress = std::max(queue.last_progress, ended);
  }

  for (const Use& use : command.uses) {
    if (outcome == Outcome::kCompleted && use.writes()) {
      const bool guessed = (use.mode & Use::kUnsure) != 0 && command.shape->variant &&
                           command.shape->variant->source->opaque();
      for (Memory* memory : {use.memory, use.memory->parent.get()}) {
        if (memory == nullptr) continue;
        Remember(memory->last_writer, command);
        memory->writer_guessed = guessed;
      }
    }
    references_.DropHold(*use.memory);
  }
  command_bytes_ -= FootprintOf(command);
  Unlink(queue, command);
  process_.commands.Remove(command);
  references_.DropHold(queue);
}

void CommandTracker::OnStatus(const Record& record) {
  const auto status = record.As<rec::Status>();
  Command* command = process_.commands.Find(record.id);
  if (command == nullptr) command = AddPlaceholder(record, status);
  if (command == nullptr) return;
  if (command->status_seen == 0 || command->status != status.status) {
    command->status_since = process_.now;
  }
  command->status = status.status;
  command->status_seen = process_.now;
  command->resident = status.resident;
  if (status.status == rec::kRunning) command->queue->device->shows_running = true;
  if (status.status < rec::kQueued && !command->flushed()) {
    command->queue->device->starts_unflushed = true;
  }
  if (status.after_wait && command->covered) {
    command->covered = false;
    command->measure = Command::Measure::kNone;
    FindFirstInFlight(*command->queue);
  }
  Tell(audience_.OnStatus, &Listener::OnStatus, *command, status);
}

Command* CommandTracker::AddPlaceholder(const Record& record, const rec::Status& status) {
  // With nothing missing, this is an old observation that its command's Done has overtaken.
  if (process_.losses == 0 && process_.untracked == 0) return nullptr;
  const std::shared_ptr<Queue> queue = references_.FindOrInventQueue(status.queue, status.api);
  if (!queue) return nullptr;

  rec::Enqueue enqueue{status.api, status.stack, status.queue, InfoOf(status.api).command};
  Command* const command = AddCommand(record, enqueue, *queue);
  if (command == nullptr) return nullptr;
  // The kernel's name still holds, but its arguments may have been set again since.
  enqueue.kernel = status.kernel;
  Kernel* const kernel = references_.FindKernel(status.kernel);
  process_.launched = kernel;
  command->shape = catalog_.InternShape(process_, enqueue, kernel);
  command->placeholder = true;

  Command* next = queue->first;
  while (next != nullptr && next->id < command->id) next = next->next;
  if (next != nullptr) command->position = next->position - 1;
  command->returned = std::max<uint64_t>(command->position, 1);
  Link(*queue, *command, next);
  FindFirstInFlight(*queue);
  may_hold_lost_commands_ = true;
  Tell(audience_.Of(enqueue.api).enqueue, &Listener::OnEnqueue, *command, enqueue);
  return command;
}

void CommandTracker::ForgetAllBut(const std::unordered_set<uint64_t>& ids) {
  for (const std::shared_ptr<Queue>& queue : std::vector(process_.queues)) {
    for (Command* command = queue->first; command != nullptr;) {
      Command* const next = command->next;
      if (!ids.contains(command->id)) End(*command, Outcome::kForgotten);
      command = next;
    }
  }
}

// A command whose Done may have been lost, and that the observer has had time to name but has not,
// has ended. On an in-order queue that holds only up to the first one that it did name.
void CommandTracker::ForgetLostCommands() {
  if (!may_hold_lost_commands_) return;
  const Nanos lapse = kStatusLapse + process_.tick.observer_age;
  if (process_.AwakeSince(process_.last_loss) < lapse) return;
  may_hold_lost_commands_ = false;
  for (size_t i = process_.queues.size(); i-- > 0;) {
    const std::shared_ptr<Queue> queue = process_.queues[i];
    for (Command* command = queue->first; command != nullptr;) {
      Command* const next = command->next;
      const bool named = process_.AwakeSince(command->status_seen) < lapse;
      if (named) {
        may_hold_lost_commands_ |= command->placeholder;
        if (!queue->out_of_order) break;
      } else if (command->placeholder ||
                 (command->returned != 0 && process_.LostRecordsSince(command->enqueued))) {
        End(*command, Outcome::kForgotten);
      }
      command = next;
    }
  }
}

}  // namespace clwatch
