#include "shim/stacks/stacks.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "shim/background.h"
#include "shim/linking/modules.h"
#include "shim/session.h"
#include "shim/stacks/script_stack.h"
#include "shim/stacks/stack_memo.h"
#include "shim/thread_state.h"

namespace clwatch::shim {
namespace {

// Recursion can make stacks without end. Past the first limit only the innermost frames of a new
// one are kept, which many share; past the second, none.
constexpr size_t kMaxWholeStacks = 30'000, kMaxWholeBytes = size_t{12} << 20;
constexpr size_t kMaxStacks = 48'000, kMaxStackBytes = size_t{16} << 20;
constexpr size_t kInnermost = 6;
// A framework's operator is some 40 frames from the launch.
constexpr size_t kBriefFrames = 56;
// A brief stack is remembered if so many of its frames can be compared, with a few of ours.
constexpr size_t kLeastCompared = 9;

// Also remembers it.
[[gnu::noinline]] uint32_t UnwindAndDefine(uintptr_t anchor, uint64_t script_hash, bool brief) {
  Packer<rec::ScriptFrame> script;
  if (script_hash != 0) ReadScriptStack(script);
  const std::lock_guard lock(ForkMutex());
  std::vector<Frame> frames = Unwind();
  const auto outside = [&](const Frame& frame) { return frame.stack_pointer > anchor; };
  frames.erase(frames.begin(), std::ranges::find_if(frames, outside));
  if (frames.empty()) return 0;
  frames.resize(std::min(frames.size(), brief ? kBriefFrames : kMaxKeptFrames));
  const uint32_t id = this_thread.session->stacks().Intern(frames, script);
  const size_t comparable = StackMemo::CountComparable(anchor, frames);
  if (comparable == frames.size() || (brief && comparable >= kLeastCompared)) {
    OfThread<StackMemo>().Keep(
        anchor, script_hash + brief, std::span(frames).first(comparable),
        script_hash != 0 ? ChecksOfScriptStack() : std::vector<StackMemo::Check>(), id);
  }
  return id;
}

}  // namespace

[[gnu::noinline, gnu::hot]] uint32_t CaptureStack(bool brief) {
  const auto anchor = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const uint64_t script_hash = HashScriptStack();
  brief = brief && HasInterpreter();
  const uint32_t* known = OfThread<StackMemo>().Find(anchor, script_hash + brief);
  uint32_t id = known ? *known : UnwindAndDefine(anchor, script_hash, brief);
  // Keeps this frame, which the anchor is in, from being given up for a tail call.
  asm volatile("" : "+r"(id));
  return id;
}

uint32_t StackTable::Intern(std::span<const Frame> frames, Packed<rec::ScriptFrame> script) {
  const auto encode = [&](size_t most, Packer<uint64_t>& addresses) {
    for (const Frame& frame : frames) {
      if (IsInShim(reinterpret_cast<void*>(frame.address))) continue;
      if (most-- == 0) break;
      addresses.Add(frame.address);
    }
    return Encode(rec::Stack{addresses, script});
  };
  Packer<uint64_t> whole, innermost;
  std::string encoded = encode(frames.size(), whole);
  if (!ids_.contains(Hash(encoded)) &&
      (ids_.size() >= kMaxWholeStacks || bytes_ > kMaxWholeBytes)) {
    TellOfLimit(1, "only their " + std::to_string(kInnermost) + " innermost frames");
    encoded = encode(kInnermost, innermost);
  }
  const uint64_t hash = Hash(encoded);
  if (const auto known = ids_.find(hash); known != ids_.end()) return known->second;
  if (ids_.size() >= kMaxStacks || bytes_ > kMaxStackBytes) {
    TellOfLimit(2, "no frames, so a finding may lack its line");
    return 0;
  }
  bytes_ += encoded.size();
  const auto id = static_cast<uint32_t>(ids_.size() + 1);
  PublishModules();
  Write(Decode<rec::Stack>(encoded), id);
  return ids_[hash] = id;
}

void StackTable::TellOfLimit(int limit, const std::string& kept) {
  if (limits_told_ >= limit) return;
  limits_told_ = limit;
  const std::string text =
      "the limit is reached at " + std::to_string(ids_.size()) + "; new ones keep " + kept;
  Write(rec::Fact{"call stacks", text});
  Warn("too many different call stacks: " + text);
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
