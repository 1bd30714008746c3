// NVTX is compiled into each library that uses it. At its first use it opens the one tool that
// NVTX_INJECTION64_PATH names, and lets that fill its table of functions. `clwatch run` names us,
// and passes the tool that was named before in CLWATCH_NVTX_NEXT: that fills the table first.
#include <dlfcn.h>

#include <atomic>
#include <cstdlib>

#include "shim/labels/phases.h"
#include "shim/linking/lookup.h"
#include "shim/thread_state.h"

namespace clwatch::shim {
namespace {

using NvtxFunction = void (*)();
using GetExportTable = const void* (*)(uint32_t);

// From nvtxTypes.h and nvToolsExt.h.
constexpr uint32_t kCallbacksTable = 1;
constexpr int kCoreModule = 1, kDomainModule = 5;
constexpr int kNoTracking = -2;  // What a push or pop returns where no tool listens.
struct NvtxCallbacks {
  size_t size;
  int (*table_of)(int module, NvtxFunction*** slots, unsigned* count);
};
struct NvtxAttributes {
  uint16_t version, size;
  uint32_t category, colour_type, colour, payload_type, reserved;
  uint64_t payload;
  int32_t message_type;
  const char* message;
};
constexpr int32_t kAsciiMessage = 1;

void OnRange() { PopPhase(); }
void OnRange(const void* /*domain*/) { PopPhase(); }
void OnRange(const char* message) { PushPhase(message); }
void OnRange(const wchar_t* /*message*/) { PushPhase(nullptr); }
void OnRange(const NvtxAttributes* range) {
  const bool named = range && range->size >= sizeof *range && range->message_type == kAsciiMessage;
  PushPhase(named ? range->message : nullptr);
}
void OnRange(const void* /*domain*/, const NvtxAttributes* range) { OnRange(range); }

template <typename... Arguments>
struct NvtxHook {
  static inline constinit std::atomic<int (*)(Arguments...)> next = nullptr;
  static int Call(Arguments... arguments) {
    OnRange(arguments...);
    const auto other = next.load(std::memory_order_relaxed);
    return other ? other(arguments...) : kNoTracking;
  }
};

class NvtxSlot {
 public:
  template <typename... Arguments>
  static NvtxSlot Of(const NvtxCallbacks& callbacks, int module, unsigned index) {
    using Hook = NvtxHook<Arguments...>;
    NvtxSlot slot;
    NvtxFunction** slots = nullptr;
    unsigned count = 0;
    if (callbacks.table_of(module, &slots, &count) == 0 || index >= count || !slots[index])
      return slot;
    slot.place_ = slots[index];
    slot.unfilled_ = *slot.place_;
    slot.ours_ = reinterpret_cast<NvtxFunction>(&Hook::Call);
    slot.follow_ = [](NvtxFunction other) {
      Hook::next = reinterpret_cast<int (*)(Arguments...)>(other);
    };
    return slot;
  }

  void Take() const {
    if (!place_ || *place_ == ours_) return;
    if (*place_ != unfilled_) follow_(*place_);
    *place_ = ours_;
  }

 private:
  NvtxFunction* place_ = nullptr;
  NvtxFunction unfilled_ = nullptr, ours_ = nullptr;
  void (*follow_)(NvtxFunction) = nullptr;
};

void StartOtherTool(GetExportTable get_table) {
  const QuietSearch quiet;
  const char* path = std::getenv("CLWATCH_NVTX_NEXT");
  void* tool = path && *path ? dlopen(path, RTLD_LAZY) : nullptr;
  int (*start)(GetExportTable) = nullptr;
  if (tool && Fetch(tool, "InitializeInjectionNvtx2", start)) start(get_table);
}

}  // namespace

CLWATCH_EXPORT int InitializeInjectionNvtx2(GetExportTable get_table) {
  const auto* callbacks = static_cast<const NvtxCallbacks*>(get_table(kCallbacksTable));
  if (!callbacks) return 0;
  const NvtxSlot slots[] = {
      NvtxSlot::Of<const NvtxAttributes*>(*callbacks, kCoreModule, 8),
      NvtxSlot::Of<const char*>(*callbacks, kCoreModule, 9),
      NvtxSlot::Of<const wchar_t*>(*callbacks, kCoreModule, 10),
      NvtxSlot::Of<>(*callbacks, kCoreModule, 11),
      NvtxSlot::Of<const void*, const NvtxAttributes*>(*callbacks, kDomainModule, 4),
      NvtxSlot::Of<const void*>(*callbacks, kDomainModule, 5)};
  StartOtherTool(get_table);
  for (const NvtxSlot& slot : slots) slot.Take();
  return 1;
}

}  // namespace clwatch::shim
