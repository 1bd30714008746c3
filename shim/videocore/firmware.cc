#include "shim/videocore/firmware.h"

namespace clwatch::shim::videocore {
namespace {

constexpr Handle kDevice = Handle{0xfd} << 56, kQueue = Handle{0xfe} << 56;
constexpr uint64_t kGpu = 1 << 2;  // CL_DEVICE_TYPE_GPU

// Guarded by ForkMutex(). A forked child keeps the size, and defines the objects anew.
constinit uint32_t memory_size = 0;
constinit const Session* device_defined_in = nullptr;
constinit const Session* queue_defined_in = nullptr;

void DefineDevice(Call& call) {
  device_defined_in = &call.session();
  call.Define(rec::Device{.handle = kDevice,
                          .name = "VideoCore",
                          .vendor = "Broadcom",
                          .driver_version = "vcio",
                          .platform = "firmware mailbox",
                          .type = kGpu,
                          .memory = memory_size,
                          .key = "VideoCore"});
}

}  // namespace

Handle FirmwareDevice(Call& call) {
  const std::lock_guard lock(ForkMutex());
  if (device_defined_in != &call.session()) DefineDevice(call);
  return kDevice;
}

Handle FirmwareQueue(Call& call) {
  FirmwareDevice(call);
  const std::lock_guard lock(ForkMutex());
  if (queue_defined_in != &call.session()) {
    queue_defined_in = &call.session();
    call.Define(rec::Queue{.handle = kQueue, .device = kDevice});
  }
  return kQueue;
}

void LearnMemorySize(Call& call, uint32_t bytes) {
  const std::lock_guard lock(ForkMutex());
  if (bytes == memory_size) return;
  memory_size = bytes;
  if (device_defined_in != &call.session()) return;
  // A definition cannot change, but a later one with the same key is the same memory.
  DefineDevice(call);
  queue_defined_in = nullptr;
}

}  // namespace clwatch::shim::videocore
