#include "tests/hosts/work.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef THROUGH_DLSYM
void* opencl_library;
#define CL(name) ((__typeof__(&(name)))dlsym(opencl_library, #name))
#else
#define CL(name) name
#endif

void Require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "failed: %s\n", what);
  exit(1);
}

struct Bench OpenBench(void) {
  struct Bench bench;
  REQUIRE(CL(clGetPlatformIDs)(1, &bench.platform, NULL) == CL_SUCCESS);
  REQUIRE(CL(clGetDeviceIDs)(bench.platform, CL_DEVICE_TYPE_ALL, 1, &bench.device, NULL) == 0);
  bench.context = CL(clCreateContext)(NULL, 1, &bench.device, NULL, NULL, NULL);
  bench.queue = CL(clCreateCommandQueue)(bench.context, bench.device, 0, NULL);
  bench.buffer = CL(clCreateBuffer)(bench.context, CL_MEM_READ_WRITE, sizeof(cl_int), NULL, NULL);
  REQUIRE(bench.context && bench.queue && bench.buffer);
  return bench;
}

void Fill(const struct Bench* bench, cl_int value) {
  REQUIRE(CL(clEnqueueFillBuffer)(bench->queue, bench->buffer, &value, sizeof value, 0,
                                  sizeof value, 0, NULL, NULL) == CL_SUCCESS);
}

cl_int ReadBack(const struct Bench* bench) {
  cl_int value = 0;
  REQUIRE(CL(clEnqueueReadBuffer)(bench->queue, bench->buffer, CL_TRUE, 0, sizeof value, &value, 0,
                                  NULL, NULL) == CL_SUCCESS);
  return value;
}

void CloseBench(const struct Bench* bench) {
  REQUIRE(CL(clFinish)(bench->queue) == CL_SUCCESS);
  REQUIRE(CL(clReleaseMemObject)(bench->buffer) == CL_SUCCESS);
  REQUIRE(CL(clReleaseCommandQueue)(bench->queue) == CL_SUCCESS);
  REQUIRE(CL(clReleaseContext)(bench->context) == CL_SUCCESS);
}

void DoWork(void) {
  const struct Bench bench = OpenBench();
  for (cl_int value = 1; value <= 5; ++value) Fill(&bench, value);
  printf("result %d\n", ReadBack(&bench));
  fflush(stdout);
  CloseBench(&bench);
}
