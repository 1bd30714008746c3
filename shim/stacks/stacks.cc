#include "shim/stacks/stacks.h"

#include <utility>

#include "shim/linking/modules.h"
#include "shim/session.h"
#include "shim/stacks/script_stack.h"
#include "shim/stacks/stack_memo.h"
#include "shim/thread_state.h"

namespace clwatch::shim {
namespace {

// Recursion can make stacks without end; past this, new ones go unrecorded.
constexpr size_t kMaxStackBytes = size_t{4} << 20;

[[gnu::noinline]] uint32_t UnwindAndRemember(uintptr_t anchor) {
  const std::lock_guard lock(ForkMutex());
  const std::vector<Frame> frames = Unwind();
  if (frames.empty()) return 0;
  const uint32_t id = this_thread.session->stacks().Intern(frames);
  if (!this_thread.memo) this_thread.memo = new StackMemo;
  if (id != 0) this_thread.memo->Remember(anchor, frames, id);
  return id;
}

[[gnu::noinline]] uint32_t AddScript(uint32_t native) {
  Packer<rec::ScriptFrame> script;
  ReadScriptStack(script);
  if (script.empty() || native == 0) return native;
  const std::lock_guard lock(ForkMutex());
  const uint32_t id = this_thread.session->stacks().Intern(native, script);
  return id != 0 ? id : native;
}

}  // namespace

[[gnu::noinline]] uint32_t CaptureStack() {
  const auto anchor = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  uint32_t id = this_thread.memo ? this_thread.memo->Find(anchor) : 0;
  if (id == 0) id = UnwindAndRemember(anchor);
  // Keeps this frame, which the anchor is in, from being given up for a tail call.
  asm volatile("" : "+r"(id));
  return HasInterpreter() ? AddScript(id) : id;
}

uint32_t StackTable::Intern(std::span<const Frame> frames) {
  Packer<uint64_t> addresses;
  for (const Frame& frame : frames) {
    if (!IsInShim(reinterpret_cast<void*>(frame.address))) addresses.Add(frame.address);
  }
  return Intern(rec::Stack{addresses});
}

uint32_t StackTable::Intern(uint32_t native, Packed<rec::ScriptFrame> script) {
  return Intern(rec::Stack{Decode<rec::Stack>(by_id_[native - 1]).frames, script});
}

uint32_t StackTable::Intern(const rec::Stack& stack) {
  std::string key = Encode(stack);
  if (const auto known = ids_.find(key); known != ids_.end()) return known->second;
  if (bytes_ > kMaxStackBytes) return 0;
  bytes_ += key.size();
  const auto id = static_cast<uint32_t>(by_id_.size() + 1);
  by_id_.push_back(ids_.emplace(std::string(key), id).first->first);
  PublishModules();
  Write(stack, id);
  return id;
}

void StackTable::PublishModulesIfFree() {
  if (!this_thread.Ready()) return;
  const std::unique_lock lock(ForkMutex(), std::try_to_lock);
  if (lock) PublishModules();
}

void StackTable::PublishModules() {
  const uint64_t loads = CountModuleLoads();
  if (std::exchange(loads_seen_, loads) == loads) return;
  std::set<std::pair<uintptr_t, std::string>> present;
  for (const LoadedModule& module : ListModules()) {
    const auto key = present.emplace(module.start, module.name).first;
    if (modules_.contains(*key)) continue;
    Write(rec::Module{module.bias, module.start, module.end, module.Path(), module.build_id});
  }
  modules_.swap(present);
}

}  // namespace clwatch::shim
