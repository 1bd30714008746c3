// Memory that lawfully changes after a wait: --verify must say nothing.

#include <cstdlib>
#include <thread>
#include <vector>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {

SCENARIO(another_queue_still_writes) {
  const Queue other = rig.device.NewQueue();
  const Event gate(rig.NewUserEvent());
  rig.Launch({.tag = 1});
  rig.Launch({.tag = 2, .queue = other, .after = gate});
  Check(clFlush(other));
  rig.Finish();
  Check(clSetUserEventStatus(gate, CL_COMPLETE));
  Sleep(0.05);
  Check(clFinish(other));
  rig.Launch({.tag = 3});
  rig.Finish();
}

// The wait is for the first of two launches. With the number 1 the queue is out of order.
SCENARIO(later_launch_still_writes) {
  const Queue queue =
      rig.device.NewQueue(rig.number == 1 ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
  const Event gate(rig.NewUserEvent());
  cl_event first = nullptr;
  rig.Launch({.tag = 1, .queue = queue, .event = &first});
  const Event owned(first);
  Check(clFlush(queue));
  Poll(first);
  rig.Launch({.tag = 2, .queue = queue, .after = gate});
  Check(clWaitForEvents(1, &first));
  Check(clSetUserEventStatus(gate, CL_COMPLETE));
  Sleep(0.05);
  Check(clFinish(queue));
}

SCENARIO(threads_share_a_queue) {
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (int thread = 0; thread < 3; ++thread) {
    threads.emplace_back([&rig, thread] {
      const Kernel kernel = NewKernel(rig.program, "count");
      for (int round = 0; round < 100; ++round) {
        rig.Launch({.tag = round * 3 + thread, .kernel = kernel});
        rig.Finish();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

SCENARIO(host_writes_to_mapped_memory) {
  rig.Launch({.tag = 1});
  void* mapped = clEnqueueMapBuffer(rig.queue, rig.cell, CL_TRUE, CL_MAP_WRITE, 0, sizeof(cl_int),
                                    0, nullptr, nullptr, nullptr);
  rig.Finish();
  *static_cast<cl_int*>(mapped) = 2;
  Check(clEnqueueUnmapMemObject(rig.queue, rig.cell, mapped, 0, nullptr, nullptr));
  rig.Finish();
}

SCENARIO(host_writes_to_its_own_memory) {
  SharedCell shared(rig);
  rig.Launch({.tag = 1, .cell = shared.buffer});
  rig.Finish();
  shared.numbers[0] = 2;
}

SCENARIO(host_writes_to_svm) {
  const cl_svm_mem_flags flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
  auto* shared = static_cast<cl_int*>(clSVMAlloc(rig.device.context(), flags, 8, 0));
  shared[1] = 0;
  Check(clSetKernelArgSVMPointer(rig.kernel, 0, shared));
  rig.LaunchAsIs(rig.queue, rig.kernel);
  rig.Finish();
  shared[0] = 2;
  rig.LaunchAsIs(rig.queue, rig.kernel);
  rig.Finish();
  clSVMFree(rig.device.context(), shared);
}

SCENARIO(write_through_a_sub_buffer) {
  const cl_buffer_region region = {0, 8};
  const Buffer part(clCreateSubBuffer(rig.cell, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr));
  rig.Launch({.tag = 1});
  rig.Finish();
  rig.Launch({.tag = 2, .cell = part});
  Sleep(0.05);
  rig.Launch({.tag = 3});
  rig.Finish();
}

// One launch, whose result is never read again or released.
SCENARIO(single_launch) {
  rig.Launch({.tag = 7});  // blame: single-launch
  rig.Finish();
  Say("read " + std::to_string(rig.Read(rig.queue, rig.cell)));
  std::exit(0);
}

}  // namespace clwatch::kernels
