#include "shim/videocore/mappings.h"

#include <cinttypes>
#include <cstdio>

#include "base/file.h"

namespace clwatch::shim::videocore {

// The V3D block of the BCM2835, of the BCM2836 and 2837, and of the BCM2711.
bool SharedMapping::HoldsRegisters() const {
  return physical && (Covers(0x20c00000) || Covers(0x3fc00000) || Covers(0xfec00000));
}

std::vector<SharedMapping> SharedMappings() {
  std::vector<SharedMapping> all;
  const std::string maps = ReadSmallFile("/proc/self/maps");
  for (size_t at = 0, next = 0; (next = maps.find('\n', at)) != maps.npos; at = next + 1) {
    const std::string line = maps.substr(at, next - at);
    SharedMapping found{.physical = line.ends_with("/dev/mem")};
    uint64_t end = 0;
    if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " r%*c%*cs %" SCNx64 " %*s %" SCNu64,
                    &found.start, &end, &found.offset, &found.inode) != 4) {
      continue;
    }
    found.size = end - found.start;
    all.push_back(found);
  }
  return all;
}

}  // namespace clwatch::shim::videocore
