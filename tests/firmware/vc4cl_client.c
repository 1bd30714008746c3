// An OpenCL program for vc4cl_double: `vc4cl_client SCENARIO [COUNT]`.
//
//   steady  launches fir COUNT times, and waits for each
//   ahead   queues COUNT pairs of scale, which is short, and fir, then waits once
//   spin    launches a kernel of that name
//   own     sends a job to the mailbox by itself, from a second thread
#define _GNU_SOURCE
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "tests/firmware/property.h"

static const char* source =
    "kernel void fir(int block) {}\n"
    "kernel void scale(int block) {}\n"
    "kernel void spin(int block) {}\n";

static cl_command_queue queue;

static void Launch(cl_kernel kernel, cl_int block) {
  const size_t size = 144;
  clSetKernelArg(kernel, 0, sizeof block, &block);
  clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL);  // blame: vc4cl
}

static void* OwnJob(void* unused) {
  uint32_t message[] = {40, 0, kExecuteQpu, 16, 16, 12, kLongJob, 0, 1000, 0};
  ioctl(0, kProperty, message);  // blame: own-job
  return unused;
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const int count = argc > 2 ? atoi(argv[2]) : 1;
  cl_platform_id platform = NULL;
  cl_device_id device = NULL;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, 0, NULL);
  // More than half of the firmware's memory.
  clCreateBuffer(context, CL_MEM_READ_WRITE, 40 << 20, NULL, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  cl_kernel fir = clCreateKernel(program, "fir", NULL);
  cl_kernel scale = clCreateKernel(program, "scale", NULL);

  // The shim's dlsym is written in assembly for each processor: both of its ways out are taken.
  void* library = dlopen("libvc4cl_double.so", RTLD_NOW | RTLD_NOLOAD);
  cl_int (*finish)(cl_command_queue) = dlsym(library, "clFinish");
  if (!finish || !dlsym(RTLD_NEXT, "malloc")) return 3;

  if (strcmp(argv[1], "own") == 0) {
    pthread_t thread;
    pthread_create(&thread, NULL, OwnJob, NULL);
    pthread_join(thread, NULL);
  }
  if (strcmp(argv[1], "spin") == 0) Launch(clCreateKernel(program, "spin", NULL), 0);
  for (int block = 1; block <= count && strcmp(argv[1], "steady") == 0; ++block) {
    Launch(fir, 0);
    finish(queue);
  }
  for (int block = 1; block <= count && strcmp(argv[1], "ahead") == 0; ++block) {
    Launch(scale, block);
    Launch(fir, block);
  }
  return finish(queue);
}
