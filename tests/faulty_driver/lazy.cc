// A driver that starts nothing before a flush, as the specification allows. The first command
// after a flush is put behind a barrier, which the next flush lifts.

#include <map>
#include <mutex>

#include "tests/faulty_driver/faults.h"

namespace clwatch::faulty {
namespace {

std::mutex mutex;
auto& gates = *new std::map<cl_command_queue, cl_event>;

void Hold(cl_command_queue queue) {
  const std::lock_guard lock(mutex);
  cl_event& gate = gates[queue];
  if (gate != nullptr) return;
  gate = Driver().clCreateUserEvent(ContextOf(queue), nullptr);
  Driver().clEnqueueBarrierWithWaitList(queue, 1, &gate, nullptr);
}

void Flush(cl_command_queue queue) {
  std::unique_lock lock(mutex);
  const auto gate = gates.extract(queue);
  lock.unlock();  // Opening the gate may run the program's callbacks.
  if (gate.empty()) return;
  Driver().clSetUserEventStatus(gate.mapped(), CL_COMPLETE);
  Driver().clReleaseEvent(gate.mapped());
}

void FlushQueuesOf(cl_uint count, const cl_event* events) {
  for (cl_uint i = 0; events != nullptr && i < count; ++i) {
    cl_command_queue queue = nullptr;
    Driver().clGetEventInfo(events[i], CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, nullptr);
    Flush(queue);
  }
}

constexpr auto kHold = [](cl_command_queue queue, auto...) { Hold(queue); };
constexpr auto kFlushIfBlocking = [](cl_command_queue queue, cl_mem, cl_bool blocking, auto...) {
  blocking ? Flush(queue) : Hold(queue);
};

}  // namespace

void LazySubmission(Table& table, int) {
  Before<&Table::clEnqueueNDRangeKernel, kHold>(table);
  Before<&Table::clEnqueueCopyBuffer, kHold>(table);
  Before<&Table::clEnqueueFillBuffer, kHold>(table);
  Before<&Table::clEnqueueMarkerWithWaitList, kHold>(table);
  Before<&Table::clEnqueueBarrierWithWaitList, kHold>(table);
  Before<&Table::clEnqueueReadBuffer, kFlushIfBlocking>(table);
  Before<&Table::clEnqueueWriteBuffer, kFlushIfBlocking>(table);
  Before<&Table::clEnqueueMapBuffer, kFlushIfBlocking>(table);
  Before<&Table::clEnqueueReadImage, kFlushIfBlocking>(table);
  Before<&Table::clEnqueueWriteImage, kFlushIfBlocking>(table);
  Before<&Table::clEnqueueMapImage, kFlushIfBlocking>(table);
  Before<&Table::clFlush, Flush>(table);
  Before<&Table::clFinish, Flush>(table);
  Before<&Table::clReleaseCommandQueue, Flush>(table);
  Before<&Table::clWaitForEvents, FlushQueuesOf>(table);
}

}  // namespace clwatch::faulty
