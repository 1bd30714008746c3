// What this process has mapped of files and devices, to share with them.
#pragma once

#include <cstdint>
#include <vector>

namespace clwatch::shim::videocore {

struct SharedMapping {
  uint64_t start = 0, size = 0, offset = 0, inode = 0;
  bool physical = false;  // Of /dev/mem.

  bool Covers(uint64_t position) const { return position - offset < size; }
  bool HoldsRegisters() const;
};

std::vector<SharedMapping> SharedMappings();

}  // namespace clwatch::shim::videocore
