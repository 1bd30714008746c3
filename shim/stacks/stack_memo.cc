#include "shim/stacks/stack_memo.h"

#include <algorithm>

namespace clwatch::shim {
namespace {

constexpr size_t kMaxNodes = 16384;

#if defined(__x86_64__)
constexpr bool kReturnAddressesOnStack = true;
#else
constexpr bool kReturnAddressesOnStack = false;
#endif

const uintptr_t* SlotOf(const Frame& frame) {
  return reinterpret_cast<const uintptr_t*>(frame.stack_pointer) - 1;
}

}  // namespace

// The slots belong to other functions' frames.
__attribute__((no_sanitize("address"))) uint32_t StackMemo::Find(uintptr_t anchor) const {
  uint32_t at = roots_[Bucket(anchor)];
  while (at != 0 && nodes_[at].value != anchor) at = nodes_[at].sibling;
  for (at = nodes_[at].child; at != 0;) {
    const Node& node = nodes_[at];
    if (*node.slot != node.value) {
      at = node.sibling;
    } else if (node.id != 0) {
      return node.id;
    } else {
      at = node.child;
    }
  }
  return 0;
}

// Returns the match among `first` and its siblings, or a new node that goes before them.
uint32_t StackMemo::FindOrAdd(uint32_t first, const uintptr_t* slot, uintptr_t value) {
  for (uint32_t at = first; at != 0; at = nodes_[at].sibling) {
    if (nodes_[at].slot == slot && nodes_[at].value == value) return at;
  }
  nodes_.push_back({slot, value, 0, first, 0});
  return static_cast<uint32_t>(nodes_.size() - 1);
}

void StackMemo::Remember(uintptr_t anchor, std::span<const Frame> frames, uint32_t id) {
  while (!frames.empty() && frames.front().stack_pointer <= anchor) frames = frames.subspan(1);
  // A signal frame, or a switch of stacks, breaks the rule.
  constexpr uintptr_t kLargestStack = uintptr_t{1} << 28;
  const auto regular = [&](const Frame& frame) {
    return frame.stack_pointer - anchor < kLargestStack && *SlotOf(frame) == frame.address;
  };
  if (!kReturnAddressesOnStack || frames.empty() || !std::ranges::all_of(frames, regular)) return;
  if (nodes_.size() > kMaxNodes) *this = {};

  uint32_t& root = roots_[Bucket(anchor)];
  uint32_t at = FindOrAdd(root, nullptr, anchor);
  root = std::max(root, at);
  for (const Frame& frame : frames) {
    const uint32_t child = FindOrAdd(nodes_[at].child, SlotOf(frame), frame.address);
    nodes_[at].child = std::max(nodes_[at].child, child);
    at = child;
  }
  nodes_[at].id = id;
}

}  // namespace clwatch::shim
