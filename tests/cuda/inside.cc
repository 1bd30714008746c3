// Kernels that wait for something, or only seem to, for a look through the debugger.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include "tests/cuda/kernels.h"
#include "tests/cuda/rig.h"

namespace scenarios {
namespace {

void* KernelNamed(const char* symbol) {
  void* kernel = nullptr;
  Must(cuModuleGetFunction(&kernel, Rig::Load(), symbol));
  return kernel;
}

// Zeros. mock_debugger.py puts their address in place of the one that it has recorded.
void* NewPolledMemory(Rig& rig) {
  void* memory = nullptr;
  Must(cuMemAlloc_v2(&memory, 4096));  // blame: cuda-polled-memory
  Must(cuMemsetD32Async(memory, 0, 1024, rig.stream) | cuStreamSynchronize(rig.stream));
  if (const char* path = std::getenv("POLLED_ADDRESS_FILE")) std::ofstream(path) << memory;
  return memory;
}

void LaunchAndWait(Rig& rig, void* kernel, unsigned blocks, unsigned threads, uint64_t time) {
  void* memory = NewPolledMemory(rig);
  void* arguments[] = {&memory, &time};
  Must(cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, rig.stream, arguments, nullptr));
  Must(cuStreamSynchronize(rig.stream));
  std::printf("ended\n");
}

// One thread polls, and its block waits for it, between two kernels that do neither.
SCENARIO(polls_in_graph) {
  void *graph = nullptr, *executable = nullptr;
  rig.flag = static_cast<unsigned*>(NewPolledMemory(rig));
  Must(cuStreamBeginCapture_v2(rig.stream, 0));
  Must(rig.Add(rig.stream));
  Must(rig.Spin(rig.stream, rig.stall));  // blame: cuda-polls-in-graph
  Must(rig.Add(rig.stream));
  Must(cuStreamEndCapture(rig.stream, &graph));
  Must(cuGraphInstantiateWithFlags(&executable, graph, 0));
  Must(cuGraphLaunch(executable, rig.stream) | cuStreamSynchronize(rig.stream));
  std::printf("ended with %g\n", rig.Read());
}

// The program polls for the end of its kernel, as the watchdog thread of a collective library does.
SCENARIO(host_polls) {
  void* const event = Rig::NewEvent();
  rig.flag = static_cast<unsigned*>(NewPolledMemory(rig));
  Must(rig.Spin(rig.stream, rig.stall) | cuEventRecord(event, rig.stream));
  while (cuEventQuery(event) != 0) usleep(1000);
  std::printf("ended\n");
}

SCENARIO(large_grid_barrier) { LaunchAndWait(rig, rig.meet, 4096, 256, rig.stall); }

SCENARIO(mbarrier) { LaunchAndWait(rig, KernelNamed(kFetchSymbol), 1, 128, rig.stall); }

// More blocks than the device holds, of which none ends, and none polls.
SCENARIO(counts) { LaunchAndWait(rig, KernelNamed(kCountSymbol), 4096, 256, rig.stall); }

// Its blocks come and go, for as many seconds as the variant says.
SCENARIO(long_grid) {
  const unsigned rounds = 50 * std::stoi(rig.variant);
  LaunchAndWait(rig, KernelNamed(kCountSymbol), 1056 * rounds, 256, 20 * kMillisecond);
}

// One of `WORLD_SIZE` ranks, which share the file `COUNTER_FILE`. The variant is what the last rank
// does wrong at the fourth step.
SCENARIO(exchange) {
  constexpr unsigned kMapToDevice = 2;
  const unsigned rank = std::atoi(std::getenv("RANK")), size = std::atoi(std::getenv("WORLD_SIZE"));
  void* counter = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED,
                       open(std::getenv("COUNTER_FILE"), O_RDWR), 0);
  Must(cuMemHostRegister_v2(counter, 4096, kMapToDevice));
  void* const exchange = KernelNamed(kExchangeSymbol);
  uint64_t time = rig.stall + rank;  // An argument in which the ranks always differ.
  Must(rig.Spin(rig.stream, 0) | cuStreamSynchronize(rig.stream));
  for (unsigned step = 1; step <= 4; ++step) {
    const std::string fault = step == 4 && rank + 1 == size ? rig.variant : "";
    unsigned wanted = step * size + (fault == "scalar" || (step == 4 && rig.variant == "alike"));
    void* arguments[] = {&counter, &time, &wanted};
    if (fault == "skip") {
      usleep(rig.stall / 1000);
    } else if (fault == "kernel") {
      Must(rig.Spin(rig.stream, rig.stall));
    } else {
      Must(cuLaunchKernel(exchange, 1, 1, 1, 1, 1, 1, 0, rig.stream, arguments, nullptr));
    }
    Must(cuStreamSynchronize(rig.stream));
  }
}

}  // namespace
}  // namespace scenarios
