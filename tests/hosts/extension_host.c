// Works through extension function pointers: extension_host command-buffer|usm

#include <CL/cl_ext.h>
#include <stdio.h>
#include <string.h>

#include "tests/hosts/work.h"

static struct Bench bench;

static void* Find(const char* name) {
  void* function = clGetExtensionFunctionAddressForPlatform(bench.platform, name);
  Require(function != NULL, name);
  return function;
}

#define EXTENSION(name) ((__typeof__(&(name)))Find(#name))

static void CommandBuffer(void) {
  cl_command_buffer_khr commands = EXTENSION(clCreateCommandBufferKHR)(1, &bench.queue, NULL, NULL);
  REQUIRE(commands);
  // Spelled out, because later headers give it one more parameter than PoCL takes.
  cl_int (*record_fill)(cl_command_buffer_khr, cl_command_queue, cl_mem, const void*, size_t,
                        size_t, size_t, cl_uint, const void*, void*, void*) =
      Find("clCommandFillBufferKHR");
  const cl_int value = 5;
  REQUIRE(record_fill(commands, NULL, bench.buffer, &value, 4, 0, 4, 0, NULL, NULL, NULL) == 0);
  REQUIRE(EXTENSION(clFinalizeCommandBufferKHR)(commands) == CL_SUCCESS);
  REQUIRE(EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, commands, 0, NULL, NULL) == CL_SUCCESS);
  printf("result %d\n", ReadBack(&bench));
  REQUIRE(EXTENSION(clReleaseCommandBufferKHR)(commands) == CL_SUCCESS);
}

static void UnifiedMemory(void) {
  void* memory = EXTENSION(clSharedMemAllocINTEL)(bench.context, bench.device, NULL, 4096, 0, NULL);
  REQUIRE(memory);
  const cl_int value = 5;
  cl_int result = 0;
  REQUIRE(!EXTENSION(clEnqueueMemFillINTEL)(bench.queue, memory, &value, 4, 4096, 0, NULL, NULL));
  REQUIRE(!EXTENSION(clEnqueueMemcpyINTEL)(bench.queue, 1, &result, memory, 4, 0, NULL, NULL));
  printf("result %d\n", result);
  REQUIRE(EXTENSION(clMemBlockingFreeINTEL)(bench.context, memory) == CL_SUCCESS);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  bench = OpenBench();
  REQUIRE(!clGetExtensionFunctionAddressForPlatform(bench.platform, "clEnqueueMemAdviseINTEL"));
  if (strcmp(argv[1], "usm") == 0) {
    UnifiedMemory();
  } else {
    CommandBuffer();
  }
  CloseBench(&bench);
  return 0;
}
