// The OpenCL functions that twins need. The shim and replay each have their own way to a driver.
#pragma once

#ifndef CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#endif
#include <CL/cl.h>

// clang-format off
#define CLWATCH_TWIN_CALLS(X)                                                                    \
  X(clBuildProgram) X(clCreateBuffer) X(clCreateCommandQueue) X(clCreateProgramWithSource)       \
  X(clEnqueueMarkerWithWaitList) X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clFlush)       \
  X(clGetCommandQueueInfo) X(clGetDeviceInfo) X(clGetEventInfo) X(clGetProgramBuildInfo)         \
  X(clGetProgramInfo) X(clReleaseCommandQueue) X(clReleaseEvent) X(clReleaseMemObject)           \
  X(clReleaseProgram) X(clSetKernelArg) X(clSetMemObjectDestructorCallback)
// clang-format on

namespace clwatch::twin {

struct Calls {
#define CLWATCH_TWIN_CALL(name) decltype(&::name) name = nullptr;
  CLWATCH_TWIN_CALLS(CLWATCH_TWIN_CALL)
#undef CLWATCH_TWIN_CALL
};

}  // namespace clwatch::twin
