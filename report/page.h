// Lines of a text report. Everything that goes in is made Printable here, and nowhere else.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace clwatch {

class Page {
 public:
  enum class Ink : uint8_t { kPlain, kBold, kRed, kYellow, kGreen, kCyan };

  explicit Page(bool color) : color_(color) {}

  // `lead` in `ink`, padded to `width` after `indent` spaces, and then `text`.
  void Lead(size_t indent, std::string_view lead, size_t width, Ink ink, std::string_view text);
  void Line(size_t indent, std::string_view text) { Lead(indent, "", 0, Ink::kPlain, text); }
  // "  Memory     text". A label that repeats on the next line is written once.
  void Field(std::string_view label, std::string_view text);
  // Fills lines with `items`, and never breaks one.
  void Fill(size_t indent, const std::vector<std::string>& items, size_t later_indent);
  // An empty line, if anything stands before it and anything follows.
  void Gap() { gap_ = !text_.empty(); }

  const std::string& text() const { return text_; }

 private:
  bool color_;
  bool gap_ = false;
  std::string last_label_;
  std::string text_;
};

}  // namespace clwatch
