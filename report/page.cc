#include "report/page.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/environment.h"
#include "base/printable.h"
#include "base/text.h"

namespace clwatch {
namespace {

constexpr size_t kLabelWidth = 11;
constexpr size_t kLineWidth = 100;  // To which lists are filled.
constexpr size_t kNarrowest = 40, kWidest = 120;
constexpr size_t kMaxLineSize = 2000;

constexpr std::string_view kInks[] = {"",           "\x1b[1m",    "\x1b[1;31m",
                                      "\x1b[1;33m", "\x1b[1;32m", "\x1b[1;36m"};

// The size in bytes of the first `characters` of UTF-8 text.
size_t SizeOfFirst(std::string_view text, size_t characters) {
  size_t size = 0;
  for (; size < text.size(); ++size) {
    const bool begins_one = (text[size] & 0xc0) != 0x80;
    if (begins_one && characters-- == 0) break;
  }
  return size;
}

}  // namespace

size_t Page::DefaultWidth() {
  if (const std::optional<size_t> given = ParseNumber<size_t>(Variable("CLWATCH_WIDTH")))
    return *given == kUnwrapped ? kUnwrapped : std::max(*given, kNarrowest);
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    winsize size{};
    if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col != 0)
      return std::clamp<size_t>(size.ws_col, kNarrowest, kWidest);
  }
  return kWidest;
}

void Page::Wrap(std::string_view text, size_t column, size_t later_indent) {
  while (width_ != kUnwrapped && column + TextWidth(text) > width_ && !text.empty()) {
    const size_t fits = SizeOfFirst(text, width_ - std::min(column, width_));
    const size_t space = text.rfind(' ', fits);
    // A word stays whole if a line of its own would hold it.
    const bool fits_alone = TextWidth(text.substr(0, text.find(' '))) + later_indent <= width_;
    const bool has_space = space != text.npos && space > text.find_first_not_of(' ');
    const size_t end = has_space ? space : fits_alone && column > later_indent ? 0 : fits;
    text_.append(text.substr(0, end));
    text_.erase(text_.find_last_not_of(' ') + 1);
    text.remove_prefix(std::min(text.find_first_not_of(' ', end), text.size()));
    if (text.empty()) break;
    text_.append("\n").append(later_indent, ' ');
    column = later_indent;
  }
  text_.append(text).append("\n");
}

void Page::Lead(size_t indent, std::string_view lead, size_t width, Ink ink,
                std::string_view text) {
  if (gap_) text_ += '\n';
  gap_ = false;
  last_label_.clear();
  text_.append(indent, ' ');
  std::string shown = Printable(lead);
  if (width_ != kUnwrapped && indent + TextWidth(shown) > width_)
    shown = shown.substr(0, SizeOfFirst(shown, width_ - indent - 3)) + "...";
  if (color_ && ink != Ink::kPlain && !shown.empty()) {
    text_.append(kInks[static_cast<size_t>(ink)]).append(shown).append("\x1b[0m");
  } else {
    text_ += shown;
  }
  const size_t padding =
      text.empty() || width == 0 ? 0 : width - std::min(TextWidth(shown), width - 1);
  text_.append(padding, ' ');
  const size_t column = indent + TextWidth(shown) + padding;
  Wrap(Printable(Abridged(text, kMaxLineSize)), column,
       width != 0 && column < kNarrowest / 2 ? column : indent + 4);
}

void Page::Field(std::string_view label, std::string_view text) {
  const bool repeated = label == last_label_ && !gap_;
  Lead(2, repeated ? "" : label, std::max(kLabelWidth, label.size() + 1), Ink::kBold, text);
  last_label_ = label;
}

void Page::ListField(std::string_view label, const std::vector<std::string>& items) {
  for (const std::string& line : FillLines(2 + kLabelWidth, items)) Field(label, line);
}

bool Page::Fits(size_t indent, std::string_view text) const {
  return indent + TextWidth(text) <= std::min(kLineWidth, width_ - 1);
}

std::vector<std::string> Page::FillLines(size_t indent,
                                         const std::vector<std::string>& items) const {
  std::vector<std::string> lines;
  for (const std::string& item : items) {
    if (lines.empty() || !Fits(indent, lines.back() + " " + item)) {
      lines.push_back(item);
    } else {
      lines.back() += " " + item;
    }
  }
  return lines;
}

}  // namespace clwatch
