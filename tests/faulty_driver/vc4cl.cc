// VC4CL, after src/{queue_handler,Event,CommandQueue}.cpp of 2022. One thread runs the commands of
// all queues in the order of their enqueues, and stands still at one that has to wait.

#include <atomic>
#include <memory>
#include <mutex>

#include "tests/faulty_driver/real_drivers.h"

namespace clwatch::faulty {
namespace {

Table under_vc4cl;
std::mutex line_mutex;
cl_event end_of_line = nullptr;
// Callbacks run holding their event's lock, which a query for its status needs.
std::atomic<cl_event> calling_back = nullptr;

cl_event Vc4clEnqueue(const Enqueuing& call) {
  std::unique_lock lock(line_mutex);
  if (end_of_line != nullptr && ContextOf(QueueOf(end_of_line)) == ContextOf(call.queue)) {
    Driver().clEnqueueBarrierWithWaitList(call.queue, 1, &end_of_line, nullptr);
  }
  cl_event event = call.forward(call.queue);
  if (event == nullptr) return event;
  if (end_of_line != nullptr) {
    Driver().clReleaseCommandQueue(QueueOf(end_of_line));
    Driver().clReleaseEvent(end_of_line);
  }
  Driver().clRetainEvent(end_of_line = event);
  Driver().clRetainCommandQueue(call.queue);
  lock.unlock();
  Driver().clFlush(call.queue);
  if (call.blocking) under_vc4cl.clWaitForEvents(1, &event);
  return event;
}

void CL_CALLBACK CallBackLocked(cl_event event, cl_int status, void* pending) {
  using Pending = std::pair<EventCallback, void*>;
  const std::unique_ptr<Pending> own(static_cast<Pending*>(pending));
  calling_back = event;
  own->first(event, status, own->second);
  calling_back = nullptr;
}

}  // namespace

void Vc4cl(Table& table, int) {
  Impersonate(table, {"OpenCL for the Raspberry Pi VideoCore IV GPU", "doe300", "VideoCore IV GPU",
                      "Broadcom"});
  under_vc4cl = table;
  HookEnqueues(table, Vc4clEnqueue);
  table.clGetEventInfo = [](cl_event event, cl_event_info what, auto... out) {
    while (what == CL_EVENT_COMMAND_EXECUTION_STATUS && calling_back == event) SleepMilliseconds(1);
    return under_vc4cl.clGetEventInfo(event, what, out...);
  };
  table.clSetEventCallback = [](cl_event event, cl_int state, EventCallback callback, void* data) {
    return under_vc4cl.clSetEventCallback(event, state, CallBackLocked,
                                          new std::pair(callback, data));
  };
  // It succeeds whatever became of the commands.
  table.clFinish = [](cl_command_queue queue) {
    under_vc4cl.clFinish(queue);
    return CL_SUCCESS;
  };
}

}  // namespace clwatch::faulty
