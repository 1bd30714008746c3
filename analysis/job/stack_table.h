// The stacks of a record that leaves its host. Addresses mean nothing there, so they go by name.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "analysis/model/stack.h"
#include "trace/schema/announcement.h"

namespace clwatch::job {

// The frames that are worth showing, innermost first.
using NameFrames = std::function<std::vector<NamedLine>(const StackRef&)>;

class StackTable {
 public:
  static constexpr size_t kMaxStacks = 64;

  // With no `name`, all stacks are left out.
  explicit StackTable(NameFrames name) : name_(std::move(name)) {}

  // Its place in the table, from 1; or 0 if it is null or left out.
  uint32_t Add(const StackRef& stack);

  Packed<rec::NamedStack> packed() const { return stacks_; }

 private:
  NameFrames name_;
  std::map<StackRef, uint32_t> places_;
  Packer<rec::NamedStack> stacks_;
};

}  // namespace clwatch::job
