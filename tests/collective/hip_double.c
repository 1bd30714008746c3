// The part of HIP that the shim uses. The stream is on device 1, and device 0 is current.
#include "tests/collective/gpu_double.h"

enum { kDevice = 1, kInvalidHandle = 400 };

static int Keep(int error) {
  if (error != 0) gpu_last_error = error;
  return error;
}

int hipRuntimeGetVersion(int* version) {
  *version = 60241134;
  return 0;
}

int hipGetDevice(int* device) {
  *device = gpu_place;
  return 0;
}

int hipSetDevice(int device) {
  gpu_place = device;
  return 0;
}

int hipPeekAtLastError(void) { return gpu_last_error; }

int hipGetLastError(void) {
  const int error = gpu_last_error;
  gpu_last_error = 0;
  return error;
}

int hipEventCreateWithFlags(void** event, unsigned flags) {
  return Keep(gpu_place == kDevice ? GpuCreateEvent(event, flags) : kInvalidHandle);
}

int hipStreamIsCapturing(void* stream, int* status) {
  return Keep(stream ? GpuIsCapturing(status) : kInvalidHandle);
}

int hipEventRecord(void* event, void* stream) {
  return Keep(stream ? GpuRecordEvent(event) : kInvalidHandle);
}

int hipThreadExchangeStreamCaptureMode(int* mode) { return GpuExchangeMode(mode); }
int hipEventQuery(void* event) { return Keep(GpuQueryEvent(event)); }
int hipEventElapsedTime(float* time, void* from, void* to) {
  return Keep(GpuElapsed(time, from, to));
}
int hipEventDestroy(void* event) { return GpuDestroyEvent(event); }
