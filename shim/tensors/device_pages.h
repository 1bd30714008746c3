// A lock-free filter for words that may be addresses of device memory.
//
// It has a bit for each 2 MiB page that an allocation has ever touched. Pages 2 TiB apart share a
// bit, and no bit is cleared, so it may say yes to a word that points nowhere: the analysis, which
// knows what is allocated, drops those.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>

namespace clwatch::shim {

class DevicePages {
 public:
  void Add(uint64_t address, uint64_t size) {
    if (size == 0) return;
    const uint64_t first = address >> kPageBits;
    const uint64_t last = std::min((address + size - 1) >> kPageBits, first + kPages);
    for (uint64_t low = lowest_; first < low && !lowest_.compare_exchange_weak(low, first);) {
    }
    for (uint64_t high = highest_; last > high && !highest_.compare_exchange_weak(high, last);) {
    }
    for (uint64_t page = first; page <= last; ++page) bits_[WordOf(page)] |= BitOf(page);
  }

  // Calls `visit` with the index and value of each 8-byte word that may be such an address.
  template <typename Visit>
  void Search(const char* bytes, size_t size, Visit visit) const {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    const uint64_t lowest = lowest_.load(kRelaxed), span = highest_.load(kRelaxed) - lowest;
    for (uint32_t index = 0; index < size / sizeof(uint64_t); ++index) {
      uint64_t word = 0;
      std::memcpy(&word, bytes + index * sizeof word, sizeof word);
      const uint64_t page = word >> kPageBits;
      if (page - lowest <= span && (bits_[WordOf(page)].load(kRelaxed) & BitOf(page)) != 0)
        visit(index, word);
    }
  }

 private:
  static constexpr int kPageBits = 21;
  static constexpr uint64_t kPages = 1 << 20;

  static size_t WordOf(uint64_t page) { return page % kPages / 64; }
  static uint64_t BitOf(uint64_t page) { return uint64_t{1} << page % 64; }

  std::atomic<uint64_t> lowest_ = UINT64_MAX, highest_ = 0;
  std::array<std::atomic<uint64_t>, kPages / 64> bits_{};
};

}  // namespace clwatch::shim
