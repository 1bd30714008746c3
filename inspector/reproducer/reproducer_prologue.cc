#include "inspector/reproducer/reproducer.h"

namespace clwatch::replay {

const char* const kReproducerPrologue =
    R"c(/* Build it with `cc repro.c -lOpenCL` and run it in this folder; README.txt says what happens.
 * `./a.out P:D` takes device D of platform P. The default is the device on which this was checked;
 * without that, a CPU device if there is one. */
#define CL_TARGET_OPENCL_VERSION 210
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(status) check(status, __LINE__)

cl_device_id device;
cl_context context;
cl_command_queue queue;
cl_int status;

void check(cl_int error, int line) {
  if (error == CL_SUCCESS) return;
  fprintf(stderr, "OpenCL error %d at line %d\n", error, line);
  exit(1);
}

/* The bytes of a file, which stay until the next one is loaded. */
size_t loaded_size;
const void* load(const char* path) {
  static char* bytes;
  FILE* file = fopen(path, "rb");
  if (file && fseek(file, 0, SEEK_END) == 0) {
    loaded_size = ftell(file);
    rewind(file);
    bytes = realloc(bytes, loaded_size + 1);
    if (bytes && fread(bytes, 1, loaded_size, file) == loaded_size && fclose(file) == 0) return bytes;
  }
  perror(path);
  exit(1);
}

/* Without a `choice` it goes by the checked device's names, since places differ between machines. */
void open_device(const char* choice, const char* checked_place, const char* checked_platform,
                 const char* checked_name) {
  enum { SAME_PLACE = 1, SAME_PLATFORM = 2, CPU = 4, SAME_DEVICE = 8 };
  cl_platform_id platforms[64];
  cl_uint platform_count = 0;
  char name[1024] = "", platform[1024] = "", place[32];
  int best = -1;
  CHECK(clGetPlatformIDs(64, platforms, &platform_count));
  for (cl_uint p = 0; p < platform_count && p < 64; ++p) {
    cl_device_id devices[64];
    cl_uint count = 0;
    clGetPlatformInfo(platforms[p], CL_PLATFORM_NAME, sizeof platform - 1, platform, NULL);
    clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 64, devices, &count);
    for (cl_uint d = 0; d < count && d < 64; ++d) {
      cl_device_type type = 0;
      clGetDeviceInfo(devices[d], CL_DEVICE_TYPE, sizeof type, &type, NULL);
      clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name - 1, name, NULL);
      snprintf(place, sizeof place, "%u:%u", p, d);
      if (choice && strcmp(place, choice) != 0) continue;
      int score = strcmp(platform, checked_platform) == 0 ? SAME_PLATFORM : 0;
      if (score && strcmp(name, checked_name) == 0) score += SAME_DEVICE;
      if (type & CL_DEVICE_TYPE_CPU) score += CPU;
      if (strcmp(place, checked_place) == 0) score += SAME_PLACE;
      if (score <= best) continue;
      best = score;
      device = devices[d];
    }
  }
  CHECK(device ? CL_SUCCESS : CL_DEVICE_NOT_FOUND);

  clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
  printf("device: %s\n", name);
  if (best < SAME_DEVICE) printf("this was checked on another: %s (%s)\n", checked_name, checked_platform);
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  CHECK(status);
  queue = clCreateCommandQueue(context, device, 0, &status);
  CHECK(status);
}

void check_build(cl_program program, cl_int error) {
  static char log[1 << 16];
  if (error == CL_SUCCESS) return;
  if (program) clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log - 1, log, NULL);
  fprintf(stderr, "the build failed with %d\n%s\n", error, log);
  exit(1);
}

void run(cl_kernel kernel, cl_uint dimensions, const size_t* offset, const size_t* global,
         const size_t* local) {
  puts("launching");
  fflush(stdout);
  CHECK(clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, 0, NULL, NULL));
  CHECK(clFinish(queue));
  puts("finished");
}

int main(int argc, char** argv) {
)c";

}  // namespace clwatch::replay
