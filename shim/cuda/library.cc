#include "shim/cuda/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "shim/cuda/early_reads.h"
#include "shim/cuda/functions.h"
#include "shim/cuda/handlers.h"
#include "shim/cuda/invocation.h"
#include "shim/cuda/unknown_calls.h"
#include "shim/linking/lookup.h"
#include "shim/linking/modules.h"
#include "trace/schema/gpu_libraries.h"

namespace clwatch::shim::cuda {
namespace {

constexpr int kNotInitialized = 3, kNotSupported = 801;

// What we know of the module that a call comes from.
struct Caller {
  AddressRange code;
  bool is_internal;  // See GpuLibrary::kCallsInternal.
  std::atomic<const Library*> linked[2];
  Caller* next;
};

// No lock guards these: it could be waited for by a constructor that holds the dynamic linker's.
// Of each pair, the first is CUDA's and the second HIP's.
constinit std::atomic<Caller*> callers = nullptr;
constinit std::atomic<const Library*> routed_libraries[2] = {};

bool IsHip(const Symbol& symbol) { return symbol.family == ApiFamily::kHip; }

[[gnu::noinline]] Caller& FindCaller(const void* address) {
  for (Caller* caller = callers; caller; caller = caller->next) {
    if (caller->code.Holds(address)) return *caller;
  }
  // Code that was made at run time is taken a megabyte at a time.
  constexpr uintptr_t kStretch = 1 << 20;
  const uintptr_t start = ToHandle(address) & -kStretch;
  auto* caller = new Caller{{start, start + kStretch}, false, {}, callers};
  for (const LoadedModule& module : ListModules()) {
    if (!module.Holds(address)) continue;
    caller->code = module;
    caller->is_internal |= IsGpuLibrary(module.File(), GpuLibrary::kCallsInternal);
  }
  while (!callers.compare_exchange_weak(caller->next, caller)) continue;
  return *caller;
}

Caller& CallerAt(const void* address) {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local Caller* last = nullptr;
  if (!last || !last->code.Holds(address)) last = &FindCaller(address);
  return *last;
}

const Library* Load(void* provider, bool hip) {
  auto* library = new Library;
  for (const Symbol& symbol : AllSymbols()) {
    void* function = nullptr;
    if (IsHip(symbol) == hip) Fetch(provider, symbol.name, function);
    library->functions.push_back(function);
    library->signatures.push_back(function ? SignatureOf(symbol) : Signature{});
  }
  const streams::Runtime* runtime = streams::Runtime::Find(hip);
  if (!runtime || (runtime->traits().family == ApiFamily::kHip) != hip) return library;
  void* const own = runtime->library();
  if (hip && RealDlsym(own, "hipEventRecord") != RealDlsym(provider, "hipEventRecord"))
    return library;
  library->runtime = runtime;
  Fetch(own, "cuFuncGetName", library->function_queries[0].name);
  Fetch(own, "cuKernelGetName", library->function_queries[1].name);
  Fetch(own, "cuFuncGetParamInfo", library->function_queries[0].parameter);
  Fetch(own, "cuKernelGetParamInfo", library->function_queries[1].parameter);
  library->lacks_parameter_queries = !hip && !library->function_queries[0].parameter;
  Fetch(own, "cuFuncGetAttribute", library->function_attribute);
  Fetch(own, "cuKernelGetAttribute", library->kernel_attribute);
  Fetch(own, "cuPointerGetAttribute", library->pointer_attribute);
  Fetch(own, "hipKernelNameRef", library->hip_name_of[0]);
  Fetch(own, "hipKernelNameRefByPtr", library->hip_name_of[1]);
  return library;
}

const Library* LinkedLibrary(size_t index, Caller& caller, const void* address) {
  const Symbol& symbol = AllSymbols()[index];
  std::atomic<const Library*>& linked = caller.linked[IsHip(symbol)];
  if (const Library* known = linked; known && known->functions[index]) return known;
  const QuietSearch quiet;
  void* const provider =
      FindProvider(symbol.name, address, IsHip(symbol) ? "libamdhip64" : "libcuda.so");
  return provider ? linked = Load(provider, IsHip(symbol)) : nullptr;
}

// Ours in place of `function`, if that is an export whose signature we know. A name would not tell:
// a resolver gives other functions for one name, by the version that it is asked for.
void* Substitute(void* function, bool hip) {
  if (!function || IsInShim(function)) return function;
  std::atomic<const Library*>& routed = routed_libraries[hip];
  if (!routed) {
    const QuietSearch quiet;
    void* const provider = PinLibraryOf(function);
    const Library* const fresh = provider ? Load(provider, hip) : nullptr;
    // A stub or a wrapper may be asked before the real library is.
    if (!fresh || !fresh->runtime) {
      delete fresh;
      return function;
    }
    if (const Library* none = nullptr; !routed.compare_exchange_strong(none, fresh)) delete fresh;
  }
  const std::vector<void*>& functions = routed.load()->functions;
  const auto found = std::ranges::find(functions, function);
  return found == functions.end() ? function : AllSymbols()[found - functions.begin()].routed();
}

}  // namespace

#ifdef __clang__
__attribute__((no_sanitize("function")))
#endif
int CallReal(void* function, const Words& words) {
  return std::apply(
      [function](auto... each) {
        return reinterpret_cast<int (*)(decltype(each)...)>(function)(each...);
      },
      words);
}

[[gnu::hot]] int Enter(size_t index, Words& words, const void* address, bool routed) {
  const Symbol& symbol = AllSymbols()[index];
  Caller& caller = CallerAt(address);
  const Library* library =
      routed ? routed_libraries[IsHip(symbol)].load() : LinkedLibrary(index, caller, address);
  void* const function = library ? library->functions[index] : nullptr;
  // A weak reference binds to our export even if the real library is too old to have the function.
  if (!function) return streams::Runtime::Find(IsHip(symbol)) ? kNotSupported : kNotInitialized;

  // What is resolved beneath one call may be used by any other.
  if (symbol.handler == handlers::Resolve) {
    const int result = CallReal(function, words);
    auto* const answer = reinterpret_cast<void**>(words[1]);
    if (result != 0 || !answer || caller.is_internal) return result;
    void* const ours = Substitute(*answer, IsHip(symbol));
    *answer =
        ours != *answer ? ours : WrapIfItMayEnqueue(reinterpret_cast<const char*>(words[0]), ours);
    return result;
  }
  const bool unloads = symbol.handler == handlers::UnloadModule ||
                       symbol.handler == handlers::DestroyContext ||
                       symbol.handler == handlers::ReleasePrimaryContext;
  if (unloads) InvalidateFunctions();
  int result = 0;
  if (this_thread.unrecorded || caller.is_internal || !library->runtime || !this_thread.Ready()) {
    result = CallReal(function, words);
  } else {
    Invocation invocation(*library, index, words);
    if (EarlyReads* early_reads = EarlyReads::Of(invocation)) early_reads->Check(invocation);
    result = symbol.handler(invocation);
  }
  if (unloads) InvalidateFunctions();
  return result;
}

bool IsSymbol(const char* name) {
  return std::ranges::any_of(
      AllSymbols(), [name](const Symbol& symbol) { return std::strcmp(symbol.name, name) == 0; });
}

void* FindSymbol(void* handle, const char* name) {
  void* found = RealDlsym(handle, name);
  if (IsInShim(found)) {
    // A program that probes for the library must not find it merely because we are here. Our dlsym
    // jumps to this function, so the return address is the program's.
    const void* caller = handle == RTLD_DEFAULT ? __builtin_return_address(0) : nullptr;
    void* const provider = FindProvider(name, caller, "");
    found = RealDlsym(provider ? provider : RTLD_NEXT, name);
  }
  return Substitute(found, name[0] == 'h');
}

}  // namespace clwatch::shim::cuda
