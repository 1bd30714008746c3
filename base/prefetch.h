// Asks for memory that is about to be written, and that another core may have read last.
#pragma once

#include <cstddef>

namespace clwatch {

inline constexpr size_t kCacheLine = 64;

inline void PrefetchForWriting(const void* start, size_t size) {
  for (size_t offset = 0; offset < size; offset += kCacheLine) {
    const char* const line = static_cast<const char*>(start) + offset;
#if defined(__x86_64__)
    // For the baseline processor the builtin fetches a line only for reading.
    asm("prefetchw (%0)" : : "r"(line));
#else
    __builtin_prefetch(line, /*rw=*/1);
#endif
  }
}

}  // namespace clwatch
