// Sound programs. What they print must be the same when they are watched.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <thread>
#include <vector>

#include "tests/cuda/rig.h"

namespace scenarios {
namespace {

// By the route that the variant names.
template <typename Function>
Function Reach(const Rig& rig, const char* name, Function linked) {
  if (rig.variant == "linked") return linked;
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* found = dlsym(driver, rig.variant == "dlsym" ? name : "cuGetProcAddress_v2");
  if (rig.variant == "dlsym") return reinterpret_cast<Function>(found);
  // As the runtime does, it first asks the resolver for itself.
  for (const char* wanted : {"cuGetProcAddress", name}) {
    const auto resolve = reinterpret_cast<decltype(&cuGetProcAddress_v2)>(found);
    Must(resolve(wanted, &found, 12000, rig.variant == "per_thread" ? 2 : 0, nullptr));
  }
  return reinterpret_cast<Function>(found);
}

SCENARIO(route) {
  rig.launch = Reach(rig, "cuLaunchKernel", &cuLaunchKernel);
  for (int i = 0; i < 10; ++i) Must(rig.Add(nullptr));
  Must(Reach(rig, "cuStreamSynchronize", &cuStreamSynchronize)(nullptr));
  std::printf("%g\n", rig.Read());
}

void LaunchInEveryWay(Rig& rig) {
  struct {
    void* values;
    float amount;
    int count;
  } packed{rig.values, 2.5, kValueCount};
  size_t size = sizeof packed;
  void* extra[] = {reinterpret_cast<void*>(1), &packed, reinterpret_cast<void*>(2), &size, nullptr};
  void* each[] = {&packed.values, &packed.amount, &packed.count};
  const LaunchConfig config{{2, 1, 1}, {32, 1, 1}, 0, rig.stream};
  Must(cuLaunchKernel(rig.add, 8, 1, 1, 128, 1, 1, 0, rig.stream, nullptr, extra));
  Must(cuLaunchKernelEx(&config, rig.add, each, nullptr));
  Must(cuLaunchCooperativeKernel(rig.add, 1, 1, 1, 64, 1, 1, 0, rig.stream, each));
  std::printf("too large: %d\n",
              cuLaunchKernel(rig.add, 1, 1, 1, 4096, 1, 1, 0, rig.stream, each, nullptr));
}

SCENARIO(everything) {
  const std::vector<float> input(kValueCount, 100);
  Must(cuMemcpyHtoD_v2(rig.values, input.data(), kValueCount * sizeof(float)));
  Must(cuCtxSynchronize());
  LaunchInEveryWay(rig);

  void *const other = Rig::NewStream(kBlocking), *const event = Rig::NewEvent();
  Must(cuEventRecord(event, rig.stream));
  Must(cuStreamWaitEvent(other, event, 0));
  Must(rig.Add(other));
  Must(cuLaunchHostFunc(
      other, [](void* text) { std::puts(static_cast<char*>(text)); },
      const_cast<char*>("host function")));
  Must(cuStreamDestroy_v2(other));
  Must(cuCtxSynchronize());
  std::printf("event: %d, stream: %d\n", cuEventQuery(event), cuStreamQuery(rig.stream));

  errno = EDOM;
  Must(rig.Add(nullptr));
  const bool errno_kept = errno == EDOM;
  void* context = nullptr;
  Must(cuCtxGetCurrent(&context));
  std::printf("%g, errno %d, context %d\n", rig.Read(), errno_kept, context == rig.context);
  Must(cuCtxSetCurrent(nullptr));
  std::printf("without a context: %d, %d\n", rig.Add(nullptr), cuCtxSynchronize());
}

// Earlier work is unfinished throughout the capture, which a second stream joins and a second
// thread works beside. The variant is the mode.
SCENARIO(capture) {
  void *const side = Rig::NewStream(), *const beside = Rig::NewStream();
  void *const fork = Rig::NewEvent(), *const join = Rig::NewEvent();
  Must(rig.Spin(rig.stream, 400 * kMillisecond));
  Must(cuStreamBeginCapture_v2(rig.stream, std::stoi(rig.variant)));
  Must(rig.Add(rig.stream));
  Must(cuEventRecord(fork, rig.stream));
  Must(cuStreamWaitEvent(side, fork, 0));
  Must(rig.Add(side, 10));
  std::thread([&] {
    Must(cuCtxSetCurrent(rig.context));
    Must(rig.Check(beside, 1));
  }).join();
  usleep(200'000);
  Must(cuEventRecord(join, side));
  Must(cuStreamWaitEvent(rig.stream, join, 0));
  void *graph = nullptr, *executable = nullptr;
  Must(cuStreamEndCapture(rig.stream, &graph));
  Must(cuGraphInstantiateWithFlags(&executable, graph, 0));
  for (int i = 0; i < 3; ++i) Must(cuGraphLaunch(executable, rig.stream));
  Must(cuCtxSynchronize());
  std::printf("%g\n", rig.Read());
}

SCENARIO(broken_capture) {
  void *const blocking = Rig::NewStream(kBlocking), *graph = nullptr;
  Must(cuStreamBeginCapture_v2(blocking, 0));
  std::printf("legacy: %d\n", rig.Add(nullptr));
  std::printf("captured: %d\n", rig.Add(blocking));
  std::printf("end: %d\n", cuStreamEndCapture(blocking, &graph));
  Must(rig.Add(blocking));
  std::printf("%g\n", rig.Read());
}

SCENARIO(threads) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      Must(cuCtxSetCurrent(rig.context));
      for (int round = 0; round < 5; ++round) {
        void* const own = Rig::NewStream();
        for (int j = 0; j < 100; ++j) Must(rig.Add(rig.stream) | rig.Check(own, j));
        Must(cuStreamDestroy_v2(own));
      }
    });
  }
  threads.clear();
  Must(cuCtxSynchronize());
  std::printf("%g\n", rig.Read());
}

SCENARIO(resets) {
  for (int round = 0; round < 3; ++round) {
    Must(rig.Spin(rig.stream, 60 * kMillisecond) | rig.Add(rig.stream) | cuCtxSynchronize());
    std::printf("%g\n", rig.Read());
    Must(round == 0 ? cuDevicePrimaryCtxRelease_v2(0) : cuDevicePrimaryCtxReset_v2(0));
    usleep(100'000);
    rig.SetUp();
  }
}

// As a data loader does, while the device is at work.
SCENARIO(forks) {
  Must(rig.Spin(rig.stream, 200 * kMillisecond));
  if (fork() == 0) _exit(7);
  int status = 0;
  wait(&status);
  Must(rig.Add(rig.stream) | cuCtxSynchronize());
  std::printf("%d, %g\n", WEXITSTATUS(status), rig.Read());
}

SCENARIO(many) {
  for (int step = 0; step < 100; ++step) {
    for (int i = 0; i < 200; ++i) Must(rig.Check(rig.stream, i));
    Must(cuStreamSynchronize(rig.stream));
  }
}

// From the third step on, the variant adds another amount.
SCENARIO(results) {
  void* const pinned = const_cast<unsigned*>(rig.flag);
  for (int step = 1; step <= 5; ++step) {
    Must(rig.Add(rig.stream, step >= 3 ? std::stof(rig.variant) : 1));
    Must(cuMemcpyDtoHAsync_v2(pinned, rig.values, 64, rig.stream));  // blame: cuda-result
    Must(cuStreamSynchronize(rig.stream));
  }
}

}  // namespace
}  // namespace scenarios
