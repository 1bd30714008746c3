#include "report/table.h"

#include <algorithm>

#include "base/printable.h"
#include "base/text.h"
#include "base/units.h"

namespace clwatch {
namespace {

// The last column widens no other, and often holds call sites, whose end matters most.
constexpr size_t kMaxCellSize = 200, kMaxLastCellSize = 1000;

struct CellText {
  size_t max_size;

  std::string operator()(std::monostate) const { return ""; }
  std::string operator()(const std::string& text) const {
    return Printable(Abridged(text, max_size));
  }
  std::string operator()(uint64_t count) const { return std::to_string(count); }
  std::string operator()(double ratio) const { return Formatted("%.4g", ratio); }
  std::string operator()(Table::Duration time) const { return FormatDuration(time.value); }
  std::string operator()(Table::Size size) const { return FormatSize(size.value); }
};

}  // namespace

std::string Table::Text(size_t max_rows) const {
  const size_t shown = std::min(rows.size(), max_rows);
  std::vector<std::string> lines(shown + 1);
  for (size_t column = 0; column < columns.size(); ++column) {
    std::vector<std::string> texts = {columns[column].title};
    const CellText to_text{column + 1 == columns.size() ? kMaxLastCellSize : kMaxCellSize};
    size_t width = 0;
    bool is_text = false;
    for (size_t row = 0; row < shown; ++row) {
      const Cell& cell = rows[row].at(column);
      is_text = is_text || std::holds_alternative<std::string>(cell);
      width = std::max(width, TextWidth(texts.emplace_back(std::visit(to_text, cell))));
    }
    if (width == 0 || texts.front().empty()) continue;
    width = std::max(width, TextWidth(texts.front()));
    for (size_t line = 0; line < lines.size(); ++line) {
      const std::string padding(width - TextWidth(texts[line]), ' ');
      lines[line] += "  " + (is_text ? texts[line] + padding : padding + texts[line]);
    }
  }
  std::string text;
  for (const std::string& line : lines) {
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  if (shown < rows.size()) text += "  and " + std::to_string(rows.size() - shown) + " more\n";
  return text;
}

}  // namespace clwatch
