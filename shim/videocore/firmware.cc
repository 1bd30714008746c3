#include "shim/videocore/firmware.h"

#include <cstring>

#include "base/file.h"

namespace clwatch::shim::videocore {
namespace {

constexpr Handle kDevice = Handle{0xfd} << 56, kCmaDevice = kDevice + 1;
constexpr uint64_t kGpu = 1 << 2;  // CL_DEVICE_TYPE_GPU

// Guarded by ForkMutex(). A forked child keeps the size, and defines the objects anew.
constinit uint32_t memory_size = 0;
constinit const Session* device_defined_in = nullptr;
constinit const Session* cma_defined_in = nullptr;
constinit std::array<const Session*, 3> queue_defined_in{};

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

Handle CmaDevice(Call& call) {
  const std::lock_guard lock(ForkMutex());
  if (std::exchange(cma_defined_in, &call.session()) == &call.session()) return kCmaDevice;
  const std::string figures = ReadSmallFile("/proc/meminfo");
  const char* const line = std::strstr(figures.c_str(), "CmaTotal:");
  call.Define(
      rec::Device{.handle = kCmaDevice,
                  .name = "VideoCore CMA",
                  .vendor = "Broadcom",
                  .driver_version = "vcsm-cma",
                  .platform = "firmware mailbox",
                  .type = kGpu,
                  .memory = line ? std::strtoull(std::strchr(line, ':') + 1, nullptr, 10) << 10 : 0,
                  .key = "VideoCore CMA"});
  return kCmaDevice;
}

Handle FirmwareQueue(Call& call, Line line) {
  FirmwareDevice(call);
  const std::lock_guard lock(ForkMutex());
  const Session*& defined_in = queue_defined_in[static_cast<size_t>(line)];
  if (std::exchange(defined_in, &call.session()) != &call.session())
    call.Define(rec::Queue{.handle = HandleOf(line), .device = kDevice});
  return HandleOf(line);
}

void LearnMemorySize(Call& call, uint32_t bytes) {
  const std::lock_guard lock(ForkMutex());
  if (bytes == memory_size) return;
  memory_size = bytes;
  if (device_defined_in != &call.session()) return;
  // A definition cannot change, but a later one with the same key is the same memory.
  DefineDevice(call);
  queue_defined_in = {};
}

}  // namespace clwatch::shim::videocore
