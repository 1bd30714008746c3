// Intel's compute-runtime on DG2, after opencl/source/event/{event,async_events_handler}.cpp and
// api/api.cpp of August 2026. Each command leaves a timestamp, but it is complete only once the
// task count has passed it. Only a wait has that written, and then at the tail of the queue.

#include "tests/faulty_driver/batches.h"

namespace clwatch::faulty {
namespace {

cl_event IntelEnqueue(const Enqueuing& call) {
  // Queues share one engine, so what a command depends on goes to the device before it does.
  for (cl_event awaited : call.waits) {
    cl_command_queue other = Batches::QueueFor(awaited);
    if (other != nullptr && other != call.queue) Batches::Start(other);
  }
  cl_event event = Batches::Add(call);
  if (event != nullptr && call.blocking) Batches::Await(event);
  return event;
}

cl_int IntelStatus(cl_event event, const Batches::State& state) {
  if (!state.ended && state.own > CL_COMPLETE) {
    if (Batches::Start(Batches::QueueFor(event))) NoteDisturbance();
    return Batches::Gated(Batches::QueueFor(event)) && state.own == CL_QUEUED ? CL_QUEUED
                                                                              : CL_SUBMITTED;
  }
  if (!state.ended) {
    NoteDisturbance();
    Batches::Await(event);
  }
  Batches::RunCallbacks(event);
  return state.own;
}

}  // namespace

void Intel(Table& table, int) {
  const char* const intel = "Intel(R) Corporation";
  Impersonate(table, {"Intel(R) OpenCL Graphics", intel, "Intel(R) Arc(TM) A770 Graphics", intel});
  Batches::Install(table, /*lazy=*/true, [](cl_command_queue queue) { Batches::Start(queue); });
  HookEnqueues(table, IntelEnqueue);
  Batches::AnswerStatus(table, IntelStatus);
  // A thread of the driver waits for the event. Whoever asks first runs the callback.
  table.clSetEventCallback = [](cl_event event, cl_int, EventCallback callback, void* data) {
    Batches::AddCallback(event, callback, data, DelayMilliseconds());
    if (cl_command_queue queue = Batches::QueueFor(event)) Batches::Close(queue);
    return CL_SUCCESS;
  };
}

}  // namespace clwatch::faulty
