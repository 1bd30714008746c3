#include "tests/faulty_driver/batches.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace clwatch::faulty {
namespace {

using Held = std::shared_ptr<_cl_event>;

Held TakeOver(cl_event event) { return {event, Driver().clReleaseEvent}; }

Held Share(cl_event event) {
  Driver().clRetainEvent(event);
  return TakeOver(event);
}

struct Batch {
  std::vector<Held> events;
  Held fence, previous_fence;
  std::vector<std::function<void()>> at_fence;
  bool checked = false, any_failed = false;
};

struct Booked {
  std::shared_ptr<Batch> batch;
  cl_command_queue queue = nullptr;
  int references = 1;
};

struct Line {
  std::shared_ptr<Batch> open;
  Held gate, last_fence;
  std::vector<Held> user_events;
};

struct Books {
  Table beneath{};
  bool lazy = false;
  void (*flush)(cl_command_queue) = nullptr;
  // Never held while PoCL may run a callback.
  std::recursive_mutex mutex;
  std::map<cl_command_queue, Line> lines;
  std::map<cl_event, Booked> events;
  std::multimap<cl_event, std::pair<EventCallback, void*>> callbacks;
};
Books& books = *new Books;

bool HasEnded(const Held& event) { return !event || StatusOf(Driver(), event.get()) <= 0; }

std::shared_ptr<Batch> BatchOf(cl_event event) {
  const std::lock_guard lock(books.mutex);
  const auto found = books.events.find(event);
  return found == books.events.end() ? nullptr : found->second.batch;
}

// On a thread of its own, as PoCL's must not be held up.
void RunAfter(const Held& fence, std::function<void()> action) {
  const auto run = [](cl_event, cl_int, void* pending) {
    const std::unique_ptr<std::function<void()>> own(static_cast<std::function<void()>*>(pending));
    std::thread(*own).detach();
  };
  Driver().clSetEventCallback(fence.get(), CL_COMPLETE, run, new auto(std::move(action)));
}

void Fence(cl_command_queue queue) {
  const std::lock_guard lock(books.mutex);
  Line& line = books.lines[queue];
  const std::shared_ptr<Batch> batch = std::exchange(line.open, nullptr);
  if (!batch) return;
  cl_event marker = nullptr;
  Driver().clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker);
  batch->fence = line.last_fence = TakeOver(marker);
  for (auto& action : std::exchange(batch->at_fence, {})) RunAfter(batch->fence, std::move(action));
}

void AwaitFence(cl_event event) {
  if (const std::shared_ptr<Batch> batch = BatchOf(event)) {
    if (!Batches::StateOf(event).fenced) Batches::Close(Batches::QueueFor(event));
    cl_event fence = batch->fence.get();
    if (fence != nullptr) Driver().clWaitForEvents(1, &fence);
  }
}

cl_int WaitForFences(cl_uint count, const cl_event* events) {
  for (cl_uint i = 0; events != nullptr && i < count; ++i) {
    if (BatchOf(events[i]) && !Batches::StateOf(events[i]).fenced)
      books.flush(Batches::QueueFor(events[i]));
    if (BatchOf(events[i])) Batches::Start(Batches::QueueFor(events[i]));
  }
  const cl_int result = books.beneath.clWaitForEvents(count, events);
  // A wait that is made to return early does so over the fences too.
  for (cl_uint i = 0; events != nullptr && i < count; ++i) {
    if (StatusOf(Driver(), events[i]) <= CL_COMPLETE) AwaitFence(events[i]);
  }
  return result;
}

}  // namespace

const Table& Batches::Beneath() { return books.beneath; }

void Batches::Install(Table& table, bool lazy, void (*flush)(cl_command_queue)) {
  books.beneath = table;
  books.lazy = lazy;
  books.flush = flush;
  table.clFlush = [](cl_command_queue queue) {
    books.flush(queue);
    return books.beneath.clFlush(queue);
  };
  table.clFinish = [](cl_command_queue queue) {
    books.flush(queue);
    Close(queue);
    return books.beneath.clFinish(queue);
  };
  table.clReleaseCommandQueue = [](cl_command_queue queue) {
    Close(queue);
    std::unique_lock lock(books.mutex);
    const auto line = books.lines.extract(queue);
    lock.unlock();
    return books.beneath.clReleaseCommandQueue(queue);
  };
  table.clWaitForEvents = WaitForFences;
  table.clRetainEvent = [](cl_event event) {
    const std::lock_guard lock(books.mutex);
    if (books.events.contains(event)) ++books.events[event].references;
    return books.beneath.clRetainEvent(event);
  };
  table.clReleaseEvent = [](cl_event event) {
    const std::shared_ptr<Batch> batch = BatchOf(event);
    if (batch) {
      const std::lock_guard lock(books.mutex);
      if (--books.events[event].references == 0) books.events.erase(event);
    }
    return books.beneath.clReleaseEvent(event);
  };
}

cl_event Batches::Add(const Enqueuing& call) {
  const std::lock_guard lock(books.mutex);
  Line& line = books.lines[call.queue];
  // No driver holds earlier work back for what a later command awaits from elsewhere.
  for (cl_event awaited : call.waits) {
    if (QueueFor(awaited) == call.queue || StatusOf(Driver(), awaited) <= CL_COMPLETE) continue;
    Fence(call.queue);
    if (QueueOf(awaited) == nullptr) line.user_events.push_back(Share(awaited));
  }
  if (books.lazy && !line.gate) {
    cl_event gate = Driver().clCreateUserEvent(ContextOf(call.queue), nullptr);
    line.gate = TakeOver(gate);
    Driver().clEnqueueBarrierWithWaitList(call.queue, 1, &gate, nullptr);
  }
  cl_event event = call.forward(call.queue);
  if (event != nullptr) Adopt(call.queue, event);
  return event;
}

void Batches::Adopt(cl_command_queue queue, cl_event event) {
  const std::lock_guard lock(books.mutex);
  Line& line = books.lines[queue];
  if (!line.open) line.open = std::make_shared<Batch>(Batch{.previous_fence = line.last_fence});
  line.open->events.push_back(Share(event));
  books.events[event] = {line.open, queue};
}

bool Batches::Start(cl_command_queue queue) {
  std::unique_lock lock(books.mutex);
  const Held gate = std::exchange(books.lines[queue].gate, nullptr);
  lock.unlock();
  if (gate) Driver().clSetUserEventStatus(gate.get(), CL_COMPLETE);
  Driver().clFlush(queue);
  return gate != nullptr;
}

void Batches::Close(cl_command_queue queue) {
  Fence(queue);
  Start(queue);
}

cl_int Batches::Await(cl_event event) { return WaitForFences(1, &event); }

cl_command_queue Batches::QueueFor(cl_event event) {
  const std::lock_guard lock(books.mutex);
  const auto found = books.events.find(event);
  return found == books.events.end() ? nullptr : found->second.queue;
}

bool Batches::Gated(cl_command_queue queue) {
  const std::lock_guard lock(books.mutex);
  std::vector<Held>& events = books.lines[queue].user_events;
  std::erase_if(events, HasEnded);
  return !events.empty();
}

Batches::State Batches::StateOf(cl_event event) {
  const std::lock_guard lock(books.mutex);
  Batch& batch = *books.events.at(event).batch;
  const bool ended = batch.fence && HasEnded(batch.fence);
  if (ended && !std::exchange(batch.checked, true)) {
    batch.any_failed = std::ranges::any_of(
        batch.events, [](const Held& each) { return StatusOf(books.beneath, each.get()) < 0; });
  }
  return {batch.fence != nullptr, HasEnded(batch.previous_fence), ended, batch.any_failed,
          StatusOf(books.beneath, event)};
}

void Batches::AnswerStatus(Table& table, cl_int (*answer)(cl_event, const State&)) {
  static const auto status_of = answer;
  table.clGetEventInfo = [](cl_event event, cl_event_info what, size_t size, void* value,
                            size_t* size_out) {
    const cl_int result = books.beneath.clGetEventInfo(event, what, size, value, size_out);
    if (result != CL_SUCCESS || value == nullptr || !BatchOf(event)) return result;
    if (what == CL_EVENT_COMMAND_QUEUE) *static_cast<cl_command_queue*>(value) = QueueFor(event);
    if (what == CL_EVENT_COMMAND_EXECUTION_STATUS) {
      *static_cast<cl_int*>(value) = status_of(event, StateOf(event));
    }
    return result;
  };
  table.clGetEventProfilingInfo = [](cl_event event, auto... rest) {
    if (BatchOf(event) && !StateOf(event).ended) return CL_PROFILING_INFO_NOT_AVAILABLE;
    return books.beneath.clGetEventProfilingInfo(event, rest...);
  };
}

void Batches::AddCallback(cl_event event, EventCallback callback, void* data, int late) {
  const std::shared_ptr<Batch> batch = BatchOf(event);
  if (!batch) {
    books.beneath.clSetEventCallback(event, CL_COMPLETE, callback, data);
    return;
  }
  // Never released: by then the program may have exited and the driver be gone.
  Faulty().clRetainEvent(event);
  const auto action = [event, late] {
    SleepMilliseconds(late);
    RunCallbacks(event);
  };
  const std::lock_guard lock(books.mutex);
  books.callbacks.emplace(event, std::pair(callback, data));
  if (batch->fence) return RunAfter(batch->fence, action);
  batch->at_fence.emplace_back(action);
}

void Batches::RunCallbacks(cl_event event) {
  for (;;) {
    std::unique_lock lock(books.mutex);
    const auto due = books.callbacks.extract(event);
    lock.unlock();
    if (due.empty()) return;
    due.mapped().first(event, CL_COMPLETE, due.mapped().second);
  }
}

}  // namespace clwatch::faulty
