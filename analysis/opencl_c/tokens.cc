#include "analysis/opencl_c/tokens.h"

#include "trace/capture/includes.h"

namespace clwatch::source {
namespace {

constexpr size_t kMaxTokens = 1'000'000;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool IsNamePart(char c) {
  return IsDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' ||
         static_cast<uint8_t>(c) >= 0x80;
}

// Copies `text` without its line continuations, and notes where each of its lines starts.
std::string JoinLines(std::string_view text, std::vector<size_t>& line_starts) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::string joined;
  joined.reserve(text.size());
  while (!text.empty()) {
    line_starts.push_back(joined.size());
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const size_t last = line.find_last_not_of(" \t\r");
    if (last != std::string_view::npos && line[last] == '\\') {
      joined += line.substr(0, last);
    } else {
      joined.append(line).push_back('\n');
    }
  }
  return joined;
}

// The length of the blank or comment that `rest` starts with.
size_t BlankLength(std::string_view rest) {
  if (static_cast<uint8_t>(rest.front()) <= ' ') return 1;
  if (rest.starts_with("//")) return std::min(rest.find('\n'), rest.size());
  if (!rest.starts_with("/*")) return 0;
  const size_t end = rest.find("*/", 2);
  return end == std::string_view::npos ? rest.size() : end + 2;
}

size_t NumberLength(std::string_view rest) {
  size_t size = 1;
  for (; size < rest.size(); ++size) {
    const bool after_exponent = std::string_view("eEpP").find(rest[size - 1]) != rest.npos;
    const bool sign = after_exponent && (rest[size] == '+' || rest[size] == '-');
    if (!IsNamePart(rest[size]) && rest[size] != '.' && !sign) break;
  }
  return size;
}

size_t LiteralLength(std::string_view rest) {
  size_t size = 1;
  while (size < rest.size() && rest[size] != '\n') {
    if (rest[size] == rest.front()) return size + 1;
    size += rest[size] == '\\' ? 2 : 1;
  }
  return size;
}

Token FirstToken(std::string_view rest) {
  const char first = rest.front();
  if (IsDigit(first) || (first == '.' && rest.size() > 1 && IsDigit(rest[1]))) {
    return {.text = rest.substr(0, NumberLength(rest)), .kind = Token::Kind::kNumber};
  }
  if (IsNamePart(first)) {
    const size_t size = std::find_if_not(rest.begin(), rest.end(), IsNamePart) - rest.begin();
    return {.text = rest.substr(0, size), .kind = Token::Kind::kName};
  }
  if (first == '"' || first == '\'') {
    return {.text = rest.substr(0, LiteralLength(rest)), .kind = Token::Kind::kLiteral};
  }
  static constexpr std::string_view kOperators[] = {
      "<<=", ">>=", "...", "##", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
      "++",  "--",  "->",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^="};
  for (const std::string_view text : kOperators) {
    if (text.front() == first && rest.starts_with(text)) return {.text = text};
  }
  return {.text = rest.substr(0, 1)};
}

}  // namespace

Tokens Tokenize(std::string_view text, TextPool& pool) {
  std::vector<size_t> line_starts;
  const std::string_view joined = pool.emplace_back(JoinLines(text, line_starts));
  Tokens tokens;
  uint32_t line = 0;
  bool starts_line = true;
  bool after_space = false;
  for (size_t at = 0; at < joined.size();) {
    if (const size_t blank = BlankLength(joined.substr(at)); blank != 0) {
      starts_line = starts_line || joined[at] == '\n';
      after_space = true;
      at += blank;
      continue;
    }
    while (line < line_starts.size() && line_starts[line] <= at) ++line;
    if (tokens.size() == kMaxTokens) throw TooComplex();
    Token& token = tokens.emplace_back(FirstToken(joined.substr(at)));
    token.line = line;
    token.starts_line = starts_line;
    token.after_space = after_space;
    starts_line = after_space = false;
    at += token.text.size();
  }
  return tokens;
}

}  // namespace clwatch::source
