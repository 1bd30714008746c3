// Durations, sizes and counts, as people type and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/nanos.h"

namespace clwatch {

// "500ms", "1.5s", "2m", "1m30s"; a bare number is seconds.
std::optional<Nanos> ParseDuration(std::string_view text);

// "512M" and "2 GiB" count in 1024s, "2GB" in 1000s; a bare number is bytes.
std::optional<uint64_t> ParseSize(std::string_view text);

// "548 µs", "3.1 ms", "12.0 s", "4.5 min"
std::string FormatDuration(Nanos duration);

// "256 B", "9.6 MiB"
std::string FormatSize(uint64_t bytes);

// "1 call", "12 calls", "2 launches"; `many` is for a plural that no ending makes.
std::string Counted(uint64_t count, std::string_view one, std::string_view many = {});

}  // namespace clwatch
