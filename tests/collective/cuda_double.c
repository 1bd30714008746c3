// The part of CUDA's driver that the shim uses. The stream is in a context that is not current.
#include <stdint.h>

#include "tests/collective/gpu_double.h"

enum { kContext = 1, kInvalidContext = 201 };

int cuDriverGetVersion(int* version) {
  *version = 12080;
  return 0;
}

int cuStreamGetCtx(void* stream, uintptr_t* context) {
  *context = kContext;
  return stream ? 0 : kInvalidContext;
}

int cuCtxGetCurrent(uintptr_t* context) {
  *context = gpu_place;
  return 0;
}

int cuCtxGetDevice(int* device) {
  *device = 0;
  return gpu_place ? 0 : kInvalidContext;
}

int cuCtxPushCurrent_v2(uintptr_t context) {
  gpu_place += (int)context;
  return 0;
}

int cuCtxPopCurrent_v2(uintptr_t* context) {
  *context = gpu_place--;
  return 0;
}

int cuEventCreate(void** event, unsigned flags) {
  return gpu_place == kContext ? GpuCreateEvent(event, flags) : kInvalidContext;
}

int cuStreamIsCapturing(void* stream, int* status) { return stream ? GpuIsCapturing(status) : 1; }
int cuThreadExchangeStreamCaptureMode(int* mode) { return GpuExchangeMode(mode); }
int cuEventRecord(void* event, void* stream) { return stream ? GpuRecordEvent(event) : 1; }
int cuEventQuery(void* event) { return GpuQueryEvent(event); }
int cuEventElapsedTime(float* time, void* from, void* to) { return GpuElapsed(time, from, to); }
int cuEventDestroy_v2(void* event) { return GpuDestroyEvent(event); }
