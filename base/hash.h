#pragma once

#include <cstdint>
#include <string_view>

namespace clwatch {

// XXH3. Its values are stored in traces.
uint64_t Hash(std::string_view bytes);

}  // namespace clwatch
