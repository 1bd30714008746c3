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
// With `brief`, a process that runs a script keeps only enough native frames to reach a framework's
// operator.
uint32_t CaptureStack(bool brief = false);

class StackTable {
 public:
  // Defines the stack, and the modules it needs, if it is new. The caller holds ForkMutex().
  uint32_t Intern(std::span<const Frame> frames, Packed<rec::ScriptFrame> script);

  // Defines the modules loaded since the last time, unless another thread is in the way.
  void PublishModulesIfFree();

 private:
  void TellOfLimit(int limit, const std::string& kept);
  void PublishModules();

  std::unordered_map<uint64_t, uint32_t> ids_;  // By the hash of the encoded stack.
  int limits_told_ = 0;
  size_t bytes_ = 0;
  std::set<std::pair<uintptr_t, std::string>> modules_;
  uint64_t loads_seen_ = 0;
};

}  // namespace clwatch::shim
