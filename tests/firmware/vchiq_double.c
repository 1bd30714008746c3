// /dev/vchiq, with the firmware's GPUS service behind it: a thread that runs one job at a time, and
// answers each that has a callback. Any other service takes its messages in silence.
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "tests/firmware/firmware_double.h"
#include "tests/firmware/property.h"
#include "tests/firmware/services.h"

enum { kRing = 256 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t moved = PTHREAD_COND_INITIALIZER;
static struct Job ring[kRing];
static unsigned queued, finished, delivered;
static unsigned last_handle = 0x1000;
static struct Service gpu_service;
static bool closing;

static void* RunService(void* unused) {
  pthread_mutex_lock(&lock);
  while (true) {
    while (finished == queued) pthread_cond_wait(&moved, &lock);
    const struct Job job = ring[finished % kRing];
    pthread_mutex_unlock(&lock);
    if (!RunJob(job.control[0][1] == kShortJob)) usleep(job.timeout_ms * 1000);
    pthread_mutex_lock(&lock);
    ++finished;
    pthread_cond_broadcast(&moved);
  }
  return unused;
}

static int Create(struct Service* service) {
  service->handle = ++last_handle;
  if (service->parameters.code != kGpuService) return 0;
  pthread_t thread;
  if (gpu_service.handle == 0) pthread_create(&thread, NULL, RunService, NULL);
  gpu_service = *service;
  return 0;
}

static int Queue(const struct Message* message) {
  if (message->handle <= 0x1000 || message->handle > last_handle) return -EINVAL;
  for (unsigned i = 0; message->handle == gpu_service.handle && i < message->count; ++i)
    ring[queued++ % kRing] = *(const struct Job*)message->pieces[i].data;
  return 0;
}

// Each message takes the last of the caller's buffers.
static int Collect(struct Await* await) {
  unsigned count = 0;
  while (count == 0 && !closing) {
    if (delivered == finished) pthread_cond_wait(&moved, &lock);
    while (delivered != finished && count < await->count && await->buffer_count > 0) {
      const struct Echo echo = ring[delivered++ % kRing].echo;
      if (!echo.callback) continue;
      struct Header* header = await->buffers[--await->buffer_count];
      *header = (struct Header){0, sizeof echo, echo};
      await->events[count++] =
          (struct Event){kMessageAvailable, header, gpu_service.parameters.user_data};
    }
  }
  return (int)count;
}

int ServeVchiq(uint32_t request, void* argument) {
  int result = 0;
  pthread_mutex_lock(&lock);
  if (request == VCHIQ_CREATE) result = Create(argument);
  if (request == VCHIQ_QUEUE) result = Queue(argument);
  if (request == VCHIQ_AWAIT) result = Collect(argument);
  if (request == VCHIQ_SHUT_DOWN) closing = true;
  if (request == VCHIQ_CONFIG) {
    const struct Config* config = argument;
    memset(config->values, 0, config->size);
    config->values->version = 8;
    config->values->least_version = 3;
  }
  pthread_cond_broadcast(&moved);
  pthread_mutex_unlock(&lock);
  return result;
}
