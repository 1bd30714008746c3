// A hash table with integer keys, in one array. It is for tables that every launch reads, where
// std::unordered_map costs a division and two cache misses. Adding or erasing moves the values.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace clwatch {

template <typename T>
class FlatMap {
 public:
  size_t size() const { return size_; }
  void clear() { *this = {}; }

  // Null if there is none.
  T* Find(uint64_t key) {
    if (size_ == 0) return nullptr;
    Slot& slot = slots_[IndexOf(key)];
    return slot.used ? &slot.value : nullptr;
  }

  T& operator[](uint64_t key) {
    if (2 * size_ >= slots_.size()) Grow();
    Slot& slot = slots_[IndexOf(key)];
    size_ += slot.used ? 0 : 1;
    slot.used = true;
    slot.key = key;
    return slot.value;
  }

  void Erase(uint64_t key) {
    if (size_ == 0) return;
    size_t hole = IndexOf(key);
    if (!slots_[hole].used) return;
    // Whatever was placed beyond the hole because that was taken moves back.
    for (size_t i = (hole + 1) & mask_; slots_[i].used; i = (i + 1) & mask_) {
      if (((i - HomeOf(slots_[i].key)) & mask_) < ((i - hole) & mask_)) continue;
      slots_[hole] = std::move(slots_[i]);
      hole = i;
    }
    slots_[hole] = {};
    --size_;
  }

 private:
  struct Slot {
    uint64_t key = 0;
    bool used = false;
    T value{};
  };

  size_t HomeOf(uint64_t key) const {
    return static_cast<size_t>((key * 0x9e3779b97f4a7c15) >> shift_);
  }

  // Where the key is, or would be put.
  size_t IndexOf(uint64_t key) const {
    size_t i = HomeOf(key);
    while (slots_[i].used && slots_[i].key != key) i = (i + 1) & mask_;
    return i;
  }

  [[gnu::noinline]] void Grow() {
    std::vector<Slot> old(slots_.empty() ? 8 : 2 * slots_.size());
    old.swap(slots_);
    mask_ = slots_.size() - 1;
    shift_ = std::countl_zero(uint64_t{mask_});
    for (Slot& slot : old) {
      if (slot.used) slots_[IndexOf(slot.key)] = std::move(slot);
    }
  }

  std::vector<Slot> slots_;  // At most half are used.
  size_t size_ = 0, mask_ = 0;
  int shift_ = 0;
};

}  // namespace clwatch
