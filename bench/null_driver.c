// An OpenCL library that does nothing, so that what remains is the cost of the shim. It is linked
// to call_cost, and preloaded beneath the shim to run tiny_launches for millions of launches.
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char objects[8][16];

static void* Made(int index, int* error) {
  if (error) *error = 0;
  return objects[index];
}

static int ListOne(int index, void** list, unsigned* count) {
  if (list) *list = objects[index];
  if (count) *count = 1;
  return 0;
}

// Zero is also CL_COMPLETE.
static int AnswerZero(size_t size, void* value, size_t* size_out) {
  if (value) memset(value, 0, size);
  if (size_out) *size_out = 0;
  return 0;
}

typedef uintptr_t Word;
#pragma GCC diagnostic ignored "-Wunused-parameter"

int clGetPlatformIDs(Word room, void** list, unsigned* count) { return ListOne(0, list, count); }

int clGetDeviceIDs(Word platform, uint64_t type, Word room, void** list, unsigned* count) {
  return ListOne(1, list, count);
}

void* clCreateContext(Word a, Word b, Word c, Word d, Word e, int* error) { return Made(2, error); }
void* clCreateCommandQueue(Word a, Word b, uint64_t c, int* error) { return Made(3, error); }
void* clCreateProgramWithSource(Word a, Word b, Word c, Word d, int* error) {
  return Made(4, error);
}
void* clCreateKernel(Word a, Word b, int* error) { return Made(5, error); }
void* clCreateBuffer(Word a, uint64_t b, Word c, Word d, int* error) { return Made(6, error); }

int clEnqueueNDRangeKernel(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h,
                           void** event) {
  return ListOne(7, event, NULL);
}

#define QUERY(name)                                                         \
  int name(Word object, Word what, size_t size, void* value, size_t* out) { \
    return AnswerZero(size, value, out);                                    \
  }
QUERY(clGetPlatformInfo)
QUERY(clGetDeviceInfo)
QUERY(clGetContextInfo)
QUERY(clGetKernelInfo)
QUERY(clGetEventInfo)
QUERY(clGetEventProfilingInfo)

// It can be told to hang, and then makes that file.
int clReleaseMemObject(void) {
  const char* file = getenv("NULL_DRIVER_HANGS_AT_RELEASE");
  if (file) close(creat(file, 0600));
  while (file) pause();
  return 0;
}

#define SUCCEED(name) \
  int name(void) { return 0; }
SUCCEED(clBuildProgram)
SUCCEED(clSetKernelArg)
SUCCEED(clFinish)
SUCCEED(clRetainEvent)
SUCCEED(clReleaseEvent)
SUCCEED(clReleaseKernel)
SUCCEED(clReleaseProgram)
SUCCEED(clReleaseCommandQueue)
SUCCEED(clReleaseContext)
