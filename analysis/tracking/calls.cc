// Threads, and the calls and callbacks that they are in.
#include <algorithm>

#include "analysis/tracking/tracker.h"

namespace clwatch {
namespace {

constexpr size_t kMaxThreads = 8192;
constexpr size_t kMaxDepth = 32;
constexpr size_t kMaxAwaited = 65536;
constexpr uint64_t kEventExecutionStatus = 0x11d3;  // CL_EVENT_COMMAND_EXECUTION_STATUS

size_t IndexOf(Role role) { return static_cast<size_t>(role); }

void Flush(Queue& queue, const Call& call) { queue.flushed_through = call.position; }

}  // namespace

Thread& Tracker::ThreadOf(uint32_t id) {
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

Call& Tracker::OpenCall(uint32_t thread_id, Api api, StackId stack) {
  Thread& thread = ThreadOf(thread_id);
  if (thread.depth == kMaxDepth) AbandonCalls(thread);
  if (thread.depth == thread.frames.size()) thread.frames.emplace_back();
  Call& call = thread.frames[thread.depth++];
  call.api = static_cast<size_t>(api) < kApiLimit ? api : Api::kNone;
  call.role = InfoOf(call.api).role;
  call.thread = thread_id;
  call.stack = stack;
  call.begin = process_.now;
  call.position = process_.records;
  call.command = 0;
  call.set_arg = {};
  call.object.reset();
  call.made.reset();
  call.awaited.clear();
  call.encoded_values.clear();
  ++process_.call_counts[static_cast<size_t>(call.api)];
  process_.last_call = process_.now;
  return call;
}

Call* Tracker::InnermostCall(uint32_t thread_id) {
  Thread& thread = ThreadOf(thread_id);
  return thread.depth == 0 ? nullptr : &thread.frames[thread.depth - 1];
}

void Tracker::AbandonCalls(Thread& thread) {
  for (const Call& call : thread.calls()) {
    if (Command* command = process_.commands.Find(call.command)) {
      command->returned = process_.records;
    }
  }
  thread.depth = 0;
  thread.callbacks.clear();
}

void Tracker::OnCall(const Record& record) {
  const auto entry = record.As<rec::Call>();
  Call& call = OpenCall(record.thread, entry.api, entry.stack);
  call.encoded_values = entry.values.bytes;
  FindOperands(call);
  Tell(audience_.call_begin[IndexOf(call.role)], &Listener::OnCallBegin, call);
  ApplyEntry(call);
}

void Tracker::OnSetArg(const Record& record) {
  const auto entry = record.As<rec::SetArg>();
  Call& call = OpenCall(record.thread, entry.api, 0);
  call.role = Role::kSetArg;
  call.set_arg = entry;
  Tell(audience_.call_begin[IndexOf(call.role)], &Listener::OnCallBegin, call);
}

void Tracker::FindOperands(Call& call) {
  const Packed<rec::Value> values = call.values();
  switch (call.role) {
    case Role::kFlush:
    case Role::kFinish:
      call.object = FindOrInventQueue(values.At(0).number);
      break;
    case Role::kRetain:
    case Role::kRelease:
    case Role::kBuild:
      call.object = FindSubject(call.api, values.At(0).number);
      break;
    case Role::kPoll:
      if (values.At(1).number == kEventExecutionStatus) {
        call.awaited.push_back(FindEvent(values.At(0).number));
      }
      break;
    case Role::kWaitEvents:
      for (const Handle event : values.At(1).List()) {
        if (call.awaited.size() == kMaxAwaited) break;
        call.awaited.push_back(FindEvent(event));
      }
      break;
    default:
      break;
  }
}

// These take effect at entry: the driver may act on them, and another thread may see the outcome
// (a reused handle, a command that starts), before the call returns.
void Tracker::ApplyEntry(const Call& call) {
  const Packed<rec::Value> values = call.values();
  Object* const subject = call.object.get();
  const bool on_queue = subject != nullptr && subject->type == Queue::kType;
  switch (call.role) {
    case Role::kFlush:
    case Role::kFinish:
      if (on_queue) Flush(static_cast<Queue&>(*subject), call);
      break;
    case Role::kWaitEvents:
      for (const Dependency& event : call.awaited) {
        if (Command* command = process_.commands.Find(event.command)) Flush(*command->queue, call);
      }
      break;
    case Role::kRetain:
      if (call.api == Api::clRetainEvent) {
        const auto event = process_.events.find(values.At(0).number);
        if (event != process_.events.end()) ++event->second.references;
      } else if (subject != nullptr && !subject->released()) {
        ++subject->references;
      }
      break;
    case Role::kRelease:
      if (on_queue) Flush(static_cast<Queue&>(*subject), call);
      if (call.api == Api::clReleaseEvent) {
        ReleaseEvent(values.At(0).number);
      } else if (subject != nullptr && subject->references > 1) {
        --subject->references;
      } else if (subject != nullptr) {
        Release(*subject);
      }
      break;
    case Role::kFree:
      Free(values.At(1).number);
      break;
    case Role::kBuild:
      if (subject != nullptr && subject->type == Program::kType) {
        static_cast<Program&>(*subject).build_options = values.At(3).bytes;
      }
      break;
    case Role::kSetCallback:
      if (call.api != Api::clSetEventCallback) break;
      if (Command* command = process_.commands.Find(FindEvent(values.At(0).number).command)) {
        command->has_callback = true;
      }
      break;
    case Role::kSetUserEvent: {
      const auto status = static_cast<int32_t>(values.At(1).number);
      const auto user = FindEvent(values.At(0).number).user;
      if (user && !user->set && status <= rec::kComplete) {
        user->set = true;
        user->status = status;
      }
      break;
    }
    default:
      break;
  }
}

void Tracker::OnReturn(const Record& record) {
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
    OnEnqueueReturn(call, result);
  } else if (result.result == 0) {
    ApplySuccess(call, result);
  }
  Tell(audience_.call_end[IndexOf(call.role)], &Listener::OnCallEnd, call, result);
}

void Tracker::ApplySuccess(const Call& call, const rec::Return& result) {
  switch (call.role) {
    case Role::kSetArg:
      return SetArgument(call.set_arg, result.data);
    case Role::kFinish:
    case Role::kWaitEvents:
      return OnWaitSucceeded(call);
    case Role::kPoll:
      return NotePoll(call, result.value);
    default:
      return;
  }
}

void Tracker::OnCallbackBegin(const Record& record) {
  const auto begin = record.As<rec::CallbackBegin>();
  Thread& thread = ThreadOf(record.thread);
  if (thread.callbacks.size() == kMaxDepth) AbandonCalls(thread);
  Callback callback{begin.registered_by, begin.stack, process_.now, thread.depth};
  if (begin.registered_by == Api::clSetEventCallback) callback.event = FindEvent(begin.object);
  thread.callbacks.push_back(std::move(callback));
  Tell(audience_.OnCallbackBegin, &Listener::OnCallbackBegin, thread, thread.callbacks.back());
}

void Tracker::OnCallbackEnd(const Record& record) {
  Thread& thread = ThreadOf(record.thread);
  if (!thread.callbacks.empty()) thread.callbacks.pop_back();
}

}  // namespace clwatch
