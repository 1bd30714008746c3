// Recognises a stack that this thread has had before, without unwinding it.
//
// On x86-64 each return address lies just below its caller's stack pointer. Given the innermost
// stack pointer, the return addresses read so far tell where the next one is. So known stacks form
// a tree, and a stack is identified by one comparison for each frame. Two callers of one helper
// part ways at the first address that differs. Elsewhere nothing is remembered.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "shim/stacks/unwind.h"

namespace clwatch::shim {

class StackMemo {
 public:
  // The id of the present stack, or 0. `anchor` is an address in the innermost frame.
  uint32_t Find(uintptr_t anchor) const;

  void Remember(uintptr_t anchor, std::span<const Frame> frames, uint32_t id);

 private:
  // Indices count from 1; 0 is none.
  struct Node {
    const uintptr_t* slot;  // Null in a root, whose value is the anchor.
    uintptr_t value;
    uint32_t child, sibling;
    uint32_t id;  // In the outermost frame.
  };

  static size_t Bucket(uintptr_t anchor) { return (anchor >> 4) % 61; }
  uint32_t FindOrAdd(uint32_t first, const uintptr_t* slot, uintptr_t value);

  std::array<uint32_t, 61> roots_{};
  std::vector<Node> nodes_{1};
};

}  // namespace clwatch::shim
