#include "report/page.h"

#include <algorithm>

#include "base/printable.h"

namespace clwatch {
namespace {

constexpr size_t kLabelWidth = 11;
constexpr size_t kLineWidth = 100;
constexpr size_t kMaxLineSize = 2000;

constexpr std::string_view kInks[] = {"",           "\x1b[1m",    "\x1b[1;31m",
                                      "\x1b[1;33m", "\x1b[1;32m", "\x1b[1;36m"};

}  // namespace

void Page::Lead(size_t indent, std::string_view lead, size_t width, Ink ink,
                std::string_view text) {
  if (gap_) text_ += '\n';
  gap_ = false;
  last_label_.clear();
  text_.append(indent, ' ');
  const std::string shown = Printable(lead);
  if (color_ && ink != Ink::kPlain && !shown.empty()) {
    text_.append(kInks[static_cast<size_t>(ink)]).append(shown).append("\x1b[0m");
  } else {
    text_ += shown;
  }
  if (!text.empty() && width != 0) {
    text_.append(width - std::min(TextWidth(shown), width - 1), ' ');
  }
  text_ += Printable(Abridged(text, kMaxLineSize)) + "\n";
}

void Page::Field(std::string_view label, std::string_view text) {
  const bool repeated = label == last_label_ && !gap_;
  Lead(2, repeated ? "" : label, std::max(kLabelWidth, label.size() + 1), Ink::kBold, text);
  last_label_ = label;
}

void Page::Fill(size_t indent, const std::vector<std::string>& items, size_t later_indent) {
  std::string line;
  for (const std::string& item : items) {
    if (!line.empty() && indent + TextWidth(line) + 1 + TextWidth(item) > kLineWidth) {
      Line(indent, line);
      line.clear();
      indent = later_indent;
    }
    line += line.empty() ? item : " " + item;
  }
  if (!line.empty()) Line(indent, line);
}

}  // namespace clwatch
