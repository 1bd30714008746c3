// An ordered map from addresses to values: a B-tree of two levels, searched without branches. It is
// for tables that change with every launch, where std::map spends its time on mispredicted branches
// and on allocation. A value keeps its place in memory until it is erased.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

namespace clwatch {

template <typename T>
class AddressMap {
 public:
  struct Entry {
    uint64_t address = 0;
    T* value = nullptr;  // Null if there is no such entry.
  };
  struct Neighbours {
    Entry at_or_before, after;
  };

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  void clear() { *this = {}; }

  Neighbours Around(uint64_t address) const {
    if (empty()) return {};
    const auto [index, count] = Locate(address);
    const Leaf& leaf = *leaves_[index];
    Neighbours found;
    if (count != 0) {
      found.at_or_before = leaf.entries[count - 1];
    } else if (index != 0) {
      found.at_or_before = leaves_[index - 1]->entries[leaves_[index - 1]->size - 1];
    }
    if (count != leaf.size) {
      found.after = leaf.entries[count];
    } else if (index + 1 != leaves_.size()) {
      found.after = leaves_[index + 1]->entries[0];
    }
    return found;
  }

  // Null if there is none.
  T* Find(uint64_t address) const {
    const Entry entry = Around(address).at_or_before;
    return entry.address == address ? entry.value : nullptr;
  }

  T& operator[](uint64_t address) {
    if (leaves_.empty()) AddLeaf(0, 0);
    const auto [index, count] = Locate(address);
    Leaf& leaf = *leaves_[index];
    if (count != 0 && leaf.entries[count - 1].address == address)
      return *leaf.entries[count - 1].value;
    if (spare_.empty()) spare_.push_back(storage_.emplace_back(std::make_unique<T>()).get());
    T& value = *spare_.back();
    spare_.pop_back();
    Move(leaf, count, leaf, count + 1);
    leaf.entries[count] = {address, &value};
    ++size_;
    if (leaf.size == kLeafSize) {
      Move(leaf, kLeafSize / 2, AddLeaf(index + 1, leaf.entries[kLeafSize / 2].address), 0);
    }
    return value;
  }

  // The value becomes T{}. Its memory stays readable until `clear`, and is used again.
  void Erase(uint64_t address) {
    if (empty()) return;
    const auto [index, count] = Locate(address);
    Leaf& leaf = *leaves_[index];
    if (count == 0 || leaf.entries[count - 1].address != address) return;
    *spare_.emplace_back(leaf.entries[count - 1].value) = {};
    Move(leaf, count, leaf, count - 1);
    --size_;
    if (leaf.size <= kLeafSize / 4 && leaves_.size() > 1) MergeIfSmall(std::max<size_t>(index, 1));
  }

  // In the order of their addresses.
  std::vector<const T*> Values() const {
    std::vector<const T*> values;
    values.reserve(size_);
    for (const auto& leaf : leaves_) {
      for (size_t i = 0; i < leaf->size; ++i) values.push_back(leaf->entries[i].value);
    }
    return values;
  }

 private:
  static constexpr size_t kLeafSize = 32;

  // None is full, and none is empty unless it is the only one.
  struct Leaf {
    Leaf() { entries.fill({UINT64_MAX}); }

    size_t size = 0;
    std::array<Entry, kLeafSize> entries;  // From `size` on, their address is UINT64_MAX.
  };

  // Its leaf, and how many of that leaf's entries are at or before it.
  std::pair<size_t, size_t> Locate(uint64_t address) const {
    size_t index = 0;
    for (size_t left = starts_.size(); left > 1; left -= left / 2)
      index += left / 2 & (size_t{0} - size_t{starts_[index + left / 2] <= address});
    const Leaf& leaf = *leaves_[index];
    size_t count = 0;
#pragma GCC unroll 8
    for (size_t half = kLeafSize / 2; half != 0; half /= 2)
      count += half * size_t{leaf.entries[count + half - 1].address <= address};
    return {index, std::min(count, leaf.size)};
  }

  // Makes the entries of `from` from `first` on the last ones of `to`, where they begin at `at`.
  static void Move(Leaf& from, size_t first, Leaf& to, size_t at) {
    const size_t count = from.size - first;
    std::memmove(to.entries.data() + at, from.entries.data() + first, count * sizeof(Entry));
    const size_t end = std::exchange(from.size, first);
    to.size = at + count;
    for (size_t i = from.size; i < end; ++i) from.entries[i].address = UINT64_MAX;
  }

  Leaf& AddLeaf(size_t index, uint64_t start) {
    const auto at = static_cast<ptrdiff_t>(index);
    starts_.insert(starts_.begin() + at, start);
    return **leaves_.insert(leaves_.begin() + at, std::make_unique<Leaf>());
  }

  // Into the leaf before it.
  void MergeIfSmall(size_t index) {
    Leaf &before = *leaves_[index - 1], &leaf = *leaves_[index];
    if (before.size != 0 && leaf.size != 0 && before.size + leaf.size > kLeafSize / 2) return;
    Move(leaf, 0, before, before.size);
    const auto at = static_cast<ptrdiff_t>(index);
    starts_.erase(starts_.begin() + at);
    leaves_.erase(leaves_.begin() + at);
  }

  std::vector<uint64_t> starts_;  // The lowest address that each leaf may hold; the first is 0.
  std::vector<std::unique_ptr<Leaf>> leaves_;
  std::vector<std::unique_ptr<T>> storage_;
  std::vector<T*> spare_;
  size_t size_ = 0;
};

}  // namespace clwatch
