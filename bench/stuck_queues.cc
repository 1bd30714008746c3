// A chain of queues, each waiting for the one before, behind a user event that is never set.
//
// Usage: stuck_queues QUEUES LAUNCHES [DEVICE]
#include <string>
#include <vector>

#include "kernels/common/device.h"

int main(int argc, char** argv) {
  using namespace clwatch::kernels;
  if (argc < 3) Fail("usage: stuck_queues QUEUES LAUNCHES [cpu|gpu|P:D]");
  const Device device(argc > 3 ? argv[3] : "cpu");
  const Program program = device.Build("kernel void add(global int* sum) { ++*sum; }");
  const Kernel kernel = NewKernel(program, "add");
  const cl_int zero = 0;
  const size_t one = 1;
  cl_event event = clCreateUserEvent(device.context(), nullptr);
  std::vector<Queue> queues;
  std::vector<Buffer> sums;
  for (long left = std::atol(argv[1]); left > 0; --left) {
    cl_command_queue queue = queues.emplace_back(device.NewQueue());
    SetArgs(kernel, sums.emplace_back(device.NewBuffer(sizeof zero, &zero)));
    Check(clEnqueueBarrierWithWaitList(queue, 1, &event, nullptr));
    for (long launch = std::atol(argv[2]); launch > 0; --launch) {
      Check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, &one, 0, nullptr, nullptr));
    }
    Check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &event));
    Check(clFlush(queue));
  }
  Check(clWaitForEvents(1, &event));
}
