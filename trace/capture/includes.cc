#include "trace/capture/includes.h"

#include <algorithm>
#include <optional>

namespace clwatch {
namespace {

std::string_view SkipBlanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

std::optional<Include> ParseLine(std::string_view line) {
  constexpr std::string_view kWord = "include";
  line = SkipBlanks(line);
  if (!line.starts_with('#')) return std::nullopt;
  std::string_view rest = SkipBlanks(line.substr(1));
  if (!rest.starts_with(kWord)) return std::nullopt;
  rest = SkipBlanks(rest.substr(kWord.size()));
  if (!rest.starts_with('"') && !rest.starts_with('<')) return std::nullopt;
  const size_t close = rest.find(rest[0] == '"' ? '"' : '>', 1);
  if (close == std::string_view::npos) return std::nullopt;
  return Include{line.substr(0, line.size() - rest.size() + close + 1), rest.substr(1, close - 1)};
}

// Whether a block comment is open at the end of the line.
bool EndsInComment(std::string_view line, bool in_comment) {
  bool in_string = false;
  for (size_t i = 0; i < line.size(); ++i) {
    const std::string_view pair = line.substr(i, 2);
    if (in_string) {
      in_string = line[i] != '"';
      if (line[i] == '\\') ++i;
    } else if (pair == (in_comment ? "*/" : "/*")) {
      in_comment = !in_comment;
      ++i;
    } else if (!in_comment) {
      if (pair == "//") break;
      in_string = line[i] == '"';
    }
  }
  return in_comment;
}

}  // namespace

std::vector<Include> FindIncludes(std::string_view source) {
  std::vector<Include> includes;
  if (source.starts_with(kByteOrderMark)) source.remove_prefix(kByteOrderMark.size());
  for (bool in_comment = false; !source.empty();) {
    const std::string_view line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(line.size() + 1, source.size()));
    if (const auto include = ParseLine(line); include && !in_comment) includes.push_back(*include);
    in_comment = EndsInComment(line, in_comment);
  }
  return includes;
}

}  // namespace clwatch
