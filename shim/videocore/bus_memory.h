// Memory as the QPUs address it, read through the program's own mappings of it. All need
// this_thread.Ready().
#pragma once

#include <cstdint>
#include <string>

namespace clwatch::shim::videocore {

// An entry of a control list: the bus addresses of one QPU's uniforms and of its code.
inline constexpr uint32_t kControlSize = 8, kMaxQpus = 16;

// `size` bytes from `bus` on are those of the file `inode` from `offset` on.
struct BusRange {
  uint32_t bus = 0, size = 0;
  uint64_t inode = 0, offset = 0;
};
void AddBusRange(const BusRange& range);
void RemoveBusRange(uint32_t bus);

// The program is about to map some memory through /dev/mem.
void NoticeNewMapping();

// Empty if the program has not mapped it.
std::string ReadBus(uint32_t bus, size_t size);

// Equal for jobs that run the same code with the same uniforms, wherever those lie.
uint64_t IdentifyWork(std::string_view control_list);

}  // namespace clwatch::shim::videocore
