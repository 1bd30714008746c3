#include "base/hash.h"

// Compiled in, so that the shim needs no libxxhash.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace clwatch {

uint64_t Hash(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace clwatch
