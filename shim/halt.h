// Once --guard stops a kernel, its results mean nothing. So from just before that, the program
// returns from no call and gets no callback, and no command is recorded as ended.
#pragma once

#include <unistd.h>

#include <atomic>

namespace clwatch::shim {

inline constinit std::atomic<bool> halted = false;

[[gnu::always_inline]] inline void StayIfHalted() {
  while (halted.load(std::memory_order_acquire)) [[unlikely]] {
      pause();
    }
}

}  // namespace clwatch::shim
