// The executable and libraries that are loaded now.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace clwatch::shim {

struct LoadedModule {
  uintptr_t bias = 0, start = 0, end = 0;
  std::string name;  // As the dynamic linker has it: maybe relative, and empty for the executable.
  std::string build_id;

  // Absolute, with links resolved: the file name then often tells a library's version.
  std::string Path() const;
};

std::vector<LoadedModule> ListModules();

// Grows whenever a module is loaded.
uint64_t CountModuleLoads();

bool IsInShim(uintptr_t address);

}  // namespace clwatch::shim
