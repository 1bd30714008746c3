// Programs that stand still for Rig::stall, or get slower.
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/cuda/kernels.h"
#include "tests/cuda/rig.h"

namespace scenarios {
namespace {

// The variant is the way in which the program comes to wait for the stream.
void WaitFor(Rig& rig, void* stream) {
  void* const event = Rig::NewEvent();
  Must(cuEventRecord(event, stream));
  if (rig.variant == "context") {
    Must(cuCtxSynchronize());
  } else if (rig.variant == "event") {
    Must(cuEventSynchronize(event));
  } else if (rig.variant == "poll") {
    while (cuEventQuery(event) != 0) usleep(100);
  } else if (rig.variant == "legacy") {
    rig.Read();
  } else if (rig.variant == "load") {
    Must(cuModuleGetFunction(&rig.add, Rig::Load(), kAddSymbol) | cuCtxSynchronize());
  } else if (rig.variant == "free") {
    Must(cuMemFree_v2(rig.values));
  } else if (rig.variant == "reset") {
    Must(cuDevicePrimaryCtxReset_v2(0));
  } else if (rig.variant == "other_stream") {
    Must(cuStreamWaitEvent(rig.stream, event, 0) | rig.Add(rig.stream));
    Must(cuStreamSynchronize(rig.stream));
  } else {
    Must(cuStreamSynchronize(stream));
  }
}

// One wait lasts three seconds, but the stream gets on.
SCENARIO(busy) {
  void* const stream = Rig::NewStream(kBlocking);
  for (int i = 0; i < 60; ++i) Must(rig.Spin(stream, 50 * kMillisecond));
  WaitFor(rig, stream);
}

// The 150th of 200 launches.
SCENARIO(hang) {
  void* const stream = Rig::NewStream(kBlocking);
  for (int i = 1; i <= 200; ++i) {
    Must(rig.Spin(stream, i == 150 ? rig.stall : 0));  // blame: cuda-spin
  }
  WaitFor(rig, stream);
}

// Enough short launches for --mode sampled to leave most of them without an event.
void Burst(Rig& rig, void* stream, int launches) {
  for (int i = 0; i < launches; ++i) Must(rig.Check(stream, i));
}

// Spin is known to be short by then. In the variant "last", no event comes after the stuck launch.
// In "beside", another stream has ended with launches that nothing has seen end.
SCENARIO(hang_in_burst) {
  Must(rig.Spin(rig.stream, 0) | rig.Spin(rig.stream, 0) | cuStreamSynchronize(rig.stream));
  usleep(200'000);
  Burst(rig, rig.stream, 5000);
  if (rig.variant == "beside") Burst(rig, Rig::NewStream(), 1000);
  Burst(rig, rig.stream, 300);
  Must(rig.Spin(rig.stream, rig.stall));  // blame: cuda-spin-in-burst
  if (rig.variant != "last") Burst(rig, rig.stream, 100);
  Must(cuCtxSynchronize());
}

// Each burst is followed by a long pause, with no wait that would show its end.
SCENARIO(bursts_and_pauses) {
  void* const other = Rig::NewStream();
  Burst(rig, rig.stream, 3000);
  Burst(rig, other, 1000);
  usleep(1'500'000);
  Must(cuStreamDestroy_v2(other));
  for (int i = 0; i < 30; ++i) Must(rig.Spin(Rig::NewStream(), 40 * kMillisecond));
  Must(cuCtxSynchronize());
}

// Threads enqueue on one stream at once, and then one launch stalls.
SCENARIO(hang_after_race) {
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&] {
        Must(cuCtxSetCurrent(rig.context));
        Burst(rig, rig.stream, 5000);
      });
    }
  }
  Burst(rig, rig.stream, 100);
  Must(rig.Spin(rig.stream, rig.stall));  // blame: cuda-spin-after-race
  Burst(rig, rig.stream, 100);
  Must(cuStreamSynchronize(rig.stream));
}

SCENARIO(graph_hang) {
  void *graph = nullptr, *executable = nullptr;
  Must(cuStreamBeginCapture_v2(rig.stream, 0));
  Must(rig.Add(rig.stream));
  Must(rig.Spin(rig.stream, rig.stall));  // blame: cuda-captured
  Must(cuStreamEndCapture(rig.stream, &graph));
  Must(cuGraphInstantiateWithFlags(&executable, graph, 0));
  Must(cuGraphLaunch(executable, rig.stream));  // blame: cuda-graph
  Must(cuStreamSynchronize(rig.stream));
}

// 150 kernels of 10 ms in one graph, launched twice.
SCENARIO(long_graph) {
  void *graph = nullptr, *executable = nullptr;
  Must(cuStreamBeginCapture_v2(rig.stream, 0));
  for (int i = 0; i < 150; ++i) Must(rig.Spin(rig.stream, 10 * kMillisecond));
  Must(cuStreamEndCapture(rig.stream, &graph));
  Must(cuGraphInstantiateWithFlags(&executable, graph, 0));
  for (int launch = 0; launch < 2; ++launch) {
    Must(cuGraphLaunch(executable, rig.stream) | rig.Add(rig.stream));
    Must(cuStreamSynchronize(rig.stream));
  }
}

// The variant is the number of blocks.
SCENARIO(grid_barrier) {
  void* arguments[] = {&rig.values, &rig.stall};
  const int blocks = std::stoi(rig.variant);
  Must(cuLaunchKernel(rig.meet, blocks, 1, 1, 1024, 1, 1, 0, rig.stream, arguments, nullptr));
  Must(cuCtxSynchronize());
}

// The thread that would set the flag must first load a module.
SCENARIO(blocked_load) {
  Must(rig.Spin(rig.stream, rig.stall));  // blame: cuda-awaits-flag
  Must(cuModuleGetFunction(&rig.add, Rig::Load(), kAddSymbol));
  Must(rig.Add(Rig::NewStream()));
  *rig.flag = 1;
  Must(cuCtxSynchronize());
}

// With the variant "held", its lock is held across the wait.
SCENARIO(host_function) {
  static std::timed_mutex mutex;
  const auto take = [](void* stall) {
    if (mutex.try_lock_for(std::chrono::nanoseconds(*static_cast<uint64_t*>(stall))))
      mutex.unlock();
  };
  std::unique_lock lock(mutex);
  Must(cuLaunchHostFunc(rig.stream, take, &rig.stall));  // blame: cuda-host-function
  Must(rig.Add(rig.stream));
  if (rig.variant != "held") lock.unlock();
  Must(cuStreamSynchronize(rig.stream));
}

// The value comes after three seconds.
SCENARIO(late_value) {
  Must(cuStreamWaitValue32_v2(rig.stream, const_cast<unsigned*>(rig.flag), 1, 0));
  Must(rig.Add(rig.stream));
  const std::jthread setter([&] {
    sleep(3);
    *rig.flag = 1;
  });
  Must(cuStreamSynchronize(rig.stream));
}

// The host's own code crashes while a kernel runs.
SCENARIO(host_crash) {
  Must(rig.Spin(rig.stream, rig.stall));
  usleep(300'000);
  std::raise(SIGSEGV);
}

SCENARIO(read_back) {
  char bytes[1234];
  Must(cuMemcpyDtoH_v2(bytes, rig.values, sizeof bytes));  // blame: cuda-copy
}

// The variant is how many microseconds each step adds to the kernel.
SCENARIO(slows) {
  for (uint64_t step = 0; step < 150; ++step) {
    Must(rig.Spin(rig.stream, 5 * kMillisecond + step * std::stoi(rig.variant) * 1000));
    Must(rig.Add(rig.stream) | cuStreamSynchronize(rig.stream));
  }
}

}  // namespace
}  // namespace scenarios
