// Stands for the firmware and its device files, when preloaded after the shim. It answers their
// requests on any descriptor; this file has the mailbox's. Jobs are counted from 1:
//
//   FIRMWARE_EARLY=N     that job returns after 548 microseconds
//   FIRMWARE_TIMEOUT=N   from that job on, every call fails with ETIMEDOUT
//   FIRMWARE_PATIENCE=N  after so many milliseconds, in place of 1000
//   FIRMWARE_FAIL=N      that job's reply is not zero; through VCHIQ, it takes all its time-out
//   FIRMWARE_REJECT=N    that job's message has a parse error
//   FIRMWARE_HANG=N      that job never returns
#define _GNU_SOURCE
#include "tests/firmware/firmware_double.h"

#include <errno.h>
#include <linux/ioctl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tests/firmware/property.h"

enum { kMaxHandles = 256, kMaxMessage = 4096 };

static pthread_mutex_t mailbox = PTHREAD_MUTEX_INITIALIZER;
static uint32_t sizes[kMaxHandles];
static uint32_t used;
static int jobs;
static bool wedged;

static int Setting(const char* name, int fallback) {
  const char* text = getenv(name);
  return text ? atoi(text) : fallback;
}

static double Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

// A sleep this short would overshoot.
static void Spin(double seconds) {
  for (const double start = Now(); Now() - start < seconds;) continue;
}

bool RunJob(bool is_short) {
  ++jobs;
  while (jobs == Setting("FIRMWARE_HANG", 0)) pause();
  wedged = jobs == Setting("FIRMWARE_TIMEOUT", 0);
  if (is_short || jobs == Setting("FIRMWARE_EARLY", 0)) {
    Spin(548e-6);
  } else if (!wedged) {
    usleep(16000);
  }
  return jobs != Setting("FIRMWARE_FAIL", 0);
}

static uint32_t Execute(uint32_t control, uint32_t* status) {
  const bool ended = RunJob(control == kShortJob || BusWord(BusWord(control + 4)) == kShortJob);
  if (jobs == Setting("FIRMWARE_REJECT", 0)) *status = kReplyBit | 1;
  return ended ? 0 : kReplyBit;
}

static uint32_t Allocate(uint32_t size) {
  for (uint32_t handle = 1; handle < kMaxHandles && size <= kMemorySize - used; ++handle) {
    if (sizes[handle] != 0) continue;
    sizes[handle] = size;
    used += size;
    return handle;
  }
  return 0;
}

static uint32_t Release(uint32_t handle) {
  if (handle >= kMaxHandles || sizes[handle] == 0) return 1;
  used -= sizes[handle];
  sizes[handle] = 0;
  return 0;
}

// Returns the length of the reply in words, or 0 for a tag that it does not know.
static uint32_t Answer(uint32_t tag, uint32_t* values, uint32_t* status) {
  switch (tag) {
    case kVcMemory:
      values[0] = 0x3b400000;
      values[1] = kMemorySize;
      return 2;
    case kClockRate:
      values[1] = 250000000;
      return 2;
    case kTemperature:
      values[1] = 48300;
      return 2;
    case kThrottled:
      values[0] = 0x40001;
      return 1;
    case kBoardRevision:
      values[0] = 0xa02082;
      return 1;
    case kAllocate:
      values[0] = Allocate(values[0]);
      return 1;
    case kLock:
      values[0] = 0xbe000000 + values[0] * 0x1000;
      return 1;
    case kRelease:
      values[0] = Release(values[0]);
      return 1;
    case kUnlock:
    case kEnableQpu:
      values[0] = 0;
      return 1;
    case kExecuteCode:
      Execute(kLongJob, status);
      values[0] = values[1] + values[2];
      return 1;
    case kExecuteQpu:
      values[0] = Execute(values[1], status);
      return 1;
    default:
      return 0;
  }
}

// Through a pipe, so that a bad address gives an error as it does in the kernel.
static bool CopyIn(void* to, const void* from, size_t size) {
  int ends[2];
  if (pipe(ends) != 0) abort();
  const bool copied = syscall(SYS_write, ends[1], from, size) == (long)size &&
                      read(ends[0], to, size) == (ssize_t)size;
  close(ends[0]);
  close(ends[1]);
  return copied;
}

// Returns an errno, or 0.
static int Serve(void* message) {
  uint32_t words[kMaxMessage / 4 + 8] = {0};
  if (!CopyIn(words, message, 4)) return EFAULT;
  const uint32_t size = words[0];
  if (size < 12 || size > kMaxMessage || size % 4 != 0) return EINVAL;
  if (!CopyIn(words, message, size)) return EFAULT;

  words[1] = kReplyBit;
  for (uint32_t at = 2; !wedged && at < size / 4 && words[at] != 0; at += 3 + words[at + 1] / 4) {
    if (words[at + 1] > size || at * 4 + 12 + words[at + 1] > size) return EINVAL;
    const uint32_t length = Answer(words[at], &words[at + 3], &words[1]);
    if (length != 0) words[at + 2] = kReplyBit | length * 4;
  }
  if (wedged) {
    usleep(Setting("FIRMWARE_PATIENCE", 1000) * 1000);
    return ETIMEDOUT;
  }
  memcpy(message, words, size);
  return 0;
}

int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  const unsigned type = _IOC_TYPE(request);
  // VCHIQ, VCSM, its CMA form, and the buffers of that, which accept every request to synchronise.
  if (type == 0xc4 || type == 'I' || type == 'J' || type == 'b') {
    const int result =
        type == 0xc4 ? ServeVchiq(request, argument) : ServeVcsm(fd, request, argument);
    if (result < 0) errno = -result;
    return result < 0 ? -1 : result;
  }
  if ((uint32_t)request != kProperty32 && (uint32_t)request != kProperty64) {
    return syscall(SYS_ioctl, fd, request, argument);
  }
  const int saved_errno = errno;
  pthread_mutex_lock(&mailbox);
  const int error = Serve(argument);
  pthread_mutex_unlock(&mailbox);
  errno = error != 0 ? error : saved_errno;
  return error != 0 ? -1 : 0;
}

int __ioctl_time64(int fd, unsigned long request, ...) __attribute__((alias("ioctl")));
