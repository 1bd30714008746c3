// The real NCCL or RCCL behind our functions. A process may hold several copies, each loaded
// privately by another framework, and a call must reach the one that it would have without us.
#pragma once

#include <array>
#include <atomic>

#include "shim/linking/modules.h"
#include "trace/schema/api.h"

namespace clwatch::shim::nccl {

inline constexpr size_t kFirstApi = 340, kApiCount = 60;
// As many libraries can be handed out through dlsym; any number can be linked to.
inline constexpr size_t kRouteCount = 3;

// Never changed or destroyed once it is published.
struct Library {
  using Getter = int (*)(void* comm, int* value);

  void* provider = nullptr;  // For dlsym.
  std::array<void*, kApiCount> functions{};
  Getter count = nullptr, user_rank = nullptr, device = nullptr;
  int (*version)(int*) = nullptr;
  bool is_rccl = false;
  AddressRange code;  // Empty if it is part of a larger library.

  void* operator[](Api api) const { return functions[static_cast<size_t>(api) - kFirstApi]; }
};

// The library whose `api` the code at `caller` is linked to; null if there is none.
const Library* LinkedLibrary(Api api, const void* caller);

const Library& RoutedLibrary(size_t route);
// Our function for `api` that forwards to RoutedLibrary(route).
void* EntryPoint(size_t route, Api api);

// See SymbolFamily.
void* FindSymbol(void* handle, const char* name);

// Writes the versions of this library and of the GPU libraries beside it, as facts.
void WriteVersions(const Library& library);

}  // namespace clwatch::shim::nccl
