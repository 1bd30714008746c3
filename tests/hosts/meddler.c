// A preload like libfaketime: it stops the clocks, and its wrappers crash once its destructor has
// run.
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static _Atomic int torn_down;

__attribute__((destructor)) static void TearDown(void) { torn_down = 1; }

static void* Next(const char* name) {
  if (torn_down) abort();
  return dlsym(RTLD_NEXT, name);
}
#define NEXT(name) ((__typeof__(&(name)))Next(#name))

int clock_gettime(clockid_t clock, struct timespec* time) {
  const int result = NEXT(clock_gettime)(clock, time);
  if (clock == CLOCK_MONOTONIC) *time = (struct timespec){1000, 0};
  return result;
}

int fstat(int file, struct stat* status) { return NEXT(fstat)(file, status); }
int fstat64(int file, struct stat64* status) { return NEXT(fstat64)(file, status); }
int unlink(const char* path) { return NEXT(unlink)(path); }
ssize_t write(int file, const void* bytes, size_t size) { return NEXT(write)(file, bytes, size); }
