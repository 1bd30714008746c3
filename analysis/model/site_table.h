// A rule's state for each call site of a process.
#pragma once

#include <map>

#include "analysis/model/stack.h"

namespace clwatch {

// Sites past the bound share the entry of site 0, which stands for "no stack".
template <typename T>
class SiteTable {
 public:
  static constexpr size_t kMaxSites = 8192;

  T& operator[](StackId site) {
    if (last_ && site == last_site_) return *last_;
    const bool full = sites_.size() >= kMaxSites && !sites_.contains(site);
    last_site_ = site;
    last_ = &sites_[full ? 0 : site];
    return *last_;
  }

  // In order of site, so that findings come in the same order everywhere.
  auto begin() { return sites_.begin(); }
  auto end() { return sites_.end(); }

 private:
  std::map<StackId, T> sites_;
  StackId last_site_ = 0;
  T* last_ = nullptr;
};

}  // namespace clwatch
