// Call stacks, each written once as raw addresses and referred to by id afterwards.
#pragma once

#include <set>
#include <span>
#include <string>
#include <unordered_map>

#include "shim/stacks/unwind.h"
#include "trace/schema/records.h"

namespace clwatch::shim {

// The id of the calling thread's stack. Requires this_thread.Ready().
uint32_t CaptureStack();

class StackTable {
 public:
  // Both define the stack, and the modules it needs, if it is new. The caller holds ForkMutex().
  uint32_t Intern(std::span<const Frame> frames);
  uint32_t Intern(uint32_t native, Packed<rec::ScriptFrame> script);

  // Defines the modules loaded since the last time, unless another thread is in the way.
  void PublishModulesIfFree();

 private:
  uint32_t Intern(const rec::Stack& stack);
  void PublishModules();

  std::unordered_map<std::string, uint32_t> ids_;  // By encoded stack.
  std::vector<std::string_view> by_id_;
  size_t bytes_ = 0;
  std::set<std::pair<uintptr_t, std::string>> modules_;
  uint64_t loads_seen_ = 0;
};

}  // namespace clwatch::shim
