// Findings for people and for scripts. This is all that a watchdog needs of report/.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "analysis/findings/finding.h"
#include "report/symbolizer.h"

namespace clwatch {

struct TextStyle {
  bool color = false;
  bool name_process = false;    // Name its host too, as when there are several processes.
  std::optional<int64_t> rank;  // Of the finding's process.
};

// It reads symbols from disk, which takes a while the first time for each module, so keep one.
// It is not thread-safe.
class FindingRenderer {
 public:
  // Whole lines, safe for a terminal: the verdict, then its evidence.
  std::string Text(const Finding& finding, TextStyle style = {});
  // The verdict alone, without a newline at its end.
  std::string Headline(const Finding& finding, TextStyle style = {});
  // One object on one line, without a newline, as in `clinspect report --json`.
  std::string Json(const Finding& finding);

  Symbolizer& symbolizer() { return symbolizer_; }

 private:
  Symbolizer symbolizer_;
};

}  // namespace clwatch
