// A program that is linked to OpenCL: linked_host [HOW [NUMBER]]

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/hosts/work.h"

static void AwaitChildren(void) {
  for (int status = 0; wait(&status) > 0;) REQUIRE(status == 0);
}

static void AwaitFile(const char* name) {
  while (access(name, F_OK) != 0) usleep(10000);
}

// So many children work, and leave by _exit once all of them have.
static void Fork(int count) {
  pthread_barrier_t* all =
      mmap(NULL, sizeof *all, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_barrierattr_t shared;
  pthread_barrierattr_init(&shared);
  pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(all, &shared, count);
  for (int i = 0; i < count; ++i) {
    if (fork() != 0) continue;
    DoWork();
    pthread_barrier_wait(all);
    _exit(0);
  }
  AwaitChildren();
  DoWork();
}

// A child that only leaves, and one that becomes another program; then so does the parent.
static void Exec(int unused) {
  (void)unused;
  DoWork();
  if (fork() == 0) exit(0);
  AwaitChildren();
  if (fork() != 0) AwaitChildren();
  execl("/proc/self/exe", "linked_host", NULL);
  exit(1);
}

// Works, and then runs the command in $CHILD.
static void System(int unused) {
  (void)unused;
  DoWork();
  REQUIRE(system(getenv("CHILD")) == 0);
}

static void* FillOnce(void* bench) {
  Fill(bench, 1);
  return NULL;
}

static void Threads(int count) {
  enum { kAtOnce = 50 };
  struct Bench bench = OpenBench();
  for (int made = 0; made < count; made += kAtOnce) {
    pthread_t threads[kAtOnce];
    for (int i = 0; i < kAtOnce; ++i) REQUIRE(!pthread_create(&threads[i], NULL, FillOnce, &bench));
    for (int i = 0; i < kAtOnce; ++i) pthread_join(threads[i], NULL);
  }
  CloseBench(&bench);
}

// Makes records that compress badly.
static void Chatter(const struct Bench* bench, int count) {
  for (int i = 0; i < count; ++i) {
    size_t size = 0;
    clGetDeviceInfo(bench->device, CL_DEVICE_NAME, random(), NULL, &size);
  }
}

// Says "ready", waits for the file "go", and makes so many calls.
static void Burst(int count) {
  const struct Bench bench = OpenBench();
  puts("ready");
  fflush(stdout);
  AwaitFile("go");
  Chatter(&bench, count);
  Fill(&bench, 5);
  printf("result %d\n", ReadBack(&bench));
  CloseBench(&bench);
}

// Works at a gentle pace until the file "go" exists, and then only stays alive.
static void ThenIdle(int unused) {
  (void)unused;
  const struct Bench bench = OpenBench();
  for (; access("go", F_OK) != 0; usleep(5000)) Chatter(&bench, 100);
  puts("idle");
  fflush(stdout);
  pause();
}

// Fills for ever, and keeps the number of fills that have returned in the file "count".
static void Endless(int unused) {
  (void)unused;
  const int file = open("count", O_RDWR | O_CREAT, 0600);
  REQUIRE(ftruncate(file, sizeof(uint64_t)) == 0);
  volatile uint64_t* count = mmap(NULL, sizeof *count, PROT_WRITE, MAP_SHARED, file, 0);
  const struct Bench bench = OpenBench();
  for (;;) {
    Fill(&bench, 1);
    if (++*count % 16 == 0) ReadBack(&bench);
  }
}

// Again and again, closes every descriptor and gives the numbers to files of its own.
static void ReuseDescriptors(int rounds) {
  enum { kFirst = 3, kEnd = 12 };
  const struct Bench bench = OpenBench();
  for (int round = 0; round < rounds; ++round) {
    closefrom(kFirst);
    for (int fd = kFirst; fd < kEnd; ++fd) REQUIRE(open("own", O_RDWR | O_CREAT, 0600) == fd);
    if (round % 64 == 0) Fill(&bench, round);
    if (round % 64 == 0) ReadBack(&bench);
    struct stat own;
    for (int fd = kFirst; fd < kEnd; ++fd) REQUIRE(fstat(fd, &own) == 0 && own.st_size == 0);
  }
  CloseBench(&bench);
  puts("undisturbed");
}

// The driver stores the event inside the call.
static void CrashInEnqueue(int unused) {
  (void)unused;
  const struct Bench bench = OpenBench();
  cl_event* unwritable = mmap(NULL, 4, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const cl_int value = 1;
  clEnqueueFillBuffer(bench.queue, bench.buffer, &value, 4, 0, 4, 0, NULL, unwritable);
}

// Whoever reads its output sees the end of it while it still runs.
static void CloseOutput(int unused) {
  (void)unused;
  DoWork();
  fclose(stdout);
  AwaitFile("go");
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(int);
  } kWays[] = {{"fork", Fork},
               {"exec", Exec},
               {"system", System},
               {"threads", Threads},
               {"burst", Burst},
               {"then-idle", ThenIdle},
               {"endless", Endless},
               {"crash-in-enqueue", CrashInEnqueue},
               {"reuse-descriptors", ReuseDescriptors},
               {"close-output", CloseOutput}};
  if (argc == 1) {
    DoWork();
    return 0;
  }
  for (size_t i = 0; i < sizeof kWays / sizeof *kWays; ++i) {
    if (strcmp(argv[1], kWays[i].name) != 0) continue;
    kWays[i].run(argc > 2 ? atoi(argv[2]) : 0);
    return 0;
  }
  return 2;
}
