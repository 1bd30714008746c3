// Finding the real functions behind ours, and answering a program's dlsym with ours.
#pragma once

#include <string_view>

namespace clwatch::shim {

// The C library's. RTLD_NEXT means what follows the shim.
void* RealDlsym(void* handle, const char* name);

// A handle for the library that holds `address`, which then stays loaded; or null.
void* PinLibraryOf(const void* address);

// A handle through which dlsym finds the real `symbol`, or null if no loaded library has it. It is
// RTLD_NEXT where that works. A library that was loaded privately is looked for among what the
// code at `caller` links to, and then by `name_part`, if given, in the paths of all loaded ones.
void* FindProvider(const char* symbol, const void* caller, std::string_view name_part);

// One for each API that programs reach through dlsym.
struct SymbolFamily {
  const char* prefix;  // Followed by a capital letter.
  // Stands in for dlsym, for such names in the table of calls, and any handle but RTLD_NEXT.
  void* (*find)(void* handle, const char* name);
};

}  // namespace clwatch::shim
