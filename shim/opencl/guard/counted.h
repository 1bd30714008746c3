// What we keep beside objects of one type, for as long as the program holds a reference to them.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace clwatch::shim::opencl {

// No T is destroyed under the lock, since that calls the driver.
template <typename T>
class Counted {
 public:
  void Add(const void* handle, std::shared_ptr<T> kept) {
    const std::lock_guard lock(mutex_);
    Entry& entry = entries_[handle];
    entry.references = 1;
    entry.kept.swap(kept);
  }

  std::shared_ptr<T> Find(const void* handle) const {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(handle);
    return found == entries_.end() ? nullptr : found->second.kept;
  }

  std::vector<std::shared_ptr<T>> All() const {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<T>> all;
    for (const auto& [handle, entry] : entries_) all.push_back(entry.kept);
    return all;
  }

  void Retain(const void* handle) {
    const std::lock_guard lock(mutex_);
    if (const auto found = entries_.find(handle); found != entries_.end()) {
      ++found->second.references;
    }
  }

  // Call it before the driver, which may give the handle to another object at once. Returns what
  // was kept, if this is the last reference.
  std::shared_ptr<T> Release(const void* handle) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(handle);
    if (found == entries_.end() || --found->second.references != 0) return nullptr;
    return std::move(entries_.extract(found).mapped().kept);
  }

 private:
  struct Entry {
    size_t references = 0;
    std::shared_ptr<T> kept;
  };

  mutable std::mutex mutex_;
  std::unordered_map<const void*, Entry> entries_;
};

}  // namespace clwatch::shim::opencl
