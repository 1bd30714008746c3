// An executable, a library or a separate debug file. We use libelf and libdw without libdwfl,
// whose search for debug files can go to the network.
#pragma once

#include <libelf.h>

#include <memory>
#include <string>
#include <vector>

#include "base/nanos.h"

namespace clwatch {

class ElfFile {
 public:
  // Null unless `path` is a regular file in ELF format. A trace can name any path.
  static std::unique_ptr<ElfFile> Open(const std::string& path);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  Elf* elf() const { return elf_; }
  Nanos modified() const { return modified_; }
  std::string BuildId() const;    // Raw bytes; empty without one.
  std::string DebugLink() const;  // The name of its separate debug file, if it gives one.

  // The symbol of the function that holds `address`; empty if there is none.
  std::string FunctionAt(uint64_t address);

 private:
  struct Symbol {
    uint64_t address, size;
    const char* name;  // In libelf's copy of the string table.
  };

  explicit ElfFile(int descriptor) : descriptor_(descriptor) {}
  void ReadSymbols();

  int descriptor_;
  Elf* elf_ = nullptr;
  Nanos modified_ = 0;
  bool symbols_read_ = false;
  std::vector<Symbol> symbols_;  // By address.
};

}  // namespace clwatch
