// Small pieces of English and of notation.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/nanos.h"

namespace clwatch {

// "0x1a2b"
std::string Hex(uint64_t number);
// Two digits for each byte, in their order.
std::string HexBytes(std::string_view bytes);

// ASCII letters only.
std::string Uppercase(std::string text);

std::string Joined(const std::vector<std::string>& items, std::string_view separator);
// What `describe` makes of the first `limit` items, and then "and 4 more".
template <typename Items, typename Describe>
std::vector<std::string> FirstFew(const Items& items, size_t limit, Describe describe,
                                  std::string_view more = "more") {
  std::vector<std::string> texts;
  for (size_t i = 0; i < items.size() && i < limit; ++i) texts.push_back(describe(items[i]));
  if (items.size() > limit)
    texts.push_back("and " + std::to_string(items.size() - limit) + " " + std::string(more));
  return texts;
}
// "SIGSEGV", "signal 70"
std::string SignalName(int signal);
// "112x112"
std::string Dimensions(const std::vector<uint64_t>& sizes);
// "0-3, 7"
std::string NumberRanges(std::vector<int64_t> numbers);
// The words as a shell would take them back.
std::string CommandLine(const std::vector<std::string>& words);
// "2025-03-01 14:03:22.125", in the local time zone.
std::string ClockTime(Nanos time);

}  // namespace clwatch
