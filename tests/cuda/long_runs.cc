// Runs with long traces. The variant is a count.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <thread>

#include "include/clwatch.h"
#include "tests/cuda/rig.h"

namespace scenarios {
namespace {

long CountOf(const Rig& rig) { return std::atol(rig.variant.c_str()); }

// The cheapest way to a long trace: labels that do not compress, 150 bytes each.
void Chatter(long labels) {
  std::minstd_rand random(labels);
  std::string text(200, ' ');
  for (long i = 0; i < labels; ++i) {
    for (size_t at = 0; at < text.size(); at += 4) {
      const auto bits = static_cast<uint32_t>(random() & 0x3f3f3f3f) + 0x30303030;
      std::memcpy(&text[at], &bits, sizeof bits);
    }
    clwatch_begin(text.c_str());
    clwatch_end();
  }
}

void AwaitGo() {
  std::puts("ready");
  while (access("go", F_OK) != 0) usleep(10000);
}

void SpinFor(Rig& rig, uint64_t duration) {
  Must(rig.Spin(rig.stream, duration));  // blame: long-run-spin
  Must(cuStreamSynchronize(rig.stream));
}

// All that is worth knowing happens first: 5 spins of 40 ms, 300 additions and a peak of memory.
void BeginLongRun(Rig& rig) {
  void* large = nullptr;
  Must(cuMemAlloc_v2(&large, 64 * kMebibyte));
  for (int i = 0; i < 300; ++i) Must(rig.Add(rig.stream));
  Must(cuStreamSynchronize(rig.stream));
  Must(cuMemFree_v2(large));
}

void LongRun(Rig& rig, bool hangs) {
  BeginLongRun(rig);
  for (int step = 0; step < 6; ++step) {
    if (step == 5 && hangs) AwaitGo();
    if (step == 5) Chatter(CountOf(rig));
    SpinFor(rig, step == 5 && hangs ? rig.stall : 40 * kMillisecond);
  }
}

SCENARIO(long_run) { LongRun(rig, /*hangs=*/false); }
SCENARIO(long_run_then_hang) { LongRun(rig, /*hangs=*/true); }

SCENARIO(refusal_then_long_run) {
  int value = 1;
  void* arguments[] = {&value};
  rig.launch(rig.check, 1, 1, 1, 4096, 1, 1, 0, {}, arguments, {});  // blame: long-run-refusal
  Chatter(CountOf(rig));
}

// From when the file "go" exists the records never stop, also once the kernel hangs.
SCENARIO(hang_beside_endless_calls) {
  BeginLongRun(rig);
  AwaitGo();
  std::thread([&] {
    Must(cuCtxSetCurrent(rig.context));
    for (long round = 0;; ++round) Chatter(10'000 + round);
  }).detach();
  Chatter(CountOf(rig));
  SpinFor(rig, rig.stall);
  std::_Exit(0);
}

void UseNewGraph(Rig& rig, void* stream) {
  void *graph = nullptr, *executable = nullptr;
  Must(cuStreamBeginCapture_v2(stream, 0));
  Must(rig.Add(stream));
  Must(cuStreamEndCapture(stream, &graph));
  Must(cuGraphInstantiateWithFlags(&executable, graph, 0));
  Must(cuGraphLaunch(executable, stream));
  Must(cuStreamSynchronize(stream));
  Must(cuGraphExecDestroy(executable));
  Must(cuGraphDestroy(graph));
}

// A sound program in which nothing is used twice: each step has its own thread, label,
// event, buffer, sizes and graph.
SCENARIO(all_new_at_each_step) {
  void* const stream = Rig::NewStream();
  for (long step = 0; step < CountOf(rig); ++step) {
    std::thread([&] {
      Must(cuCtxSetCurrent(rig.context));
      clwatch_begin(("step " + std::to_string(step)).c_str());
      void *const event = Rig::NewEvent(), *buffer = nullptr;
      Must(cuMemAllocAsync(&buffer, 1024 + step % 4096, stream));
      clwatch_label_buffer(buffer, ("batch " + std::to_string(step)).c_str());
      int value = 1;
      void* arguments[] = {&value};
      Must(cuLaunchKernel(rig.check, 1 + step % 60000, 1 + step / 60000, 1, 1, 1, 1, 0, stream,
                          arguments, nullptr));
      Must(cuEventRecord(event, stream));
      Must(cuStreamWaitEvent(rig.stream, event, 0));
      Must(rig.Add(rig.stream));
      Must(cuMemFreeAsync(buffer, stream));
      UseNewGraph(rig, stream);
      Must(cuStreamSynchronize(rig.stream));
      Must(cuEventDestroy_v2(event));
      clwatch_end();
    }).join();
  }
}

}  // namespace
}  // namespace scenarios
