// The lines of a source text, under the files and numbers that its #line directives give them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace clwatch {

struct SourceLine {
  std::string file;  // Empty until a directive names one.
  uint32_t number = 0;
  std::string_view text;
};

// Reads `#line 12 "a.h"` and the preprocessor's own `# 12 "a.h"`.
struct LineDirective {
  uint32_t number = 0;
  std::optional<std::string> file;

  static std::optional<LineDirective> Parse(std::string_view line);
  std::string Text() const;
};

// One for each line of `source`, to which they refer. A directive itself has the number 0.
std::vector<SourceLine> NumberedLines(std::string_view source);

// The line at `index` with those around it, as far as they follow one another in its file.
std::vector<SourceLine> LinesAround(const std::vector<SourceLine>& lines, size_t index);

}  // namespace clwatch
