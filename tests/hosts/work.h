// A fixed piece of OpenCL work, whose calls the tests know by number. It compiles no kernel.
#pragma once

#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif

struct Bench {
  cl_platform_id platform;
  cl_device_id device;
  cl_context context;
  cl_command_queue queue;
  cl_mem buffer;  // Holds one cl_int.
};

// With THROUGH_DLSYM, where the functions are looked up.
extern void* opencl_library;

// Ends the program unless `holds`.
void Require(int holds, const char* what);
#define REQUIRE(condition) Require((condition) != 0, #condition)

struct Bench OpenBench(void);
void Fill(const struct Bench* bench, cl_int value);
cl_int ReadBack(const struct Bench* bench);
void CloseBench(const struct Bench* bench);

// All of the above, with five fills. Prints "result 5".
void DoWork(void);

#ifdef __cplusplus
}
#endif
