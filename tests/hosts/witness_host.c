// Prints all that a program can observe and that a tool beneath it might change.

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/hosts/work.h"

#define SHOW(expression) printf("%s = %ld\n", #expression, (long)(expression))
// For a call that returns an object, and its code in `error`.
#define SHOW_MADE(call) (error = 1, SHOW((call) != NULL), SHOW(error))

static struct Bench b;
static cl_int error;
static const size_t kOne = 1;

static cl_kernel NewKernel(void) {
  const char* source = "__kernel void set(__global int* to, int value) { *to = value; }";
  cl_program program = clCreateProgramWithSource(b.context, 1, &source, NULL, NULL);
  SHOW(clBuildProgram(program, 0, NULL, "-DX=1", NULL, NULL));
  char options[64] = "";
  clGetProgramBuildInfo(program, b.device, CL_PROGRAM_BUILD_OPTIONS, sizeof options, options, NULL);
  puts(options);
  SHOW_MADE(clCreateKernel(program, "absent", &error));
  SHOW_MADE(clCreateKernel(program, NULL, &error));
  SHOW(clBuildProgram(program, 1, NULL, NULL, NULL, NULL));
  SHOW(clBuildProgram(program, 0, NULL, NULL, NULL, &b));
  return clCreateKernel(program, "set", NULL);
}

static void InvalidArguments(cl_kernel kernel) {
  cl_int value = 7;
  cl_event none = NULL;
  const char* no_source = NULL;
  SHOW(clGetPlatformIDs(0, NULL, NULL));
  SHOW(clFinish(NULL));
  SHOW(clReleaseEvent(NULL));
  SHOW(clReleaseCommandQueue(NULL));
  SHOW(clWaitForEvents(0, NULL));
  SHOW(clWaitForEvents(1, NULL));
  SHOW(clWaitForEvents(1, &none));
  SHOW(clGetEventProfilingInfo(NULL, CL_PROFILING_COMMAND_END, 0, NULL, NULL));
  SHOW(clSetEventCallback(NULL, CL_COMPLETE, NULL, NULL));
  SHOW(clSetMemObjectDestructorCallback(b.buffer, NULL, NULL));
  SHOW_MADE(clCreateContext(NULL, 0, NULL, NULL, NULL, &error));
  SHOW_MADE(clCreateContext(NULL, 1, &b.device, NULL, &b, &error));
  SHOW_MADE(clCreateCommandQueue(b.context, NULL, 0, &error));
  SHOW_MADE(clCreateCommandQueue(b.context, b.device, 1 << 20, &error));
  SHOW_MADE(clCreateBuffer(b.context, 0, 0, NULL, &error));
  SHOW_MADE(clCreateBuffer(b.context, CL_MEM_COPY_HOST_PTR, 4, NULL, &error));
  SHOW_MADE(clCreateSubBuffer(b.buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, NULL, &error));
  SHOW_MADE(clCreateImage(b.context, 0, NULL, NULL, NULL, &error));
  SHOW_MADE(clCreateProgramWithSource(b.context, 1, &no_source, NULL, &error));
  SHOW_MADE(clEnqueueMapBuffer(b.queue, b.buffer, 1, CL_MAP_READ, 8, 8, 0, NULL, NULL, &error));
  SHOW(clEnqueueNDRangeKernel(b.queue, kernel, 1, NULL, &kOne, NULL, 0, NULL, NULL));
  SHOW(clSetKernelArg(kernel, 9, sizeof value, &value));
  SHOW(clSetKernelArg(kernel, 1, 1 << 30, &value));
  SHOW(clSetKernelArg(kernel, 1, sizeof value, &value));
  SHOW(clSetKernelArg(kernel, 0, sizeof(cl_mem), &b.buffer));
  SHOW(clEnqueueNDRangeKernel(NULL, kernel, 1, NULL, &kOne, NULL, 0, NULL, NULL));
  SHOW(clEnqueueNDRangeKernel(b.queue, kernel, 99, NULL, &kOne, NULL, 0, NULL, NULL));
  SHOW(clEnqueueWriteBuffer(b.queue, b.buffer, CL_TRUE, 0, 4, &value, 1, NULL, &none));
  SHOW(none == NULL);
  SHOW(clEnqueueReadBuffer(b.queue, NULL, CL_TRUE, 0, 4, &value, 0, NULL, NULL));
  SHOW(clEnqueueWriteBuffer(b.queue, b.buffer, CL_TRUE, 0, 4, NULL, 0, NULL, NULL));
  SHOW(clEnqueueWriteBuffer(b.queue, b.buffer, CL_TRUE, 0, 1 << 30, &value, 0, NULL, NULL));
  SHOW(clEnqueueFillBuffer(b.queue, b.buffer, NULL, 4, 0, 4, 0, NULL, NULL));
  SHOW(clEnqueueFillBuffer(b.queue, b.buffer, &value, 1 << 30, 0, 4, 0, NULL, NULL));
  SHOW(clEnqueueCopyBufferRect(b.queue, b.buffer, b.buffer, NULL, NULL, NULL, 0, 0, 0, 0, 0, NULL,
                               NULL));
  SHOW(clEnqueueMigrateMemObjects(b.queue, 1, NULL, 0, 0, NULL, NULL));
}

static void DescribeQueue(cl_command_queue queue, cl_kernel kernel) {
  SHOW(error);
  if (!queue) return;
  cl_ulong words[8] = {0};
  size_t size = 0;
  SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof *words, words, NULL));
  SHOW(words[0]);
  SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof words, words, &size));
  for (size_t i = 0; i < size / sizeof *words; ++i) SHOW(words[i]);
  SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 1, words, NULL));

  cl_event event = NULL;
  SHOW(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &kOne, NULL, 0, NULL, &event));
  SHOW(clFinish(queue));
  SHOW(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof *words, words, NULL));
  SHOW(clGetEventProfilingInfo(event, 0, sizeof *words, words, NULL));
  SHOW(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 1, words, NULL));
  clReleaseEvent(event);
  clReleaseCommandQueue(queue);
}

static void Queues(cl_kernel kernel) {
  const cl_queue_properties lists[][5] = {
      {0},
      {CL_QUEUE_PROPERTIES, 0, 0},
      {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0},
      {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0},
      {CL_QUEUE_PROPERTIES, 0, CL_QUEUE_PROPERTIES, 0, 0},
      {0x7777, 1, 0}};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; ++i) {
    printf("property list %zu\n", i);
    DescribeQueue(clCreateCommandQueueWithProperties(b.context, b.device, lists[i], &error),
                  kernel);
  }
  DescribeQueue(clCreateCommandQueueWithProperties(b.context, b.device, NULL, &error), kernel);
  for (cl_command_queue_properties flags = 0; flags < 4; ++flags) {
    printf("flags %d\n", (int)flags);
    DescribeQueue(clCreateCommandQueue(b.context, b.device, flags, &error), kernel);
  }
}

// Counted while a user event holds the command back, since a driver lets go at its own pace.
static void ReferenceCounts(void) {
  cl_command_queue queue = clCreateCommandQueue(b.context, b.device, 0, NULL);
  cl_event gate = clCreateUserEvent(b.context, NULL);
  cl_event marker = NULL;
  cl_uint count = 0;
  clEnqueueMarkerWithWaitList(queue, 1, &gate, &marker);
  clGetEventInfo(marker, CL_EVENT_REFERENCE_COUNT, sizeof count, &count, NULL);
  printf("event references %u\n", count);
  clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof count, &count, NULL);
  printf("queue references %u\n", count);
  clGetContextInfo(b.context, CL_CONTEXT_REFERENCE_COUNT, sizeof count, &count, NULL);
  printf("context references %u\n", count);
  clSetUserEventStatus(gate, CL_COMPLETE);
  clFinish(queue);
}

static atomic_int callbacks;

static void CL_CALLBACK OnEvent(cl_event event, cl_int status, void* expected) {
  printf("event callback: %d, own event %d\n", status, event == *(cl_event*)expected);
  ++callbacks;
}

static void CL_CALLBACK OnFree(cl_mem buffer, void* text) {
  printf("destructor callback: %s %d\n", (char*)text, buffer != NULL);
  ++callbacks;
}

static void Callbacks(void) {
  cl_mem buffer = clCreateBuffer(b.context, 0, 4, NULL, NULL);
  clSetMemObjectDestructorCallback(buffer, OnFree, "first");
  clSetMemObjectDestructorCallback(buffer, OnFree, "second");
  cl_event event = NULL;
  const cl_int value = 1;
  clEnqueueWriteBuffer(b.queue, buffer, CL_FALSE, 0, 4, &value, 0, NULL, &event);
  clSetEventCallback(event, CL_COMPLETE, OnEvent, &event);
  clFinish(b.queue);
  while (callbacks < 1) usleep(1000);
  clReleaseEvent(event);
  clReleaseMemObject(buffer);
  while (callbacks < 3) usleep(1000);
}

static void Surroundings(void) {
  cl_uint count = 0;
  errno = EDOM;
  clGetPlatformIDs(0, NULL, &count);
  clRetainContext(b.context);
  clFinish(NULL);
  SHOW(errno);

  sigset_t mask;
  sigprocmask(SIG_SETMASK, NULL, &mask);
  for (int number = 1; number < SIGSYS; ++number) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    printf("signal %d: default %d, ignored %d, blocked %d\n", number, action.sa_handler == SIG_DFL,
           action.sa_handler == SIG_IGN, sigismember(&mask, number));
  }
  SHOW(wait(NULL) == -1 && errno == ECHILD);
  SHOW(dlsym(RTLD_DEFAULT, "_ULx86_64_step") != NULL);
  SHOW(dlsym(RTLD_DEFAULT, "ZSTD_compress") != NULL);
}

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  // Blocked before the driver has threads, so that only one of ours could take it.
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGWINCH);
  sigprocmask(SIG_BLOCK, &awaited, NULL);

  b = OpenBench();
  ReferenceCounts();
  cl_kernel kernel = NewKernel();
  InvalidArguments(kernel);
  Queues(kernel);
  SHOW(ReadBack(&b));
  Callbacks();
  Surroundings();
  kill(getpid(), SIGWINCH);
  SHOW(sigwaitinfo(&awaited, NULL));
  return 42;
}
