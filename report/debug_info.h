// The DWARF of one file.
#pragma once

#include <elfutils/libdw.h>

#include "report/elf_file.h"
#include "report/frame.h"

namespace clwatch {

class DebugInfo {
 public:
  // `file` must outlive it.
  explicit DebugInfo(const ElfFile& file);
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;
  ~DebugInfo();

  bool empty() const { return ranges_.empty(); }

  // The function, file and line at `address`, then those of each function that it was inlined
  // into. Empty if no unit covers the address.
  Frames FramesAt(uint64_t address) const;

 private:
  struct UnitRange {
    Dwarf_Addr begin, end;
    Dwarf_Die unit;
    Dwarf_Die tree;  // The unit again, or its other half with -gsplit-dwarf.
  };

  Dwarf* dwarf_;
  // Our own index, since Clang leaves out .debug_aranges.
  std::vector<UnitRange> ranges_;
};

}  // namespace clwatch
