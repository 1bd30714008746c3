// The registers and stack of a thread at one moment.
#pragma once

#include "base/proc.h"
#include "watchdog/threads/process_image.h"

namespace clwatch {

// By their DWARF numbers.
#if defined(__x86_64__)
inline constexpr int kFramePointer = 6, kStackPointer = 7;
#elif defined(__aarch64__)
inline constexpr int kFramePointer = 29, kStackPointer = 31;
#else
inline constexpr int kFramePointer = 7, kStackPointer = 13;
#endif

struct ThreadSample {
  uint64_t pc = 0;  // 0 if nothing could be learnt.
  std::map<int, uint64_t> registers;
  std::string stack;  // From the stack pointer on.

  // False outside the part that was copied.
  bool StackWord(uint64_t address, uint64_t& word) const;
};

// A thread that waits is not touched: stopping it would make some calls fail with EINTR. Only one
// that runs is stopped for a moment, and only on x86-64, where such a failure can be undone.
ThreadSample SampleThread(const ThreadFolder& thread, const ProcessImage& image);

}  // namespace clwatch
