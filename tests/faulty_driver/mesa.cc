// Mesa's two drivers, after clover/core/{queue,event}.cpp and clover/api/{transfer,event}.cpp, and
// rusticl/core/{queue,event}.rs of Mesa 25.

#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "tests/faulty_driver/batches.h"

namespace clwatch::faulty {
namespace {

constexpr size_t kCloverFlushesAt = 1000;

struct Mesa {
  std::mutex mutex;
  std::map<cl_kernel, std::map<cl_uint, cl_mem>> arguments;
  // Used by a command at some time, or sharing storage with another object.
  std::set<cl_mem> used;
  std::map<cl_command_queue, size_t> unflushed;
  std::map<cl_command_queue, std::set<cl_command_queue>> depends_on;
};
Mesa& mesa = *new Mesa;

void NoteDependencies(const Enqueuing& call) {
  for (cl_event awaited : call.waits) {
    cl_command_queue other = Batches::QueueFor(awaited);
    if (other == nullptr || Batches::StateOf(awaited).fenced) continue;
    const std::lock_guard lock(mesa.mutex);
    mesa.depends_on[call.queue].insert(other);
  }
}

std::set<cl_command_queue> TakeDependencies(cl_command_queue queue) {
  const std::lock_guard lock(mesa.mutex);
  return std::exchange(mesa.depends_on[queue], {});
}

// Commands that wait for a user event get no fence until a flush after it is set.
void CloverFlush(cl_command_queue queue) {
  if (!Batches::Gated(queue)) Batches::Close(queue);
  Batches::Start(queue);
  // The real driver does this only in a wait, which waits for each dependency in turn.
  for (cl_command_queue other : TakeDependencies(queue)) CloverFlush(other);
  const std::lock_guard lock(mesa.mutex);
  mesa.unflushed[queue] = 0;
}

bool CloverMustWait(const Enqueuing& call) {
  const std::lock_guard lock(mesa.mutex);
  if (call.moves_host_data) return !call.waits.empty() || mesa.used.contains(call.memory[0]);
  mesa.used.insert(call.memory.begin(), call.memory.end());
  for (const auto& [index, memory] : mesa.arguments[call.kernel]) mesa.used.insert(memory);
  return true;
}

cl_event TransferAside(const Enqueuing& call) {
  cl_device_id device = nullptr;
  Driver().clGetCommandQueueInfo(call.queue, CL_QUEUE_DEVICE, sizeof device, &device, nullptr);
  cl_command_queue aside = Driver().clCreateCommandQueue(ContextOf(call.queue), device,
                                                         CL_QUEUE_PROFILING_ENABLE, nullptr);
  cl_event event = call.forward(aside);
  Driver().clFinish(aside);
  Driver().clReleaseCommandQueue(aside);
  if (event != nullptr) Batches::Adopt(call.queue, event);
  return event;
}

// A transfer is a mapping, made inside the call whether that is to block or not. The mapping waits
// for the device if the buffer is in use, but no event hears of that.
cl_event CloverEnqueue(const Enqueuing& call) {
  if (!CloverMustWait(call) && !Batches::Gated(call.queue)) return TransferAside(call);
  NoteDependencies(call);
  cl_event event = Batches::Add(call);
  if (event == nullptr) return event;
  for (cl_event awaited : call.waits) {
    // Commands reach the hardware's queue in the order of their calls.
    if (cl_command_queue other = Batches::QueueFor(awaited); other && other != call.queue) {
      Batches::Start(other);
    }
  }
  if (call.blocking || (call.moves_host_data && !Batches::Gated(call.queue))) {
    Batches::Start(call.queue);
    Driver().clWaitForEvents(1, &event);
  }
  std::unique_lock lock(mesa.mutex);
  const bool full = ++mesa.unflushed[call.queue] > kCloverFlushesAt;
  lock.unlock();
  if (full) CloverFlush(call.queue);
  return event;
}

cl_mem NoteAlias(cl_mem made, cl_mem parent) {
  const std::lock_guard lock(mesa.mutex);
  if (parent != nullptr) mesa.used.insert({made, parent});
  return made;
}

// A flush takes with it the queues that its commands depend on.
void RusticlFlush(cl_command_queue queue) {
  Batches::Close(queue);
  for (cl_command_queue other : TakeDependencies(queue)) RusticlFlush(other);
}

cl_event RusticlEnqueue(const Enqueuing& call) {
  NoteDependencies(call);
  cl_event event = Batches::Add(call);
  if (event != nullptr && call.blocking) Batches::Await(event);
  return event;
}

bool IsProfiled(cl_event event) {
  cl_command_queue_properties properties = 0;
  Driver().clGetCommandQueueInfo(QueueOf(event), CL_QUEUE_PROPERTIES, sizeof properties,
                                 &properties, nullptr);
  return (properties & CL_QUEUE_PROFILING_ENABLE) != 0;
}

}  // namespace

void Clover(Table& table, int) {
  Impersonate(table, {"Clover", "Mesa", "AMD PITCAIRN (DRM 2.50.0, LLVM 15.0.6)", "AMD"});
  Batches::Install(table, /*lazy=*/true, CloverFlush);
  HookEnqueues(table, CloverEnqueue);
  Batches::AnswerStatus(table, [](cl_event, const Batches::State& state) {
    return !state.fenced ? CL_QUEUED : state.ended ? state.own : CL_SUBMITTED;
  });
  // It waits for the event and calls back at once, unless a user event is in the way.
  table.clSetEventCallback = [](cl_event event, cl_int, EventCallback callback, void* data) {
    cl_command_queue queue = Batches::QueueFor(event);
    if (queue == nullptr || Batches::Gated(queue)) {
      Batches::AddCallback(event, callback, data);
      if (queue != nullptr) Batches::Close(queue);
    } else {
      Batches::Await(event);
      callback(event, CL_COMPLETE, data);
    }
    return CL_SUCCESS;
  };
  table.clSetKernelArg = [](cl_kernel kernel, cl_uint index, size_t size, const void* value) {
    if (size == sizeof(cl_mem) && value != nullptr) {
      const std::lock_guard lock(mesa.mutex);
      std::memcpy(&mesa.arguments[kernel][index], value, size);
    }
    return Batches::Beneath().clSetKernelArg(kernel, index, size, value);
  };
  table.clCreateSubBuffer = [](cl_mem parent, auto... rest) {
    return NoteAlias(Batches::Beneath().clCreateSubBuffer(parent, rest...), parent);
  };
  table.clCreateImage = [](cl_context context, cl_mem_flags flags, const cl_image_format* format,
                           const cl_image_desc* shape, auto... rest) {
    return NoteAlias(Batches::Beneath().clCreateImage(context, flags, format, shape, rest...),
                     shape->buffer);
  };
}

void Rusticl(Table& table, int) {
  Impersonate(table, {"rusticl", "Mesa/X.org", "AMD Radeon RX 6600 (radeonsi, navi23)", "AMD"});
  Batches::Install(table, /*lazy=*/true, RusticlFlush);
  HookEnqueues(table, RusticlEnqueue);
  Batches::AnswerStatus(table, [](cl_event event, const Batches::State& state) {
    if (state.ended) return state.any_failed ? CL_OUT_OF_RESOURCES : state.own;
    if (!state.fenced || !state.reached) return CL_QUEUED;
    if (!IsProfiled(event)) return CL_SUBMITTED;
    // The queue's thread waits for each command's timestamps, and holds its event's lock meanwhile.
    if (state.own != CL_RUNNING) return state.own == CL_QUEUED ? CL_QUEUED : CL_SUBMITTED;
    NoteDisturbance();
    Driver().clWaitForEvents(1, &event);
    return CL_SUBMITTED;
  });
  table.clSetEventCallback = [](cl_event event, cl_int, EventCallback callback, void* data) {
    Batches::AddCallback(event, callback, data);
    return CL_SUCCESS;
  };
}

}  // namespace clwatch::faulty
