// Uses VCHIQ and VCSM with no OpenCL: `service_client SCENARIO COUNT [cma]`. The working folder
// gets a file that stands for /dev/vcsm.
#include <fcntl.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/firmware/gpu_service.h"
#include "tests/firmware/property.h"

static int count, device;
static bool cma;
static sem_t done;

static void Post(void* semaphore) { sem_post(semaphore); }

// The last is another program's, and rightly short.
static void Jobs(void) {
  const unsigned service = OpenService(kGpuService);
  StartListening();
  for (int i = 1; i <= count; ++i) {
    const struct Job job = QpuJob(i < count ? kLongJob : kShortJob, 600, Post, &done);
    QueueJobs(service, &job, 1);  // blame: service-job
    sem_wait(&done);
  }
}

// Only the last of each message has a callback, and none at all comes for the final one.
static void Batches(void) {
  const unsigned service = OpenService(kGpuService);
  StartListening();
  const struct Job jobs[] = {QpuJob(kLongJob, 600, NULL, NULL), QpuJob(kLongJob, 600, Post, &done)};
  for (int i = 0; i < count; ++i) {
    QueueJobs(service, jobs, 2);
    sem_wait(&done);
  }
  QueueJobs(service, jobs, 1);
  sleep(1);
}

static void AsksLate(void) {
  const unsigned service = OpenService(kGpuService);
  const struct Job job = QpuJob(kLongJob, 600, Post, &done);
  for (int i = 0; i < count; ++i) {
    QueueJobs(service, &job, 1);
    if (i == 1) sleep(1);
    Listen();
  }
}

static void Camera(void) {
  const struct Job lookalike = QpuJob(kLongJob, 600, Post, &done);
  OpenService(kGpuService);
  printf("%d\n", QueueJobs(OpenService(0x6d6d616c), &lookalike, 1));
}

struct Shared {
  uint32_t size, bus, handle;
  uint32_t* words;  // Null if there was no room.
};

static struct Shared Allocate(uint32_t size) {
  struct CmaBlock block = {size, 1};
  struct VcsmBlock old = {size, 1};
  if (ioctl(device, cma ? CMA_ALLOCATE : VCSM_ALLOCATE, cma ? (void*)&block : &old) != 0)
    return (struct Shared){};
  struct VcsmAddress address = {getpid(), old.handle, block.address};
  if (!cma) ioctl(device, VCSM_BUS_ADDRESS, &address);
  return (struct Shared){size, address.address, cma ? (uint32_t)block.descriptor : old.handle,
                         mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
                              cma ? block.descriptor : device, old.handle)};
}

static void Free(struct Shared shared) {
  munmap(shared.words, shared.size);
  if (cma) close((int)shared.handle);
  if (!cma) ioctl(device, VCSM_FREE, &shared.handle);
}

static void Hoard(void) {
  while (Allocate(10 << 20).words) continue;  // blame: shared-hoard
}

static void Recycle(void) {
  for (int i = 0; i < count; ++i) Free(Allocate(30 << 20));
}

// One control list serves all programs, and each job's uniforms lie in a new place.
static void OneList(void) {
  enum { kLongCode = 256, kShortCode = 512, kUniforms = 1024 };
  const struct Shared shared = Allocate(1 << 16);
  if (!shared.words) abort();
  shared.words[kShortCode] = kShortJob;
  for (int i = 1; i <= count; ++i) {
    shared.words[kUniforms + i] = 7;
    shared.words[0] = shared.bus + 4 * (kUniforms + i);
    shared.words[1] = shared.bus + 4 * (i < count ? kLongCode : kShortCode);
    uint32_t message[] = {40, 0, kExecuteQpu, 16, 16, 1, shared.bus, 0, 10000, 0};
    ioctl(device, kProperty, message);  // blame: one-list
  }
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kScenarios[] = {{"jobs", Jobs},       {"batches", Batches}, {"asks-late", AsksLate},
                    {"camera", Camera},   {"hoard", Hoard},     {"recycle", Recycle},
                    {"one-list", OneList}};
  if (argc < 3) return 2;
  count = atoi(argv[2]);
  cma = argc > 3 && strcmp(argv[3], "cma") == 0;
  device = open("vcsm", O_RDWR | O_CREAT | O_TRUNC, 0600);
  sem_init(&done, 0, 0);
  for (size_t i = 0; i < sizeof kScenarios / sizeof *kScenarios; ++i) {
    if (strcmp(argv[1], kScenarios[i].name) != 0) continue;
    kScenarios[i].run();
    return 0;
  }
  return 2;
}
