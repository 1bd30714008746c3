#include "tests/firmware/gpu_service.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { kMostAtOnce = 8 };

unsigned OpenService(int code) {
  static char services[4];
  static int opened;
  struct Service service = {{code, NULL, &services[opened++], 1, 1}, 1};
  if (ioctl(STDIN_FILENO, VCHIQ_CREATE, &service) != 0) abort();
  return service.handle;
}

void Listen(void) {
  struct Header headers[kMostAtOnce];
  void* buffers[kMostAtOnce];
  struct Event events[kMostAtOnce];
  for (int i = 0; i < kMostAtOnce; ++i) buffers[i] = &headers[i];
  struct Await await = {kMostAtOnce, events, sizeof *headers, kMostAtOnce, buffers};
  const int count = ioctl(STDIN_FILENO, VCHIQ_AWAIT, &await);
  for (int i = 0; i < count; ++i) events[i].header->echo.callback(events[i].header->echo.cookie);
}

static void* KeepListening(void* unused) {
  while (1) Listen();
  return unused;
}

void StartListening(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, KeepListening, NULL);
}

struct Job QpuJob(uint32_t code, uint32_t timeout_ms, void (*callback)(void*), void* cookie) {
  struct Job job = {kQpuCommand, 12, 0, timeout_ms, .echo = {callback, cookie}};
  for (int i = 0; i < 12; ++i) job.control[i][1] = code;
  return job;
}

int QueueJobs(unsigned service, const struct Job* jobs, unsigned count) {
  struct Piece pieces[kMostAtOnce];
  for (unsigned i = 0; i < count; ++i) pieces[i] = (struct Piece){&jobs[i], sizeof *jobs};
  struct Message message = {service, count, pieces};
  return ioctl(STDIN_FILENO, VCHIQ_QUEUE, &message);
}
