// As much of an OpenCL library as vc4cl_client needs, working the way VC4CL does. One thread runs
// all launches, each as a QPU job; a failed job fails its event, but not clFinish; buffers are
// firmware memory. It frees no object.
//
// With DOUBLE_PATH=vchiq or registers it opens or maps the files of that path, in the folder "dev"
// of the working folder, and sends no job to the mailbox. With DOUBLE_IMPATIENT=N it takes that job
// through VCHIQ for finished at once, which VC4CL is not known to do.
#define _GNU_SOURCE
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "tests/firmware/gpu_service.h"
#include "tests/firmware/property.h"

struct _cl_kernel {
  char* name;
};
struct _cl_mem {
  uint32_t handle;
};
struct _cl_event {
  cl_kernel kernel;
  cl_int status;
  cl_ulong queued, start, end;
  cl_event next;
};

// The handles of the objects that there is one of.
static char platform, device, context, queue, program;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static cl_event first, last;
static bool through_mailbox = true;
static unsigned service;
static uintptr_t jobs_queued, jobs_done;

static cl_ulong Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static uint32_t Ask(uint32_t tag, uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  uint32_t message[] = {40, 0, tag, 16, 16, a, b, c, d, 0};
  return ioctl(STDIN_FILENO, kProperty, message) == 0 ? message[5] : UINT32_MAX;
}

static void OnJobDone(void* cookie) {
  pthread_mutex_lock(&mutex);
  jobs_done = (uintptr_t)cookie;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&mutex);
}

// It waits a second longer than the firmware should.
static bool RunThroughVchiq(uint32_t code) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const struct Job job = QpuJob(code, 1000, OnJobDone, (void*)++jobs_queued);
  if (QueueJobs(service, &job, 1) != 0) return false;
  const char* impatient = getenv("DOUBLE_IMPATIENT");
  if (impatient && jobs_queued == strtoul(impatient, NULL, 10)) return true;
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += 2;
  pthread_mutex_lock(&mutex);
  while (jobs_done != jobs_queued && pthread_cond_timedwait(&changed, &mutex, &deadline) == 0)
    continue;
  const bool done = jobs_done == jobs_queued;
  pthread_mutex_unlock(&mutex);
  return done;
}

static bool Run(cl_kernel kernel) {
  const uint32_t control = strcmp(kernel->name, "scale") == 0 ? kShortJob : kLongJob;
  if (service != 0) return RunThroughVchiq(control);
  if (!through_mailbox) {
    for (const volatile bool spins = strcmp(kernel->name, "spin") == 0; spins;) continue;
    return true;
  }
  const uint32_t code = Ask(kAllocate, 4096, 4096, 0xc, 0);
  const bool ran = Ask(kExecuteQpu, 12, control, 0, 30000) == 0;
  Ask(kRelease, code, 0, 0, 0);
  return ran;
}

static void* Work(void* unused) {
  prctl(PR_SET_NAME, "VC4CL Queue Handler");
  pthread_mutex_lock(&mutex);
  while (true) {
    while (!first) pthread_cond_wait(&changed, &mutex);
    cl_event event = first;
    event->status = CL_RUNNING;
    event->start = Now();
    pthread_mutex_unlock(&mutex);
    const bool succeeded = Run(event->kernel);
    pthread_mutex_lock(&mutex);
    event->end = Now();
    event->status = succeeded ? CL_COMPLETE : CL_OUT_OF_RESOURCES;
    first = event->next;
    pthread_cond_broadcast(&changed);
  }
  return unused;
}

// At the first need, and the mailbox before the registers.
static void OpenFiles(void) {
  static bool opened;
  if (opened) return;
  opened = true;
  const char* path = getenv("DOUBLE_PATH");
  if (!path || strcmp(path, "registers") == 0) Ask(kVcMemory, 0, 0, 0, 0);
  if (!path) return;
  through_mailbox = false;
  if (open("dev/vchiq", O_RDONLY) < 0) abort();
  if (strcmp(path, "vchiq") == 0) {
    service = OpenService(kGpuService);
    StartListening();
    return;
  }
  const int memory = open("dev/mem", O_RDONLY);
  if (mmap(NULL, 4096, PROT_READ, MAP_SHARED, memory, 0x3fc00000) == MAP_FAILED) abort();
  close(memory);
}

static cl_int Reply(const void* answer, size_t size, size_t room, void* value, size_t* size_out) {
  if (value && room < size) return CL_INVALID_VALUE;
  if (value) memcpy(value, answer, size);
  if (size_out) *size_out = size;
  return CL_SUCCESS;
}

#define QUERY cl_uint what, size_t room, void *value, size_t *size_out
#define REPLY(type, answer) Reply(&(type){answer}, sizeof(type), room, value, size_out)
#define REPLY_TEXT(text) Reply(text, strlen(text) + 1, room, value, size_out)

static void* Made(void* object, cl_int* error) {
  if (error) *error = CL_SUCCESS;
  return object;
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  if (platforms) *platforms = (cl_platform_id)&platform;
  if (count) *count = 1;
  return CL_SUCCESS;
}

cl_int clGetPlatformInfo(cl_platform_id of, QUERY) {
  return REPLY_TEXT("OpenCL for the Raspberry Pi VideoCore IV GPU");
}

cl_int clGetDeviceIDs(cl_platform_id of, cl_device_type type, cl_uint room, cl_device_id* devices,
                      cl_uint* count) {
  if (devices) *devices = (cl_device_id)&device;
  if (count) *count = 1;
  return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id of, QUERY) {
  if (what == CL_DEVICE_NAME) return REPLY_TEXT("VideoCore IV double");
  if (what == CL_DEVICE_PLATFORM) return REPLY(void*, &platform);
  if (what == CL_DEVICE_TYPE) return REPLY(cl_device_type, CL_DEVICE_TYPE_GPU);
  if (what != CL_DEVICE_GLOBAL_MEM_SIZE) return CL_INVALID_VALUE;
  OpenFiles();
  return REPLY(cl_ulong, 76 << 20);
}

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count,
                           const cl_device_id* devices,
                           void (*notify)(const char*, const void*, size_t, void*), void* data,
                           cl_int* error) {
  pthread_t worker;
  pthread_create(&worker, NULL, Work, NULL);
  return Made(&context, error);
}

cl_int clGetContextInfo(cl_context of, QUERY) {
  return what == CL_CONTEXT_DEVICES ? REPLY(void*, &device) : CL_INVALID_VALUE;
}

cl_command_queue clCreateCommandQueue(cl_context in, cl_device_id on,
                                      cl_command_queue_properties properties, cl_int* error) {
  return Made(&queue, error);
}

cl_mem clCreateBuffer(cl_context in, cl_mem_flags flags, size_t size, void* host, cl_int* error) {
  OpenFiles();
  cl_mem buffer = calloc(1, sizeof *buffer);
  if (through_mailbox) buffer->handle = Ask(kAllocate, size, 4096, 0xc, 0);
  return Made(buffer, error);
}

cl_program clCreateProgramWithSource(cl_context in, cl_uint count, const char** texts,
                                     const size_t* lengths, cl_int* error) {
  return Made(&program, error);
}

cl_kernel clCreateKernel(cl_program of, const char* name, cl_int* error) {
  cl_kernel kernel = calloc(1, sizeof *kernel);
  kernel->name = strdup(name);
  return Made(kernel, error);
}

cl_int clGetKernelInfo(cl_kernel kernel, QUERY) {
  if (what == CL_KERNEL_FUNCTION_NAME) return REPLY_TEXT(kernel->name);
  if (what == CL_KERNEL_PROGRAM) return REPLY(void*, &program);
  return what == CL_KERNEL_NUM_ARGS ? REPLY(cl_uint, 1) : CL_INVALID_VALUE;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  return CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue on, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint wait_count, const cl_event* waits, cl_event* event_out) {
  cl_event event = calloc(1, sizeof *event);
  *event = (struct _cl_event){kernel, CL_SUBMITTED, Now()};
  if (event_out) *event_out = event;
  pthread_mutex_lock(&mutex);
  *(first ? &last->next : &first) = event;
  last = event;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&mutex);
  return CL_SUCCESS;
}

cl_int clFinish(cl_command_queue on) {
  pthread_mutex_lock(&mutex);
  while (first) pthread_cond_wait(&changed, &mutex);
  pthread_mutex_unlock(&mutex);
  return CL_SUCCESS;
}

cl_int clGetEventInfo(cl_event event, QUERY) {
  if (what == CL_EVENT_COMMAND_QUEUE) return REPLY(void*, &queue);
  if (what != CL_EVENT_COMMAND_EXECUTION_STATUS) return CL_INVALID_VALUE;
  pthread_mutex_lock(&mutex);
  const cl_int status = event->status;
  pthread_mutex_unlock(&mutex);
  return REPLY(cl_int, status);
}

cl_int clGetEventProfilingInfo(cl_event event, QUERY) {
  if (what == CL_PROFILING_COMMAND_START) return REPLY(cl_ulong, event->start);
  return REPLY(cl_ulong, what == CL_PROFILING_COMMAND_END ? event->end : event->queued);
}

cl_int clRetainEvent(cl_event event) { return CL_SUCCESS; }

cl_int clReleaseEvent(cl_event event) { return CL_SUCCESS; }
