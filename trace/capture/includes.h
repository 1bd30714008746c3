// The #include lines of OpenCL C source: capture follows them, and replay replaces them.
#pragma once

#include <string_view>
#include <vector>

namespace clwatch {

// Compilers take it at the start of a file, and nowhere else.
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

struct Include {
  std::string_view directive;  // From the # to the closing quote or bracket.
  std::string_view name;
};

// In order, whatever conditions surround them, but not those in comments. An #include whose name
// comes from a macro is not found.
std::vector<Include> FindIncludes(std::string_view source);

}  // namespace clwatch
