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

  static constexpr size_t kUnwrapped = 0;
  // CLWATCH_WIDTH if that is set; otherwise the terminal's width, and at most 120 columns.
  static size_t DefaultWidth();

  // Longer lines are wrapped, and go on under the start of their text.
  explicit Page(bool color, size_t width = DefaultWidth()) : color_(color), width_(width) {}

  // `lead` in `ink`, padded to `width` after `indent` spaces, and then `text`.
  void Lead(size_t indent, std::string_view lead, size_t width, Ink ink, std::string_view text);
  void Line(size_t indent, std::string_view text) { Lead(indent, "", 0, Ink::kPlain, text); }
  // "  Memory     text". A label that repeats on the next line is written once.
  void Field(std::string_view label, std::string_view text);
  // A field whose lines break only between `items`.
  void ListField(std::string_view label, const std::vector<std::string>& items);
  // Whether `text`, after `indent` spaces, stays within the width to which lists are filled.
  bool Fits(size_t indent, std::string_view text) const;
  // Joins `items` with spaces into as few lines as fit. No item is broken.
  std::vector<std::string> FillLines(size_t indent, const std::vector<std::string>& items) const;
  // An empty line, if anything stands before it and anything follows.
  void Gap() { gap_ = !text_.empty(); }

  const std::string& text() const { return text_; }
  size_t width() const { return width_; }

 private:
  void Wrap(std::string_view text, size_t column, size_t later_indent);

  bool color_;
  size_t width_;
  bool gap_ = false;
  std::string last_label_;
  std::string text_;
};

}  // namespace clwatch
