// What each of four ranks does, by scenario. Where one goes wrong, it is rank 2.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/collective/nccl_double.h"
#include "tests/cuda/driver_api.h"
#include "tests/cuda/kernels.h"
#include "tests/gpu_double/direct.h"

enum { kCount = 1024, kCulprit = 2, kMillisecond = 1000 };

struct Rendezvous {
  atomic_int published;
  UniqueId ids[2];
};

static int rank, blocks;
static Comm world;
static const struct Gpu* gpu;
static struct Rendezvous* rendezvous;
static void* stream = &rank;

static void Check(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "rank %d: %s\n", rank, what);
  exit(1);
}

static void Settle(Comm comm, int result) {
  while (result == kInProgress) {
    usleep(kMillisecond);
    Check(ncclCommGetAsyncError(comm, &result) == 0, "asking failed");
  }
  Check(result == 0, "a call failed");
}

static void Synchronize(void) {
  if (gpu) gpu->synchronize();
}

static void AwaitGo(void) {
  while (access("go", F_OK) != 0) usleep(10 * kMillisecond);  // blame: rank-elsewhere
}

static void Enqueue(Comm comm, size_t count, int type) {
  Settle(comm, ncclAllReduce(NULL, NULL, count, type, kSum, comm, stream));
}

static void Step(Comm comm) {
  Enqueue(comm, kCount, kFloat32);
  Synchronize();
}

static Comm Join(int index, int blocking) {
  Comm comm = NULL;
  Config config = {blocking};
  const int result =
      ncclCommInitRankConfig(&comm, kMaxRanks, rendezvous->ids[index], rank, &config);
  Settle(comm, result);
  return comm;
}

static void Swap(int receives) {
  ncclGroupStart();
  ncclSend(NULL, kCount, kFloat32, (rank + 1) % kMaxRanks, world, stream);
  if (receives) ncclRecv(NULL, kCount, kFloat32, (rank + 3) % kMaxRanks, world, stream);
  Settle(world, ncclGroupEnd());
}

static void Exchange(int receives) {
  Swap(receives);
  Synchronize();
}

static Comm Halve(void) {
  Comm half = NULL;
  Settle(world, ncclCommSplit(world, rank % 2, rank, &half, NULL));
  if (!blocks) Settle(world, kInProgress);
  return half;
}

static void Sleep(void* microseconds) { usleep(*(int*)microseconds); }

// Work that clwatch does not see.
static void Occupy(int microseconds) {
  gpu->launch(stream, Sleep, &microseconds, sizeof microseconds);
}

static void Healthy(void) {
  if (rank == kCulprit) {
    const int refused = ncclAllReduce(NULL, NULL, kCount, -1, kSum, world, stream);
    Check(refused == kInvalidArgument, "the result of a refused call changed");
  }
  // The halves differ from each other, which is no mismatch.
  const Comm half = Halve();
  Enqueue(half, kCount << (rank % 2), kInt32);
  Exchange(1);
  Settle(world, ncclAllGather(NULL, NULL, kCount, kFloat32, world, stream));
  ncclCommDestroy(half);
}

// All ranks have long work ahead of the collective, and none waits for another.
static void LongKernel(void) {
  Occupy(2500 * kMillisecond);
  Step(world);
}

// The observer has work to ask about throughout the capture.
static void Captures(void) {
  Occupy(300 * kMillisecond);
  Enqueue(world, kCount, kFloat32);
  gpu->begin_capture(stream);
  Enqueue(world, kCount / 2, kFloat32);
  Swap(1);
  usleep(200 * kMillisecond);
  gpu->end_capture(stream);
}

static void Late(void) {
  if (rank == kCulprit) AwaitGo();
  Step(world);  // blame: late-collective
}

static void Dies(void) {
  if (rank == kCulprit) raise(SIGKILL);
  Step(world);
}

static void BlockStream(void* unused) {
  (void)unused;
  AwaitGo();
}

static void Behind(void) {
  if (rank == kCulprit) gpu->launch(stream, BlockStream, NULL, 0);
  Step(world);
}

// The job links to no driver, since it also runs without one.
#define CUDA(name, ...) \
  Check(((__typeof__(&name))dlsym(RTLD_DEFAULT, #name))(__VA_ARGS__) == 0, #name " failed")

static void Spin(void* on, uint64_t milliseconds) {
  static unsigned never;
  static void *module, *spin;
  void *context = NULL, *flag = &never;
  uint64_t nanoseconds = milliseconds * 1000000;
  void* arguments[] = {&flag, &nanoseconds};
  CUDA(cuDevicePrimaryCtxRetain, &context, 1);
  CUDA(cuCtxSetCurrent, context);
  if (!module) CUDA(cuModuleLoad, &module, "kernels");
  if (!spin) CUDA(cuModuleGetFunction, &spin, module, kSpinSymbol);
  CUDA(cuLaunchKernel, spin, 2, 1, 1, 64, 1, 1, 0, on, arguments, NULL);
  CUDA(cuCtxSetCurrent, NULL);
}

static void StuckKernel(void) {
  if (rank == kCulprit) Spin(stream, 90000);  // blame: rank-kernel
  Step(world);
}

// Rank 2 does not get to its call.
static void AwaitsStuckKernel(void) {
  if (rank == kCulprit) Spin(stream, 90000);
  CUDA(cuStreamSynchronize, stream);
  Step(world);
}

// Rank 0 is in a kernel that would end once rank 2 launched its own, as a custom all-reduce does.
static void OwnAllReduce(void) {
  if (rank == 0) Spin(stream, 90000);
  if (rank == kCulprit) AwaitGo();
  Step(world);
}

// The ranks that wait for rank 2 also load a module, which waits for their collective.
static void LoadsBehindLate(void) {
  if (rank == kCulprit) AwaitGo();
  Enqueue(world, kCount, kFloat32);
  Spin(gpu->new_stream(), 1);
  Synchronize();
}

static void LateToGraph(void) {
  void *graph = NULL, *executable = NULL;
  CUDA(cuStreamBeginCapture_v2, stream, 0);
  Enqueue(world, kCount, kFloat32);  // blame: captured-collective
  Enqueue(world, kCount, kInt32);
  CUDA(cuStreamEndCapture, stream, &graph);
  CUDA(cuGraphInstantiateWithFlags, &executable, graph, 0);
  for (int step = 0; step < 4; ++step) {
    if (rank == kCulprit && step == 3) AwaitGo();
    CUDA(cuGraphLaunch, executable, stream);
    CUDA(cuStreamSynchronize, stream);
  }
}

static void Crossed(void) {
  const Comm second = Join(1, 1);
  Step(rank == kCulprit ? second : world);
  Step(rank == kCulprit ? world : second);
}

// Rank 0 waits for rank 2 in their half, and the other half waits for both.
static void Chain(void) {
  const Comm half = Halve();
  if (rank == kCulprit) AwaitGo();
  Step(half);
  Step(world);
}

static void LateToHalf(void) {
  const Comm half = Halve();
  Step(half);
  if (rank == kCulprit) AwaitGo();
  Step(half);
}

static void NoReceive(void) {
  Exchange(rank != kCulprit);
  AwaitGo();
}

static void SendTo(int peer) {
  Settle(world, ncclSend(NULL, kCount, kFloat32, peer, world, stream));
  Synchronize();
}

static void AllSend(void) { SendTo((rank + 1) % kMaxRanks); }

// Rank 0 is first to wait, and for one of the ring, but is not in it.
static void ThreeSend(void) {
  if (rank != 0) usleep(100 * kMillisecond);
  SendTo(rank % 3 + 1);
}

// The stray is first to wait, and for a single rank, as the others do.
static void OneSends(void) {
  if (rank == kCulprit) SendTo(1);
  usleep(100 * kMillisecond);
}

static void GivesUp(void) {
  if (rank != kCulprit) Enqueue(world, kCount, kFloat32);
  AwaitGo();
  ncclCommAbort(world);
  exit(0);
}

static void OtherCount(void) {
  if (rank == kCulprit) Enqueue(world, kCount / 2, kFloat32);  // blame: other-count
  Step(world);
}

static void OtherType(void) { Enqueue(world, kCount, rank == kCulprit ? kInt32 : kFloat32); }

static void OtherOperation(void) {
  if (rank == kCulprit) ncclAllGather(NULL, NULL, kCount, kFloat32, world, stream);
  Step(world);
}

static void Straggles(void) {
  SetTransferTime(2 * kMillisecond);
  for (int step = 0; step < 20; ++step) {
    if (rank == kCulprit) usleep(50 * kMillisecond);
    Step(world);
  }
}

static int Setting(const char* name, int fallback) {
  return getenv(name) ? atoi(getenv(name)) : fallback;
}

// Steps of 10 ms in a kernel, until they are stopped. From step FROM on, each rank in the bit mask
// LATE spends 40 ms more in every EVERY-th step: in its kernel, or else on the host.
static void Loop(int in_kernel) {
  const int late = Setting("LATE", 1 << kCulprit) >> rank & 1;
  for (int step = 0; step < Setting("STEPS", 100000); ++step) {
    const int delayed = late && step >= Setting("FROM", 0) && step % Setting("EVERY", 1) == 0;
    if (delayed && !in_kernel) usleep(40 * kMillisecond);
    Spin(stream, delayed && in_kernel ? 50 : 10);
    Step(world);
  }
}

static void SlowHost(void) { Loop(0); }

static void SlowKernel(void) { Loop(1); }

static void RankSlows(void) {
  SetTransferTime(5 * kMillisecond);
  for (int step = 0; step < 120; ++step) {
    if (rank == kCulprit) usleep(step * kMillisecond / 2);
    Step(world);
  }
}

static void LinkSlows(void) {
  for (int step = 0; step < 120; ++step) {
    SetTransferTime(5 * kMillisecond + step * kMillisecond / 2);
    Step(world);
  }
}

// Rank 0 needs two signals from each of ranks 1 and 2.
static void Signals(int from_culprit) {
  const int given = rank == 1 ? 2 : rank == kCulprit ? from_culprit : 0;
  for (int i = 0; i < given; ++i) ncclSignal(0, 0, 0, 0, world, stream);
  SignalWait waits[] = {{2, 1, 0, 0}, {2, kCulprit, 0, 0}};
  if (rank == 0) ncclWaitSignal(2, waits, world, stream);
  Synchronize();
}

// Each of the less common calls, for which rank 2 waits if it is the one that LATE_TO names.
static void Uncommon(void) {
  const char* late = rank == kCulprit && getenv("LATE_TO") ? getenv("LATE_TO") : "";
  void* window = NULL;
  size_t sizes[kMaxRanks] = {0};
#define CALL(name, ...)                    \
  if (strcmp(late, #name) == 0) AwaitGo(); \
  Settle(world, name(__VA_ARGS__));        \
  Synchronize()
  CALL(ncclCommWindowRegister, world, sizes, sizeof sizes, &window, 0);
  CALL(ncclCommSuspend, world, 1);
  CALL(ncclCommResume, world);
  CALL(ncclDevCommCreate, world, sizes, &window);
  CALL(ncclAlltoAllv, NULL, sizes, sizes, NULL, sizes, sizes, kFloat32, world, stream);
  CALL(ncclAllReduceWithBias, NULL, NULL, kCount, kFloat32, kSum, world, stream, NULL);
  Signals(3);
}

static void FewSignals(void) {
  Signals(1);
  AwaitGo();
}

static void EmptyReceive(void) {
  if (rank == 0) ncclRecv(NULL, 0, kFloat32, kCulprit, world, stream);
  Synchronize();
  AwaitGo();
}

// The library drops the collective, so the others need not make it.
static void EmptyCalls(void) {
  if (rank == 0) ncclRecv(NULL, 0, kFloat32, kCulprit, world, stream);
  if (rank != kCulprit) return;
  ncclSend(NULL, 0, kFloat32, 0, world, stream);
  Enqueue(world, 0, kFloat32);
}

static void TimesOut(void) {
  if (rank != kCulprit) return;
  int state = 0;
  SetAsyncError(world, kTimeout);
  ncclCommGetAsyncError(world, &state);
  AwaitGo();
}

static void Deadlocks(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  for (int i = 0; rank == kCulprit && i < 2; ++i) pthread_mutex_lock(&mutex);
}

static void Nothing(void) {}

static const struct {
  const char* name;
  void (*run)(void);
} kScenarios[] = {
    {"healthy", Healthy},
    {"long_kernel", LongKernel},
    {"captures", Captures},
    {"late", Late},
    {"late_nonblocking", Late},
    {"joins_late", Nothing},
    {"dies", Dies},
    {"deadlocks", Deadlocks},
    {"behind", Behind},
    {"stuck_kernel", StuckKernel},
    {"awaits_stuck_kernel", AwaitsStuckKernel},
    {"own_all_reduce", OwnAllReduce},
    {"loads_behind_late", LoadsBehindLate},
    {"late_to_graph", LateToGraph},
    {"crossed", Crossed},
    {"chain", Chain},
    {"half_nonblocking", LateToHalf},
    {"no_receive", NoReceive},
    {"all_send", AllSend},
    {"three_send", ThreeSend},
    {"one_sends", OneSends},
    {"gives_up", GivesUp},
    {"other_count", OtherCount},
    {"other_type", OtherType},
    {"other_operation", OtherOperation},
    {"uncommon", Uncommon},
    {"few_signals", FewSignals},
    {"empty_receive", EmptyReceive},
    {"empty_calls", EmptyCalls},
    {"times_out", TimesOut},
    {"straggles", Straggles},
    {"slow_host", SlowHost},
    {"slow_kernel", SlowKernel},
    {"rank_slows", RankSlows},
    {"link_slows", LinkSlows},
};

int RunRank(const char* scenario, int own_rank, void* shared) {
  size_t found = 0;
  while (strcmp(kScenarios[found].name, scenario) != 0) {
    Check(++found < sizeof kScenarios / sizeof *kScenarios, "no such scenario");
  }
  rank = own_rank;
  rendezvous = shared;
  gpu = dlsym(RTLD_DEFAULT, "gpu_double");
  if (gpu) stream = gpu->new_stream();
  if (rank == 0) {
    ncclGetUniqueId(&rendezvous->ids[0]);
    ncclGetUniqueId(&rendezvous->ids[1]);
    rendezvous->published = 1;
  }
  while (!rendezvous->published) usleep(kMillisecond);
  if (rank == kCulprit && strcmp(scenario, "joins_late") == 0) AwaitGo();
  blocks = !strstr(scenario, "nonblocking");
  world = Join(0, blocks);

  for (int step = 0; step < 3; ++step) Step(world);
  kScenarios[found].run();
  Step(world);
  ncclCommDestroy(world);

  if (!gpu) return 0;
  Check(gpu->harm() == 0, "a capture was broken, or a device or error left behind");
  for (int tries = 0; gpu->events() != 0 && tries < 3000; ++tries) usleep(10 * kMillisecond);
  Check(gpu->events() == 0, "events outlive their communicator");
  return 0;
}
