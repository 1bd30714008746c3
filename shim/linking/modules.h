// The executable and libraries that are loaded now.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace clwatch::shim {

struct AddressRange {
  uintptr_t start = 0, end = 0;
  bool Holds(const void* at) const { return reinterpret_cast<uintptr_t>(at) - start < end - start; }
};

struct LoadedModule : AddressRange {
  uintptr_t bias = 0;
  std::string name;  // As the dynamic linker has it: maybe relative, and empty for the executable.
  std::string build_id;

  // Absolute, with links resolved: the file name then often tells a library's version.
  std::string Path() const;
  std::string File() const { return name.substr(name.rfind('/') + 1); }
};

std::vector<LoadedModule> ListModules();

// Grows whenever a module is loaded.
uint64_t CountModuleLoads();

bool IsInShim(const void* address);

}  // namespace clwatch::shim
