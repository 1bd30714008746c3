// Lawful but unusual uses of threads, fork and callbacks: corner_host HOW

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/hosts/work.h"

static struct Bench bench;

static void RunThread(void* (*body)(void*), size_t stack_size) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack_size != 0) REQUIRE(pthread_attr_setstacksize(&attributes, stack_size) == 0);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &attributes, body, NULL) == 0);
  pthread_join(thread, NULL);
  pthread_attr_destroy(&attributes);
}

static void ForkAndWait(void) {
  if (fork() == 0) _exit(0);
  int status = 1;
  REQUIRE(wait(&status) > 0 && status == 0);
}

static void FillAndFinish(void) {
  Fill(&bench, 5);
  REQUIRE(clFinish(bench.queue) == CL_SUCCESS);
}

static void ForkHandler(void) {
  pthread_atfork(FillAndFinish, NULL, NULL);
  bench = OpenBench();
  ForkAndWait();
}

static sem_t entered, may_leave;

static void CL_CALLBACK AwaitMainThread(cl_event event, cl_int status, void* unused) {
  (void)event, (void)status, (void)unused;
  sem_post(&entered);
  sem_wait(&may_leave);
}

// While a callback waits for the main thread, that goes on with other OpenCL work.
static void SlowCallback(void) {
  bench = OpenBench();
  sem_init(&entered, 0, 0);
  sem_init(&may_leave, 0, 0);
  cl_command_queue other = clCreateCommandQueue(bench.context, bench.device, 0, NULL);
  cl_event gate = clCreateUserEvent(bench.context, NULL), filled = NULL;
  const cl_int value = 5;
  REQUIRE(!clEnqueueFillBuffer(bench.queue, bench.buffer, &value, 4, 0, 4, 1, &gate, &filled));
  REQUIRE(clSetEventCallback(filled, CL_COMPLETE, AwaitMainThread, NULL) == CL_SUCCESS);
  REQUIRE(clSetUserEventStatus(gate, CL_COMPLETE) == CL_SUCCESS);
  REQUIRE(clFlush(bench.queue) == CL_SUCCESS);
  sem_wait(&entered);
  REQUIRE(clReleaseCommandQueue(other) == CL_SUCCESS);
  sem_post(&may_leave);
}

static void* FillFromDeepDown(void* unused) {
  volatile char used[6000];
  for (size_t i = 0; i < sizeof used; ++i) used[i] = 1;
  Fill(&bench, 4 + used[0]);
  return unused;
}

static void SmallStack(void) {
  bench = OpenBench();
  FillAndFinish();
  RunThread(FillFromDeepDown, (size_t)sysconf(_SC_THREAD_STACK_MIN));
}

// The request stays pending, since making a user event is no cancellation point.
static void* CallWhileCancelled(void* unused) {
  pthread_cancel(pthread_self());
  clReleaseEvent(clCreateUserEvent(bench.context, NULL));
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
  puts("survived");
  return unused;
}

static void Cancelled(void) {
  bench = OpenBench();
  RunThread(CallWhileCancelled, 0);
  ForkAndWait();
  Fill(&bench, 5);
}

// Listing platforms starts no thread in PoCL, so the process ends with the main one.
static void LastThread(void) {
  cl_uint count = 0;
  REQUIRE(clGetPlatformIDs(0, NULL, &count) == CL_SUCCESS);
  puts("leaving");
  pthread_exit(NULL);
}

static void OwnFileAsStandardError(void) {
  close(STDERR_FILENO);
  REQUIRE(open("own", O_RDWR | O_CREAT, 0600) == STDERR_FILENO);
  bench = OpenBench();
  Fill(&bench, 5);
  usleep(200000);
  struct stat own;
  REQUIRE(fstat(STDERR_FILENO, &own) == 0 && own.st_size == 0);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kCorners[] = {{"fork-handler", ForkHandler}, {"slow-callback", SlowCallback},
                  {"small-stack", SmallStack},   {"cancelled", Cancelled},
                  {"last-thread", LastThread},   {"own-standard-error", OwnFileAsStandardError}};
  for (size_t i = 0; argc == 2 && i < sizeof kCorners / sizeof *kCorners; ++i) {
    if (strcmp(argv[1], kCorners[i].name) != 0) continue;
    kCorners[i].run();
    printf("result %d\n", ReadBack(&bench));
    CloseBench(&bench);
    return 0;
  }
  return 2;
}
