// Recognises a stack that this thread has had before, without unwinding it.
//
// On x86-64 each return address lies just below its caller's stack pointer. So a known stack is a
// list of places and the addresses in them, which are compared in place. Elsewhere only the stacks
// of scripts are remembered.
//
// A program repeats itself, so the stack that followed the last one last time is tried first, and
// is fetched into the processor's cache ahead of need. Otherwise stacks are found by their depth
// and the hash of the script's frames, and those that share both by the frame at which they part.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <span>
#include <unordered_map>

#include "shim/stacks/unwind.h"

namespace clwatch::shim {

constexpr uint64_t MixInto(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

class StackMemo {
 public:
  // A word that can be read whenever the hash of the script's frames is the same, and its value.
  struct Check {
    uintptr_t address, value;
  };

  // How many of the innermost frames have their return address in the usual place. A signal frame,
  // or a switch of stacks, does not. `anchor` is an address in the innermost frame.
  static size_t CountComparable(uintptr_t anchor, std::span<const Frame> frames);

  // The id that was kept for the present stack, or null.
  const uint32_t* Find(uintptr_t anchor, uint64_t script_hash);
  // The frames are those of the present stack, and comparable.
  void Keep(uintptr_t anchor, uint64_t script_hash, std::span<const Frame> frames,
            std::span<const Check> checks, uint32_t id);

 private:
  // A return address: how far above the anchor it lies, and its low half.
  struct KnownFrame {
    uint32_t offset, address;
  };
  // Its checks and then its frames follow it in memory.
  struct KnownStack {
    uint64_t key;
    KnownStack* next;
    uint32_t id;
    uint16_t check_count, frame_count, next_size;

    std::span<Check> checks() { return {reinterpret_cast<Check*>(this + 1), check_count}; }
    std::span<KnownFrame> frames() {
      return {reinterpret_cast<KnownFrame*>(checks().data() + check_count), frame_count};
    }
    static size_t SizeWith(size_t checks, size_t frames) {
      return sizeof(KnownStack) + checks * sizeof(Check) + frames * sizeof(KnownFrame);
    }
    // The innermost frame that the present stack lacks, or null.
    const KnownFrame* FirstMissing(uintptr_t anchor);
    bool PassesChecks();
  };

  KnownStack* Search(uintptr_t anchor, uint64_t key);
  void Follow(KnownStack& stack);

  KnownStack* last_ = nullptr;
  std::unordered_map<uint64_t, KnownStack*> stacks_;
  std::pmr::monotonic_buffer_resource memory_;
  size_t bytes_ = 0;
};

}  // namespace clwatch::shim
