#include "shim/tensors/operands.h"

#include <atomic>

#include "shim/session.h"
#include "shim/tensors/device_pages.h"
#include "trace/schema/tensors.h"

namespace clwatch::shim {
namespace {

// A structure with no pointer in it is kept up to this size.
constexpr size_t kMaxKeptStructure = 32;

constinit DevicePages device_pages;
constinit std::atomic<bool> any_captured = false;

}  // namespace

void NoteDeviceMemory(uint64_t address, uint64_t size) { device_pages.Add(address, size); }

[[gnu::hot]] void Operands::Add(const char* bytes, size_t size) {
  bool keep = bytes && size <= kMaxKeptStructure;
  if (bytes && size > sizeof(uint64_t)) {
    device_pages.Search(bytes, size, [&](uint32_t index, uint64_t word) {
      pointers.Add({count_, index, word});
      keep = false;
    });
  }
  arguments.Add({size, {bytes, keep ? size : 0}});
  ++count_;
}

uint64_t Operands::WriteCaptured(Handle kernel, uint32_t stack) const {
  any_captured.store(true, std::memory_order_relaxed);
  const uint64_t id = this_thread.session->NextId(RecordType::kCaptured);
  Write(rec::Captured{kernel, stack, arguments, pointers}, id);
  return id;
}

bool Operands::AnyCaptured() { return any_captured.load(std::memory_order_relaxed); }

}  // namespace clwatch::shim
