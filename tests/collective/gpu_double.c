#include "tests/collective/gpu_double.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum { kCapacity = 4096, kDisableTiming = 2 };

struct Task {
  void (*run)(void*);
  void* argument;
};

struct Event {
  int timed;
  atomic_int pending;
  _Atomic double milliseconds;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_once_t started = PTHREAD_ONCE_INIT;
static struct Task tasks[kCapacity];
static size_t added, finished;
static atomic_int capturing, broken_captures, live_events;
static _Thread_local int capture_mode;
_Thread_local int gpu_place, gpu_last_error;

static void* RunTasks(void* unused) {
  pthread_mutex_lock(&mutex);
  while (1) {
    while (finished == added) pthread_cond_wait(&changed, &mutex);
    const struct Task task = tasks[finished % kCapacity];
    pthread_mutex_unlock(&mutex);
    task.run(task.argument);
    pthread_mutex_lock(&mutex);
    ++finished;
    pthread_cond_broadcast(&changed);
  }
  return unused;
}

static void Start(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, RunTasks, NULL);
  pthread_detach(thread);
}

static void Launch(void (*run)(void*), void* argument) {
  if (capturing) return;
  pthread_once(&started, Start);
  pthread_mutex_lock(&mutex);
  while (added - finished == kCapacity) pthread_cond_wait(&changed, &mutex);
  tasks[added++ % kCapacity] = (struct Task){run, argument};
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&mutex);
}

static void Synchronize(void) {
  pthread_mutex_lock(&mutex);
  while (finished != added) pthread_cond_wait(&changed, &mutex);
  pthread_mutex_unlock(&mutex);
}

static void SetCapturing(int on) { capturing = on; }
static int Harm(void) { return broken_captures + (gpu_place != 0) + (gpu_last_error != 0); }
static int Events(void) { return live_events; }

const struct Gpu gpu_double = {Launch, Synchronize, SetCapturing, Harm, Events};

static int BreakCapture(void) {
  ++broken_captures;
  return kCaptureBroken;
}

static void Reach(void* argument) {
  struct Event* event = argument;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  event->milliseconds = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
  --event->pending;
}

int GpuIsCapturing(int* status) {
  *status = capturing;
  return 0;
}

int GpuExchangeMode(int* mode) {
  const int before = capture_mode;
  capture_mode = *mode;
  *mode = before;
  return 0;
}

int GpuCreateEvent(void** event, unsigned flags) {
  struct Event* made = calloc(1, sizeof *made);
  made->timed = !(flags & kDisableTiming);
  *event = made;
  ++live_events;
  return 0;
}

int GpuRecordEvent(void* event) {
  if (capturing) return BreakCapture();
  ++((struct Event*)event)->pending;
  Launch(Reach, event);
  return 0;
}

int GpuQueryEvent(void* event) {
  if (capturing && capture_mode != kRelaxed) return BreakCapture();
  return ((struct Event*)event)->pending ? kNotReady : 0;
}

int GpuElapsed(float* milliseconds, void* first, void* second) {
  const struct Event *from = first, *to = second;
  if (!from->timed || GpuQueryEvent(first) != 0 || GpuQueryEvent(second) != 0) return kNotReady;
  *milliseconds = (float)(to->milliseconds - from->milliseconds);
  return 0;
}

// As on a real GPU, one that is still queued goes only when it is reached.
int GpuDestroyEvent(void* event) {
  if (((struct Event*)event)->pending) {
    Launch(free, event);
  } else {
    free(event);
  }
  --live_events;
  return 0;
}
