// PyTorch's caching allocator tells libc10 of every allocation, free and refusal, whether or not a
// profiler runs. The calls pass through here on their way, under the allocator's lock.
#include <atomic>
#include <cstdint>

#include "shim/call.h"
#include "shim/linking/lookup.h"
#include "shim/stacks/script_site.h"
#include "shim/stacks/stacks.h"
#include "shim/streams/stream_table.h"
#include "shim/tensors/operands.h"
#include "trace/schema/tensors.h"

#if UINTPTR_MAX == UINT64_MAX

namespace clwatch::shim {

// c10::Device
struct TorchDevice {
  int8_t type, index;
};

namespace {

// Tensors in the host's memory must not start a session.
[[gnu::always_inline]] inline bool IsRecorded(TorchDevice device) {
  constexpr int8_t kCuda = 1, kHip = 6;
  return (device.type == kCuda || device.type == kHip) &&
         current_session.load(std::memory_order_relaxed) && this_thread.Ready();
}

[[gnu::hot]] void RecordTensor(void* address, int64_t size, TorchDevice device) {
  if (!IsRecorded(device)) return;
  Call call;
  if (size < 0) {
    return call.Write(
        rec::TensorFreed{ToHandle(address), Operands::AnyCaptured() ? CaptureScriptStack() : 0});
  }
  call.Write(rec::Tensor{ToHandle(address), static_cast<uint64_t>(size), CaptureScriptStack(),
                         static_cast<uint8_t>(device.index),
                         OfSession<streams::StreamTable>().HasCaptures()});
}

void RecordRefusal(int64_t size, size_t allocated, size_t reserved, TorchDevice device) {
  if (!IsRecorded(device)) return;
  Call call;
  call.Write(rec::TensorRefused{static_cast<uint64_t>(size), allocated, reserved, CaptureStack(),
                                static_cast<uint8_t>(device.index)});
}

}  // namespace

// Defines the export `symbol`, which runs `record` and then libc10's own function.
#define CLWATCH_TORCH_HOOK(symbol, parameters, arguments, record)                              \
  CLWATCH_EXPORT void symbol parameters {                                                      \
    static constinit std::atomic<decltype(&(symbol))> known = nullptr;                         \
    record;                                                                                    \
    if (const auto real = FindOnce(known, __func__, __builtin_return_address(0), "libc10.so")) \
      real arguments;                                                                          \
  }

// The totals were signed before PyTorch 2.0, and absent before 1.10.
// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
CLWATCH_TORCH_HOOK(_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE,
                   (void* address, int64_t size, size_t allocated, size_t reserved,
                    TorchDevice device),
                   (address, size, allocated, reserved, device),
                   RecordTensor(address, size, device))
CLWATCH_TORCH_HOOK(_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE,
                   (void* address, int64_t size, int64_t allocated, int64_t reserved,
                    TorchDevice device),
                   (address, size, allocated, reserved, device),
                   RecordTensor(address, size, device))
CLWATCH_TORCH_HOOK(_ZN3c1027reportMemoryUsageToProfilerEPvlNS_6DeviceE,
                   (void* address, int64_t size, TorchDevice device), (address, size, device),
                   RecordTensor(address, size, device))
CLWATCH_TORCH_HOOK(_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE,
                   (int64_t size, size_t allocated, size_t reserved, TorchDevice device),
                   (size, allocated, reserved, device),
                   RecordRefusal(size, allocated, reserved, device))
CLWATCH_TORCH_HOOK(_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE,
                   (int64_t size, int64_t allocated, int64_t reserved, TorchDevice device),
                   (size, allocated, reserved, device),
                   RecordRefusal(size, allocated, reserved, device))
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
#undef CLWATCH_TORCH_HOOK

}  // namespace clwatch::shim

#endif
