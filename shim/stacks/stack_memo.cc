#include "shim/stacks/stack_memo.h"

#include <algorithm>

namespace clwatch::shim {
namespace {

constexpr size_t kMaxNodes = 65536, kMaxIds = 262144;

#if defined(__x86_64__)
constexpr bool kReturnAddressesOnStack = true;
#else
constexpr bool kReturnAddressesOnStack = false;
#endif

const uintptr_t* SlotOf(const Frame& frame) {
  return reinterpret_cast<const uintptr_t*>(frame.stack_pointer) - 1;
}

// Cheaper than MixInto, since it is done for each frame of each call.
uint64_t Fold(uint64_t hash, uintptr_t address) { return (hash + address) * 0x9e3779b97f4a7c15; }

}  // namespace

StackMemo::Node* StackMemo::FindNode(const uintptr_t* slot, uintptr_t value) {
  const auto found = nodes_.find(KeyOf(slot, value));
  return found == nodes_.end() ? nullptr : &found->second;
}

// The slots belong to other functions' frames.
__attribute__((no_sanitize("address"))) StackMemo::Node* StackMemo::FindCaller(Node& node) {
  for (const uintptr_t* slot : node.next_slots) {
    if (Node* caller = slot ? FindNode(slot, *slot) : nullptr) return node.usual = caller;
  }
  return nullptr;
}

__attribute__((no_sanitize("address"))) uint64_t StackMemo::Read(uintptr_t anchor,
                                                                 size_t most_frames) {
  if (!last_root_ || last_root_->value != anchor) last_root_ = FindNode(nullptr, anchor);
  uint64_t hash = 0;
  Node* node = last_root_;
  for (size_t depth = 0; node && node->usual && depth < most_frames; ++depth) {
    node = *node->usual->slot == node->usual->value ? node->usual : FindCaller(*node);
    hash = Fold(hash, node ? node->value : 1);
  }
  return hash;
}

uint64_t StackMemo::Learn(uintptr_t anchor, std::span<const Frame> frames) {
  // A signal frame, or a switch of stacks, breaks the rule.
  constexpr uintptr_t kLargestStack = uintptr_t{1} << 28;
  const auto regular = [&](const Frame& frame) {
    return frame.stack_pointer - anchor < kLargestStack && *SlotOf(frame) == frame.address;
  };
  if (!kReturnAddressesOnStack || frames.empty() || !std::ranges::all_of(frames, regular)) return 0;
  if (nodes_.size() > kMaxNodes) *this = {};

  const auto add = [this](const uintptr_t* slot, uintptr_t value) {
    return &nodes_.try_emplace(KeyOf(slot, value), Node{slot, value}).first->second;
  };
  uint64_t hash = 0;
  Node* node = add(nullptr, anchor);
  for (const Frame& frame : frames) {
    auto& slots = node->next_slots;
    auto* const place = std::find(slots, std::end(slots) - 1, SlotOf(frame));
    std::copy_backward(slots, place, place + 1);
    slots[0] = SlotOf(frame);
    node = node->usual = add(SlotOf(frame), frame.address);
    hash = Fold(hash, frame.address);
  }
  return hash;
}

const uint32_t* StackMemo::Find(uint64_t hash) const {
  const auto found = ids_.find(hash);
  return found == ids_.end() ? nullptr : &found->second;
}

void StackMemo::Keep(uint64_t hash, uint32_t id) {
  if (ids_.size() >= kMaxIds) ids_.clear();
  if (hash != 0) ids_[hash] = id;
}

}  // namespace clwatch::shim
