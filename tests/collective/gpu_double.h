// A stand-in for a GPU with one stream: a thread that runs tasks in order. It counts what would
// harm a program on a real one.
#pragma once

enum { kNotReady = 600, kCaptureBroken = 900, kRelaxed = 2 };

// For the stand-in library and the program, which find it by dlsym as `gpu_double`.
struct Gpu {
  void (*launch)(void (*task)(void*), void* argument);  // During a capture the task is dropped.
  void (*synchronize)(void);
  void (*set_capturing)(int on);
  int (*harm)(void);  // Broken captures, and a device or error left behind on this thread.
  int (*events)(void);
};

// For cuda_double.c and hip_double.c.
extern _Thread_local int gpu_place, gpu_last_error;
int GpuIsCapturing(int* status);
int GpuExchangeMode(int* mode);
int GpuCreateEvent(void** event, unsigned flags);
int GpuRecordEvent(void* event);
int GpuQueryEvent(void* event);
int GpuElapsed(float* milliseconds, void* first, void* second);
int GpuDestroyEvent(void* event);
