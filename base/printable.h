// Text from a watched program or a damaged trace, made fit to show.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace clwatch {

// One line that a terminal shows and does not obey: control characters, bidirectional overrides
// and bytes that are not UTF-8 become escapes such as \n, \x1b and \u202e.
std::string Printable(std::string_view text);

// At most `limit` bytes of whole characters, and "..." if any were cut.
std::string Abridged(std::string_view text, size_t limit);

// The number of characters in UTF-8 text.
size_t TextWidth(std::string_view text);

}  // namespace clwatch
