// Expands a program's macros and headers as its driver would. A loop that a macro makes is then
// plain text. The driver's own macros stay as names, except that conditions need their values.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "trace/capture/source_lines.h"
#include "twin/messages.h"

namespace clwatch::instrument {

struct BuildOptions {
  explicit BuildOptions(std::string_view options);

  std::vector<std::string> preprocessor;  // -D, -U and -I, each with its value.
  std::vector<std::string> language;      // Those of `others` that decide types.
  std::string others;                     // What the twin is built with.
};

// Has the driver build a source with these options. Returns the kernels' names, joined by ";".
using Probe = std::function<std::string(const std::string& source, const std::string& options)>;

class Expanded {
 public:
  struct Origin {
    size_t offset = 0;  // Of a line of `text`.
    std::string file;   // Empty for the source itself.
    uint32_t line = 0;
  };

  const Origin& OriginOf(size_t offset) const;
  // The user's line for this offset, with those around it.
  std::vector<SourceLine> Quote(size_t offset) const;

  void AddFile(const std::string& name, std::string content);

  std::string text;
  std::vector<Origin> origins;

 private:
  std::deque<std::string> contents_;
  std::map<std::string, std::vector<SourceLine>> files_;
};

// Throws with the reason if it cannot be done.
Expanded Preprocess(const twin::Request& request, const BuildOptions& options, const Probe& probe);

constexpr bool IsWordCharacter(char c) {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Calls `visit` with each name or number in `text`.
template <typename Visit>
void ForEachWord(std::string_view text, const Visit& visit) {
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    for (end = start; end < text.size() && IsWordCharacter(text[end]);) ++end;
    if (end != start) visit(text.substr(start, end - start));
  }
}

}  // namespace clwatch::instrument
