// Takes words and numbers off the front of a text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

namespace clwatch {

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }

constexpr bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

constexpr std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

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

  // Fails on a longer number, so the result cannot overflow.
  std::optional<int64_t> TakeNumber(size_t max_digits = 18) {
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    if (digits.empty() || digits.size() > max_digits) return std::nullopt;
    int64_t number = 0;
    for (const char digit : digits) number = number * 10 + (digit - '0');
    rest.remove_prefix(digits.size());
    return number;
  }
};

}  // namespace clwatch
