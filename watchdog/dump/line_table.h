// The lines of GPU code, with NVIDIA's record of what was inlined where.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <string>
#include <vector>

namespace clwatch {

struct GpuFrame {
  std::string function;  // Its symbol.
  std::string file;      // Empty unless the code was built with line tables.
  uint32_t line = 0;

  auto operator<=>(const GpuFrame&) const = default;
};

class LineTable {
 public:
  // `elf` may be null or damaged, and must outlast this.
  explicit LineTable(Elf* elf);
  LineTable(const LineTable&) = delete;
  ~LineTable() { dwarf_end(dwarf_); }

  // Innermost first; only those that were inlined have their function. Empty if none is known.
  std::vector<GpuFrame> FramesAt(uint64_t address) const;

 private:
  struct Row {
    uint64_t address = 0, file = 1, line = 1;
    uint64_t caller = 0;  // Its row in the same sequence, from 1; or 0.
    uint64_t name = 0;    // In .debug_str, if it has a caller.
  };
  // The rows of one function. The last one marks its end.
  struct Sequence {
    Dwarf_Files* files;
    std::vector<Row> rows;
  };

  void ReadProgram(std::string_view unit, Dwarf_Files* files);

  Dwarf* dwarf_;
  std::vector<Sequence> sequences_;
};

}  // namespace clwatch
