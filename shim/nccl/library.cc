#include "shim/nccl/library.h"

#include <dlfcn.h>

#include "shim/linking/lookup.h"

namespace clwatch::shim::nccl {
namespace {

// The library that the code of one module calls.
struct Link {
  AddressRange callers;
  const Library* library;
  const Link* next;
};

// No lock guards these: it could be waited for by a constructor that holds the dynamic linker's.
constinit std::atomic<const Link*> links = nullptr;
constinit std::array<std::atomic<const Library*>, kRouteCount> routes{};

LoadedModule ModuleAt(const void* address) {
  for (const LoadedModule& module : ListModules()) {
    if (module.Holds(address)) return module;
  }
  return {{reinterpret_cast<uintptr_t>(address), reinterpret_cast<uintptr_t>(address) + 1}};
}

Library* Load(void* provider, Api known) {
  auto* library = new Library{provider};
  for (size_t i = 0; i < kApiCount; ++i) {
    const auto api = static_cast<Api>(kFirstApi + i);
    if (EntryPoint(0, api)) Fetch(provider, InfoOf(api).name.data(), library->functions[i]);
  }
  Fetch(provider, "ncclCommCount", library->count);
  Fetch(provider, "ncclCommUserRank", library->user_rank);
  Fetch(provider, "ncclCommCuDevice", library->device);
  Fetch(provider, "ncclGetVersion", library->version);

  const LoadedModule module = ModuleAt((*library)[known]);
  library->is_rccl = module.File().starts_with("librccl");
  if (library->is_rccl || module.File().starts_with("libnccl")) library->code = module;
  return library;
}

// Null if every route leads to another library.
void* RouteTo(void* function, Api api) {
  void* const provider = PinLibraryOf(function);
  for (size_t route = 0; provider && route < kRouteCount; ++route) {
    const Library* present = routes[route];
    if (!present) {
      const Library* fresh = Load(provider, api);
      if (routes[route].compare_exchange_strong(present, fresh)) {
        present = fresh;
      } else {
        delete fresh;
      }
    }
    if ((*present)[api] == function) return EntryPoint(route, api);
  }
  return nullptr;
}

}  // namespace

const Library* LinkedLibrary(Api api, const void* caller) {
  for (const Link* link = links; link; link = link->next) {
    if (link->callers.Holds(caller) && (*link->library)[api]) return link->library;
  }
  const QuietSearch quiet;
  void* const provider = FindProvider(InfoOf(api).name.data(), caller, "ccl");
  if (!provider) return nullptr;
  auto* link = new Link{ModuleAt(caller), Load(provider, api), links};
  while (!links.compare_exchange_weak(link->next, link)) continue;
  return link->library;
}

const Library& RoutedLibrary(size_t route) { return *routes[route]; }

void* FindSymbol(void* handle, const char* name) {
  void* found = RealDlsym(handle, name);
  if (IsInShim(found)) {
    // A program that probes for the library must not find it merely because we are here. Our dlsym
    // jumps to this function, so the return address is the program's.
    const void* caller = handle == RTLD_DEFAULT ? __builtin_return_address(0) : nullptr;
    void* const provider = FindProvider(name, caller, "");
    found = RealDlsym(provider ? provider : RTLD_NEXT, name);
  }
  const std::optional<Api> api = FindApi(name);
  if (!found || !api) return found;
  const QuietSearch quiet;
  void* const ours = RouteTo(found, *api);
  return ours ? ours : found;
}

}  // namespace clwatch::shim::nccl
