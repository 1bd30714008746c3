// Wakes a sleeping thread without a lock, so it is safe in a signal handler and across fork.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>

#include "base/nanos.h"

namespace clwatch {

inline void Ring(std::atomic<uint32_t>& bell) {
  bell.fetch_add(1);
  syscall(SYS_futex, &bell, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

// Returns at once if the bell has rung since it read `seen`.
inline void AwaitRing(std::atomic<uint32_t>& bell, uint32_t seen, Nanos timeout) {
  // The system call's own timespec: libc's may have a 64-bit time on a 32-bit machine.
  const long length[] = {static_cast<long>(timeout / kSecond),
                         static_cast<long>(timeout % kSecond)};
  syscall(SYS_futex, &bell, FUTEX_WAIT_PRIVATE, seen, length, nullptr, 0);
}

// Unlike nanosleep, it is not a cancellation point, so it is safe on the program's threads.
inline void Doze(Nanos length) {
  std::atomic<uint32_t> silent = 0;
  AwaitRing(silent, 0, length);
}

}  // namespace clwatch
