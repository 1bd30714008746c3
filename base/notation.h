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
std::string Joined(const std::vector<std::string>& items, std::string_view separator);
// "SIGSEGV", "signal 70"
std::string SignalName(int signal);
// "1.0 ms to 2.5 ms", from nanoseconds.
std::string DurationChange(double before, double after);
// "112x112"
std::string Dimensions(const std::vector<uint64_t>& sizes);
// "0-3, 7"
std::string NumberRanges(std::vector<int64_t> numbers);
// The words as a shell would take them back.
std::string CommandLine(const std::vector<std::string>& words);
// "2025-03-01 14:03:22.125", in the local time zone.
std::string ClockTime(Nanos time);

}  // namespace clwatch
