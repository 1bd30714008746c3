// Predicts whether a stream's next launch will ask to overlap with the present one.
//
// A timed event between the two prevents the overlap, and is enqueued before the second launch is
// known. Programs repeat themselves, so this remembers the launches that such a request has
// followed.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>

#include "shim/streams/slot.h"

namespace clwatch::shim::streams {

class OverlapMemo {
 public:
  // Call it for each command of the stream, in order. True if an overlap is likely to follow it.
  bool Next(const Command& command) {
    if (command.asks_to_overlap) followed_[previous_] = any_ = true;
    previous_ = command.function ? IndexOf(command) : kNoKernel;
    return any_ && previous_ != kNoKernel && followed_[previous_];
  }

 private:
  // Launches that share an index only lose their times.
  static constexpr size_t kIndexBits = 14, kNoKernel = size_t{1} << kIndexBits;

  static size_t IndexOf(const Command& command) {
    const uint64_t key =
        reinterpret_cast<uintptr_t>(command.function) ^ (uint64_t{command.stack} << 40);
    return (key * 0x9e3779b97f4a7c15) >> (64 - kIndexBits);
  }

  bool any_ = false;
  size_t previous_ = kNoKernel;
  std::bitset<kNoKernel + 1> followed_;
};

}  // namespace clwatch::shim::streams
