#include "shim/cuda/symbols.h"

#include <algorithm>

#include "shim/cuda/handlers.h"
#include "shim/cuda/library.h"
#include "shim/thread_state.h"

namespace clwatch::shim::cuda {
namespace {

Signature::Type TypeOfParameter(std::string_view name) {
  using enum Signature::Type;
  const auto among = [name](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
  };
  if (name.starts_with("new_")) return kOutput;
  if (name == "stream") return kStream;
  if (among({"name", "path"})) return kText;
  if (name.ends_with("device") || among({"priority", "version"})) return kInt;
  if (name.ends_with("_count") || among({"flags", "mode", "what", "value", "mask", "direction",
                                         "element_size", "shared_bytes"})) {
    return kUnsigned;
  }
  const bool size = name.ends_with("size") || name.ends_with("pitch") ||
                    name.starts_with("long_") ||
                    among({"offset", "width", "height", "shorts", "words", "copies", "index"});
  return size ? kSize : kAddress;
}

}  // namespace

Signature SignatureOf(Api api) {
  static constexpr std::string_view kFields[] = {
#define CLWATCH_FIELD(name) #name,
      CLWATCH_CUDA_FIELDS(CLWATCH_FIELD)
#undef CLWATCH_FIELD
  };
  Signature signature{&InfoOf(api)};
  signature.places.fill(-1);
  for (;; ++signature.count) {
    const std::string_view name = signature.info->Parameter(signature.count);
    if (name.empty() || name == "context" || name == "mappings") return signature;
    signature.types[signature.count] = TypeOfParameter(name);
    const auto* field = std::ranges::find(kFields, name);
    if (field != std::end(kFields)) signature.places[field - kFields] = signature.count;
  }
}

#if UINTPTR_MAX == UINT64_MAX

#define CLWATCH_WORDS                                                                             \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, \
      Word m, Word n
#define CLWATCH_ENTER(symbol, routed)                    \
  Words words{a, b, c, d, e, f, g, h, i, j, k, l, m, n}; \
  return Enter(symbol, words, __builtin_return_address(0), routed)
#define CLWATCH_TWO(symbol, suffix, api, handler) \
  CLWATCH_SYMBOL(symbol, api, false, handler) CLWATCH_SYMBOL(symbol##suffix, api, true, handler)
#define CLWATCH_ONE(symbol, api, handler) CLWATCH_SYMBOL(symbol, api, false, handler)

namespace {

enum SymbolIndex : size_t {
#define CLWATCH_SYMBOL(symbol, ...) at_##symbol,
#include "shim/cuda/cuda_symbols.inc"
#include "shim/cuda/hip_symbols.inc"
#undef CLWATCH_SYMBOL
};

template <size_t kSymbol>
int Routed(CLWATCH_WORDS) {
  CLWATCH_ENTER(kSymbol, true);
}

template <size_t kSymbol>
void* RoutedAddress() {
  return reinterpret_cast<void*>(&Routed<kSymbol>);
}

constexpr Symbol kSymbols[] = {
#define CLWATCH_SYMBOL(symbol, api, per_thread, handler) \
  {#symbol, Api::api, per_thread, handlers::handler, RoutedAddress<at_##symbol>},
#include "shim/cuda/cuda_symbols.inc"
#include "shim/cuda/hip_symbols.inc"
#undef CLWATCH_SYMBOL
};

}  // namespace

#define CLWATCH_SYMBOL(symbol, ...) \
  CLWATCH_EXPORT int symbol(CLWATCH_WORDS) { CLWATCH_ENTER(at_##symbol, false); }
#include "shim/cuda/cuda_symbols.inc"
#include "shim/cuda/hip_symbols.inc"
#undef CLWATCH_SYMBOL

std::span<const Symbol> AllSymbols() { return kSymbols; }

#else

std::span<const Symbol> AllSymbols() { return {}; }

#endif

}  // namespace clwatch::shim::cuda
