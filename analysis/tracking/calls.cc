#include "analysis/tracking/calls.h"

#include <algorithm>

#include "analysis/tracking/arguments.h"
#include "trace/schema/misuse.h"

namespace clwatch {
namespace {

constexpr size_t kMaxThreads = 8192;
constexpr size_t kMaxDepth = 32;
constexpr size_t kMaxAwaited = 65536;

// Some calls are no flush by the specification, but have the effect of one on this driver.
bool StartsWork(const Call& call, const DriverTraits& driver) {
  return driver.query_flushes &&
         (call.role == Role::kPoll || (call.role == Role::kSetCallback && driver.needs_no_flush));
}

bool MayShowAnEnd(const Process& process, const Call& call, const rec::Return& result) {
  switch (call.role) {
    case Role::kFinish:
    case Role::kWaitEvents:
      return true;
    case Role::kEnqueue: {
      const Command* command = process.commands.Find(call.command);
      return command == nullptr || command->blocking;
    }
    case Role::kPoll:
      return !call.awaited.empty() && result.value <= rec::kComplete;
    case Role::kQuery:
      return call.info().Has(ApiInfo::kProvesEnd) && result.result == 0;
    default:
      return false;
  }
}

}  // namespace

Thread& CallTracker::ThreadOf(uint32_t id) {
  if (last_thread_ != nullptr && last_thread_->id == id) return *last_thread_;
  auto& threads = process_.threads;
  if (threads.size() >= kMaxThreads && !threads.contains(id)) {
    std::erase_if(threads, [](const auto& entry) {
      return entry.second.depth == 0 && entry.second.callbacks.empty();
    });
    if (threads.size() >= kMaxThreads / 2) {
      for (auto& [other, thread] : threads) AbandonCalls(thread);
      threads.clear();
    }
  }
  last_thread_ = &threads[id];
  last_thread_->id = id;
  return *last_thread_;
}

// The caller sets Call::object, which seldom changes from one enqueue to the next.
Call& CallTracker::OpenCall(uint32_t thread_id, Api api, StackId stack) {
  Thread& thread = ThreadOf(thread_id);
  if (thread.depth == kMaxDepth) AbandonCalls(thread);
  if (thread.depth == thread.frames.size()) thread.frames.emplace_back();
  Call& call = thread.frames[thread.depth++];
  const ApiInfo& info = InfoOf(api);
  call.api = info.api;
  call.role = info.role;
  call.thread = thread_id;
  call.stack = stack;
  call.begin = process_.now;
  call.position = process_.records;
  call.command = 0;
  call.set_arg = {};
  call.made.reset();
  call.awaited.clear();
  call.encoded_values.clear();
  call.failure.clear();
  process_.calls.Add(api);
  process_.last_call = process_.now;
  return call;
}

Call* CallTracker::InnermostCall(uint32_t thread_id) {
  Thread& thread = ThreadOf(thread_id);
  return thread.depth == 0 ? nullptr : &thread.frames[thread.depth - 1];
}

void CallTracker::AbandonCalls(Thread& thread) {
  for (const Call& call : thread.calls()) {
    if (Command* command = process_.commands.Find(call.command)) {
      command->returned = process_.records;
    }
  }
  thread.depth = 0;
  thread.callbacks.clear();
}

void CallTracker::OnCall(const Record& record) {
  const auto entry = record.As<rec::Call>();
  Call& call = OpenCall(record.thread, entry.api, entry.stack);
  call.object.reset();
  call.encoded_values = entry.values.bytes;
  ForEachObject(call.info(), call.values(), [&](Handle handle) { FindOperand(call, handle); });
  Tell(audience_.AtBeginOf(call), &Listener::OnCallBegin, call);
  ApplyEntry(call);
}

void CallTracker::OnSetArg(const Record& record) {
  const auto entry = record.As<rec::SetArg>();
  Call& call = OpenCall(record.thread, entry.api, 0);
  call.role = Role::kSetArg;
  call.object.reset();
  call.set_arg = entry;
  Tell(audience_.AtBeginOf(call), &Listener::OnCallBegin, call);
}

void CallTracker::OnEnqueue(const Record& record) {
  const auto enqueue = record.As<rec::Enqueue>();
  Call& call = OpenCall(record.thread, enqueue.api, enqueue.stack);
  call.role = Role::kEnqueue;
  call.command = record.id;
  if (!enqueue.values.empty()) call.encoded_values = enqueue.values.bytes;
  call.object = references_.FindOrInventQueue(enqueue.queue, call.api);
  Tell(audience_.AtBeginOf(call), &Listener::OnCallBegin, call);
  if (call.object) commands_.OnEnqueue(record, enqueue, static_cast<Queue&>(*call.object));
}

void CallTracker::FindOperand(Call& call, Handle handle) {
  const bool on_queue = call.info().object == ObjectType::kQueue;
  if (on_queue && (call.role == Role::kFlush || call.role == Role::kFinish)) {
    call.object = references_.FindOrInventQueue(handle, call.api);
  } else if (on_queue && call.role == Role::kPoll) {
    const auto queue = references_.Find<Queue>(handle);
    if (queue && queue->last != nullptr) call.awaited.push_back({queue->last->id});
  } else if (call.info().object != ObjectType::kEvent) {
    call.object = references_.Find(call.info().object, handle);
  } else if (call.role != Role::kRetain && call.role != Role::kRelease &&
             call.awaited.size() < kMaxAwaited) {
    call.awaited.push_back(references_.FindEvent(handle));
  }
}

// These take effect at entry: the driver may act on them, and another thread may see the outcome
// (a reused handle, a command that starts), before the call returns.
void CallTracker::ApplyEntry(const Call& call) {
  if (call.On<Queue>() && call.role == Role::kRelease) {
    // The specification makes this a flush, but ROCm ends no batch unless it is the last release.
    static_cast<Queue&>(*call.object).flushed_through = call.position;
  } else if (call.On<Queue>() && call.role != Role::kRetain) {
    commands_.Flush(static_cast<Queue&>(*call.object));
  }
  if (call.role == Role::kFinish || call.role == Role::kWaitEvents) ++process_.waits;
  if (call.role == Role::kRetain || call.role == Role::kRelease || call.role == Role::kFree) {
    ForEachObject(call.info(), call.values(),
                  [&](Handle handle) { references_.Apply(call, handle); });
  } else if (call.role == Role::kBuild && call.On<Program>() && !call.On<Program>()->recalled) {
    static_cast<Program&>(*call.object).build_options = call.detail().bytes;
  }
  for (const Dependency& event : call.awaited) {
    if (Command* command = process_.commands.Find(event.command)) {
      Queue& queue = *command->queue;
      // A driver that has the command already need not close another batch.
      if (call.role == Role::kWaitEvents && !command->flushed()) commands_.Flush(queue);
      if (call.role == Role::kWaitEvents || StartsWork(call, queue.driver()))
        queue.flushed_through = call.position;
      if (call.role == Role::kSetCallback) command->has_callback = true;
    } else if (call.role == Role::kSetUserEvent && event.user && !event.user->set) {
      const auto status = static_cast<int32_t>(call.detail().number);
      event.user->set = status <= rec::kComplete;
      event.user->status = std::min(status, rec::kComplete);
    }
  }
}

void CallTracker::OnFailure(const Record& record) {
  Call* const call = InnermostCall(record.thread);
  if (call == nullptr) return;
  call->failure = record.payload;
  call->stack = record.As<rec::Failure>().stack;
}

void CallTracker::OnReturn(const Record& record) {
  Thread& thread = ThreadOf(record.thread);
  if (thread.depth == 0) return;
  const Call& call = thread.frames[--thread.depth];
  // A callback that an exception left has no CallbackEnd.
  while (!thread.callbacks.empty() && thread.callbacks.back().depth > thread.depth) {
    thread.callbacks.pop_back();
  }
  process_.last_call = process_.now;

  const auto result = record.As<rec::Return>();
  if (call.command != 0) {
    commands_.OnEnqueueReturn(call, result);
  } else if (result.result == 0) {
    ApplySuccess(call, result);
  }
  if (MayShowAnEnd(process_, call, result)) process_.last_wait = process_.records;
  Tell(audience_.AtEndOf(call), &Listener::OnCallEnd, call, result);
}

void CallTracker::ApplySuccess(const Call& call, const rec::Return& result) {
  switch (call.role) {
    case Role::kSetArg:
      return SetArgument(process_, references_, call.set_arg, result.data);
    case Role::kFinish:
    case Role::kWaitEvents:
      return waits_.OnWaitSucceeded(call);
    case Role::kPoll:
      return waits_.OnPolled(call, result.value);
    default:
      return;
  }
}

void CallTracker::OnCallbackBegin(const Record& record) {
  const auto begin = record.As<rec::CallbackBegin>();
  Thread& thread = ThreadOf(record.thread);
  if (thread.callbacks.size() == kMaxDepth) AbandonCalls(thread);
  process_.last_wait = process_.records;
  Callback callback{begin.registered_by, begin.stack, process_.now, thread.depth};
  if (InfoOf(begin.registered_by).object == ObjectType::kEvent) {
    callback.event = references_.FindEvent(begin.object);
    // The observer may not ask about this event, so its callback is what shows progress.
    const Command* command = process_.commands.Find(callback.event.command);
    if (command != nullptr && command->queue->driver().query_flushes)
      command->queue->last_progress = process_.now;
  }
  thread.callbacks.push_back(std::move(callback));
  Tell(audience_.OnCallbackBegin, &Listener::OnCallbackBegin, thread, thread.callbacks.back());
}

void CallTracker::OnCallbackEnd(const Record& record) {
  Thread& thread = ThreadOf(record.thread);
  if (!thread.callbacks.empty()) thread.callbacks.pop_back();
}

}  // namespace clwatch
