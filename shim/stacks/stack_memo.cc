#include "shim/stacks/stack_memo.h"

#include <algorithm>

#include "base/prefetch.h"

namespace clwatch::shim {
namespace {

constexpr size_t kMaxMemoBytes = size_t{24} << 20;

#if defined(__x86_64__)
constexpr bool kReturnAddressesOnStack = true;
#else
constexpr bool kReturnAddressesOnStack = false;
#endif

// It belongs to another function's frame.
__attribute__((no_sanitize("address"))) uintptr_t WordAt(uintptr_t address) {
  return *reinterpret_cast<const uintptr_t*>(address);  // NOLINT(performance-no-int-to-ptr)
}

uint32_t OffsetOf(const Frame& frame, uintptr_t anchor) {
  return static_cast<uint32_t>(frame.stack_pointer - sizeof(uintptr_t) - anchor);
}

// Where to look next, if the stack under `key` has another word at this offset. `address` is the
// return address there, or 0 if the frames differ in size, so that the word could be anything.
uint64_t BranchOf(uint64_t key, uint32_t offset, uintptr_t address) {
  return MixInto(MixInto(key, offset), address);
}

}  // namespace

size_t StackMemo::CountComparable(uintptr_t anchor, std::span<const Frame> frames) {
  constexpr uintptr_t kLargestStack = uintptr_t{1} << 28;
  const auto is_comparable = [anchor](const Frame& frame) {
    return kReturnAddressesOnStack && frame.stack_pointer - anchor < kLargestStack &&
           WordAt(frame.stack_pointer - sizeof(uintptr_t)) == frame.address;
  };
  return std::ranges::find_if_not(frames, is_comparable) - frames.begin();
}

// A place is read only if all frames inside it are the same, so it is on the present stack.
const StackMemo::KnownFrame* StackMemo::KnownStack::FirstMissing(uintptr_t anchor) {
  for (const KnownFrame& frame : frames()) {
    if (static_cast<uint32_t>(WordAt(anchor + frame.offset)) != frame.address) return &frame;
  }
  return nullptr;
}

bool StackMemo::KnownStack::PassesChecks() {
  return std::ranges::all_of(checks(),
                             [](const Check& each) { return WordAt(each.address) == each.value; });
}

StackMemo::KnownStack* StackMemo::Search(uintptr_t anchor, uint64_t key) {
  for (auto found = stacks_.find(key); found != stacks_.end();) {
    const KnownFrame* missing = found->second->FirstMissing(anchor);
    if (!missing) return found->second;
    key = found->first;
    found = stacks_.find(BranchOf(key, missing->offset, WordAt(anchor + missing->offset)));
    if (found == stacks_.end()) found = stacks_.find(BranchOf(key, missing->offset, 0));
  }
  return nullptr;
}

void StackMemo::Follow(KnownStack& stack) {
  if (last_ && last_->next != &stack) {
    last_->next = &stack;
    last_->next_size =
        static_cast<uint16_t>(KnownStack::SizeWith(stack.check_count, stack.frame_count));
  }
  last_ = &stack;
  for (size_t offset = 0; offset < stack.next_size; offset += kCacheLine)
    __builtin_prefetch(reinterpret_cast<const char*>(stack.next) + offset);
}

[[gnu::hot]] const uint32_t* StackMemo::Find(uintptr_t anchor, uint64_t script_hash) {
  const uint64_t key = MixInto(script_hash, anchor);
  KnownStack* known = last_ ? last_->next : nullptr;
  const bool as_last_time =
      known && known->key == key && !known->FirstMissing(anchor) && known->PassesChecks();
  if (!as_last_time) {
    known = Search(anchor, key);
    if (!known || !known->PassesChecks()) return nullptr;
  }
  Follow(*known);
  return &known->id;
}

void StackMemo::Keep(uintptr_t anchor, uint64_t script_hash, std::span<const Frame> frames,
                     std::span<const Check> checks, uint32_t id) {
  if (bytes_ > kMaxMemoBytes) {
    stacks_.clear();
    memory_.release();
    last_ = nullptr;
    bytes_ = 0;
  }
  const size_t size = KnownStack::SizeWith(checks.size(), frames.size());
  bytes_ += size + kCacheLine;
  auto* const stack = new (memory_.allocate(size, kCacheLine))
      KnownStack{.key = MixInto(script_hash, anchor),
                 .id = id,
                 .check_count = static_cast<uint16_t>(checks.size()),
                 .frame_count = static_cast<uint16_t>(frames.size())};
  std::ranges::copy(checks, stack->checks().begin());
  std::ranges::transform(frames, stack->frames().begin(), [anchor](const Frame& frame) {
    return KnownFrame{OffsetOf(frame, anchor), static_cast<uint32_t>(frame.address)};
  });

  // It goes where Search will look, in the place of one that has failed its checks.
  uint64_t key = stack->key;
  for (auto found = stacks_.find(key); found != stacks_.end(); found = stacks_.find(key)) {
    const KnownFrame* missing = found->second->FirstMissing(anchor);
    if (!missing) break;
    const size_t depth = missing - found->second->frames().data();
    const bool same_place =
        depth < frames.size() && OffsetOf(frames[depth], anchor) == missing->offset;
    key = BranchOf(key, missing->offset, same_place ? frames[depth].address : 0);
  }
  stacks_[key] = stack;
  Follow(*stack);
}

}  // namespace clwatch::shim
