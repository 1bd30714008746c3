#include "shim/videocore/bus_memory.h"

#include <map>
#include <mutex>

#include "shim/session.h"
#include "shim/videocore/mappings.h"
#include "shim/videocore/request.h"
#include "trace/schema/mailbox.h"

namespace clwatch::shim::videocore {
namespace {

// The top two bits only choose how it is cached.
constexpr uint32_t PhysicalOf(uint32_t bus) { return bus & 0x3fffffff; }

struct Bus {
  explicit Bus(Session&) {}

  std::mutex mutex;
  std::map<uint32_t, BusRange, std::greater<>> ranges;  // By physical address.
  std::optional<std::vector<SharedMapping>> mappings;   // Read again when next needed.
};

}  // namespace

void AddBusRange(const BusRange& range) {
  Bus& state = OfSession<Bus>();
  const std::lock_guard lock(state.mutex);
  state.ranges[PhysicalOf(range.bus)] = range;
  state.mappings.reset();
}

void RemoveBusRange(uint32_t bus) {
  Bus& state = OfSession<Bus>();
  const std::lock_guard lock(state.mutex);
  state.ranges.erase(PhysicalOf(bus));
}

void NoticeNewMapping() {
  Bus& state = OfSession<Bus>();
  const std::lock_guard lock(state.mutex);
  state.mappings.reset();
}

std::string ReadBus(uint32_t bus, size_t size) {
  Bus& state = OfSession<Bus>();
  const std::lock_guard lock(state.mutex);
  if (!state.mappings) state.mappings = SharedMappings();
  uint64_t position = PhysicalOf(bus);
  const auto below = state.ranges.lower_bound(position);
  const BusRange* const range =
      below != state.ranges.end() && position - below->first < below->second.size ? &below->second
                                                                                  : nullptr;
  if (range) position += range->offset - below->first;
  for (const SharedMapping& mapping : *state.mappings) {
    // In older kernels all buffers have one inode, so the size has to agree too.
    const bool holds = range ? mapping.inode == range->inode && mapping.size == range->size
                             : mapping.physical && !mapping.HoldsRegisters();
    if (!holds || !mapping.Covers(position)) continue;
    const uint64_t skipped = position - mapping.offset;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return Copy(reinterpret_cast<const void*>(static_cast<uintptr_t>(mapping.start + skipped)),
                std::min<uint64_t>(size, mapping.size - skipped));
  }
  return {};
}

// Nothing says where the code or the uniforms end. The second QPU's uniforms usually follow the
// first's; to read too far can only make equal jobs seem different.
uint64_t IdentifyWork(std::string_view control_list) {
  constexpr uint32_t kCodeBytes = 256, kMostUniformBytes = 256, kUsualUniformBytes = 32;
  const uint32_t uniforms = mailbox::WordAt(control_list, 0);
  const uint32_t code = mailbox::WordAt(control_list, 1);
  const uint32_t stride = mailbox::WordAt(control_list, 2) - uniforms;
  std::string work = ReadBus(code, kCodeBytes);
  work += ReadBus(uniforms, stride - 1 < kMostUniformBytes ? stride : kUsualUniformBytes);
  for (size_t at = sizeof uniforms; at < control_list.size(); at += kControlSize)
    work += control_list.substr(at, sizeof code);
  return std::hash<std::string>()(work);
}

}  // namespace clwatch::shim::videocore
