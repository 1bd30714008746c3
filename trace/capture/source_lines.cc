#include "trace/capture/source_lines.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace clwatch {

std::optional<LineDirective> LineDirective::Parse(std::string_view line) {
  line = Trimmed(line);
  if (!line.starts_with('#')) return std::nullopt;
  line = Trimmed(line.substr(1));
  if (line.starts_with("line")) line = Trimmed(line.substr(4));
  LineDirective directive;
  if (std::from_chars(line.begin(), line.end(), directive.number).ec != std::errc()) {
    return std::nullopt;
  }
  const size_t open = line.find('"'), close = line.rfind('"');
  if (open == close) return directive;
  std::string& file = directive.file.emplace();
  for (size_t i = open + 1; i < close; ++i) {
    uint8_t byte = line[i] == '\\' ? line[++i] : line[i];
    if (line[i - 1] == '\\' && IsDigit(line[i]) && i + 3 <= close) {
      std::from_chars(&line[i], &line[i + 3], byte, 8);
      i += 2;
    }
    file += static_cast<char>(byte);
  }
  return directive;
}

std::string LineDirective::Text() const {
  std::string text = "#line " + std::to_string(number);
  if (!file) return text;
  text += " \"";
  for (const unsigned char c : *file) {
    const bool plain = c >= ' ' && c != '"' && c != '\\';
    text += plain ? std::string(1, static_cast<char>(c)) : Formatted("\\%03o", c);
  }
  return text + '"';
}

std::vector<SourceLine> NumberedLines(std::string_view source) {
  std::vector<SourceLine> lines;
  std::string file;
  for (uint32_t number = 1; !source.empty();) {
    std::string_view text = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(text.size() + 1, source.size()));
    if (text.ends_with('\r')) text.remove_suffix(1);
    const std::optional<LineDirective> directive = LineDirective::Parse(text);
    lines.push_back({file, directive ? 0 : number++, text});
    if (!directive) continue;
    number = directive->number;
    file = directive->file.value_or(file);
  }
  return lines;
}

std::vector<SourceLine> LinesAround(const std::vector<SourceLine>& lines, size_t index) {
  constexpr size_t kReach = 8;
  if (index >= lines.size()) return {};
  const auto follows = [&](size_t i) {
    return lines[i - 1].number != 0 && lines[i].number == lines[i - 1].number + 1;
  };
  size_t first = index, end = index + 1;
  while (first > 0 && index - first < kReach && follows(first)) --first;
  while (end < lines.size() && end - index <= kReach && follows(end)) ++end;
  return {lines.begin() + first, lines.begin() + end};
}

}  // namespace clwatch
