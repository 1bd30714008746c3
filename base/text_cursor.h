// Takes words and numbers off the front of a text.
#pragma once

#include <cstdint>

#include "base/text.h"

namespace clwatch {

// A step that fails takes nothing.
struct TextCursor {
  std::string_view rest;

  bool Take(std::string_view prefix) {
    if (!rest.starts_with(prefix)) return false;
    rest.remove_prefix(prefix.size());
    return true;
  }

  void SkipAny(std::string_view characters) {
    rest.remove_prefix(std::min(rest.find_first_not_of(characters), rest.size()));
  }
  void SkipBlanks() { SkipAny(" \t"); }

  bool SkipPast(std::string_view part) {
    const size_t at = rest.find(part);
    if (at == std::string_view::npos) return false;
    rest.remove_prefix(at + part.size());
    return true;
  }

  // Up to the first of `characters`, or to the end.
  std::string_view TakeUntil(std::string_view characters) {
    const std::string_view taken = rest.substr(0, rest.find_first_of(characters));
    rest.remove_prefix(taken.size());
    return taken;
  }

  std::string_view TakeWord() {
    SkipBlanks();
    return TakeUntil(" \t");
  }

  // Fails on a longer number.
  std::optional<int64_t> TakeNumber(size_t max_digits = 18) {
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    const auto number = digits.size() <= max_digits ? ParseNumber<int64_t>(digits) : std::nullopt;
    if (number) rest.remove_prefix(digits.size());
    return number;
  }
};

}  // namespace clwatch
