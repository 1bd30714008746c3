#include "shim/nccl/library.h"

#include <dlfcn.h>

#include <cerrno>
#include <string>

#include "shim/linking/lookup.h"
#include "shim/linking/modules.h"

namespace clwatch::shim::collective {
namespace {

// The library that the code of one module calls.
struct Link {
  uintptr_t start, end;
  const Library* library;
  const Link* next;
};

// No lock guards these: it could be waited for by a constructor that holds the dynamic linker's.
constinit std::atomic<const Link*> links = nullptr;
constinit std::array<std::atomic<const Library*>, kRouteCount> routes{};

// Our searches must not show in what the program asks afterwards.
class QuietSearch {
 public:
  ~QuietSearch() {
    dlerror();
    errno = errno_;
  }

 private:
  int errno_ = errno;
};

LoadedModule ModuleAt(const void* address) {
  const auto at = reinterpret_cast<uintptr_t>(address);
  for (const LoadedModule& module : ListModules()) {
    if (at >= module.start && at < module.end) return module;
  }
  return {.start = at, .end = at + 1};
}

template <typename Function>
void FetchReal(void* provider, const std::string& name, Function& function) {
  void* found = RealDlsym(provider, name.c_str());
  if (!IsInShim(reinterpret_cast<uintptr_t>(found))) function = reinterpret_cast<Function>(found);
}

Library* Load(void* provider, Api known) {
  auto* library = new Library{provider};
  for (size_t i = 0; i < kApiCount; ++i) {
    const auto api = static_cast<Api>(kFirstApi + i);
    if (EntryPoint(0, api))
      FetchReal(provider, std::string(InfoOf(api).name), library->functions[i]);
  }
  FetchReal(provider, "ncclCommCount", library->count);
  FetchReal(provider, "ncclCommUserRank", library->user_rank);
  FetchReal(provider, "ncclCommCuDevice", library->device);
  FetchReal(provider, "ncclGetVersion", library->version);

  const LoadedModule module = ModuleAt((*library)[known]);
  const std::string file = module.name.substr(module.name.rfind('/') + 1);
  library->is_rccl = file.starts_with("librccl");
  if (library->is_rccl || file.starts_with("libnccl")) {
    library->start = module.start;
    library->end = module.end;
  }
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
  const auto at = reinterpret_cast<uintptr_t>(caller);
  for (const Link* link = links; link; link = link->next) {
    if (at >= link->start && at < link->end && (*link->library)[api]) return link->library;
  }
  const QuietSearch quiet;
  const std::string name(InfoOf(api).name);
  void* const provider = FindProvider(name.c_str(), caller, "ccl");
  if (!provider) return nullptr;
  const LoadedModule module = ModuleAt(caller);
  auto* link = new Link{module.start, module.end, Load(provider, api), links};
  while (!links.compare_exchange_weak(link->next, link)) continue;
  return link->library;
}

const Library& RoutedLibrary(size_t route) { return *routes[route]; }

void* FindSymbol(void* handle, const char* name) {
  void* found = RealDlsym(handle, name);
  if (IsInShim(reinterpret_cast<uintptr_t>(found))) {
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

}  // namespace clwatch::shim::collective
