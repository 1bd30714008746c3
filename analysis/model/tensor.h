// The blocks of device memory that a program's code holds: the tensors of a framework's allocator,
// and buffers that come straight from the driver.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "analysis/model/objects.h"
#include "base/address_map.h"

namespace clwatch {

// Finds how often a loop comes back to a tensor, by Brent's method: it waits for one use to come
// again, and takes another use after twice as many misses each time.
struct Recurrence {
  uint64_t use = 0, seen_at = 0;
  uint64_t period = 0;  // In commands; 0 until a use has come again.
  uint32_t misses = 0, patience = 1;

  void Note(uint64_t key, uint64_t now) {
    if (key == use) {
      if (now != seen_at) period = now - seen_at;
    } else if (++misses < patience) {
      return;
    } else {
      patience = std::min<uint32_t>(2 * patience, 1024);
    }
    use = key;
    seen_at = now;
    misses = 0;
  }
};

struct Tensor {
  enum class Origin : uint8_t {
    kAllocator,   // See rec::Tensor.
    kStreamPool,  // The driver's pool, whose allocations and frees are ordered on streams.
    kDriver,
  };

  uint64_t id = 0;  // Counted from 1; for one that is not `of_framework`, with kBufferId set.
  Handle address = 0;
  uint64_t size = 0;
  Origin origin{};
  bool of_framework = false;   // Otherwise it is a plain buffer, or a pool that we cannot see into.
  bool in_graph_pool = false;  // Graphs share its memory on purpose, also once it is freed.
  uint64_t segment = 0;        // The id of the Memory that it begins in, or 0.
  const Device* device = nullptr;

  StackId stack = 0;
  StackId line = 0;  // One stack that stands for all those with this line of the user's code.
  Nanos made = 0;
  // By Tensors::commands. `used_at` is 0 until a command has pointed into it.
  uint64_t made_at = 0, used_at = 0;
  Recurrence recurrence;
};

// Keeps the ids of plain buffers, which are those of their Memory, apart from those of tensors.
inline constexpr uint64_t kBufferId = uint64_t{1} << 62;

struct TensorFree {
  StackId stack = 0;
  Handle queue = 0;  // For Origin::kStreamPool.
  bool seen = true;  // Otherwise we only know that its memory has another use now.
};

// See rec::TensorRefused.
struct TensorRefusal {
  uint64_t size = 0, reserved = 0;
  const Device* device = nullptr;
  StackId stack = 0;
};

// See rec::Captured.
struct CapturedNode {
  uint64_t id = 0;
  std::shared_ptr<const Variant> kernel;  // Null for a copy.
  StackId stack = 0;
  std::vector<TensorPointer> tensors;
};

class Tensors {
 public:
  AddressMap<Tensor> live;       // None overlap.
  uint64_t made = 0, bytes = 0;  // Of those of a framework: ever, and now.
  uint64_t commands = 0;         // Launches and copies so far: the clock of their uses.

  // The one that holds the address, or null.
  const Tensor* Find(Handle address) const {
    const Tensor*& hint = HintFor(address);
    if (hint != nullptr && address - hint->address < hint->size) return hint;
    const Tensor* found = Find(address, 1);
    return found != nullptr ? hint = found : nullptr;
  }

  // The first that overlaps the range, or null.
  const Tensor* Find(Handle address, uint64_t size) const {
    const auto [before, after] = live.Around(address);
    if (before.value != nullptr && address - before.address < before.value->size)
      return before.value;
    return after.value != nullptr && after.address - address < size ? after.value : nullptr;
  }

  // It overlaps none.
  const Tensor& Add(const Tensor& tensor) {
    return *(HintFor(tensor.address) = &(live[tensor.address] = tensor));
  }

 private:
  static constexpr int kHintBits = 12;

  const Tensor*& HintFor(Handle address) const {
    if (hints_.empty()) hints_.resize(1 << kHintBits);
    return hints_[static_cast<size_t>((address * 0x9e3779b97f4a7c15) >> (64 - kHintBits))];
  }

  // Where an address was last found. A tensor that has been erased since has the size 0, or is
  // another by now, so a hint that holds the address is right.
  mutable std::vector<const Tensor*> hints_;
};

}  // namespace clwatch
