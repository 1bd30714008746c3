// Findings for people and for scripts. This is all that a watchdog needs of report/.
#pragma once

#include <memory>
#include <string>

#include "analysis/findings/finding.h"

namespace clwatch {

class Symbolizer;

struct TextStyle {
  bool color = false;
  bool name_process = false;  // Name its host too, as when there are several processes.
};

// It reads symbols from disk, which takes a while the first time for each module, so keep one.
// It is not thread-safe.
class FindingRenderer {
 public:
  FindingRenderer();
  ~FindingRenderer();

  // Whole lines, safe for a terminal: the verdict, then its evidence.
  std::string Text(const Finding& finding, TextStyle style = {});
  // The verdict's line alone, without a newline.
  std::string Headline(const Finding& finding, TextStyle style = {});
  // One object on one line, without a newline, as in `clinspect report --json`.
  std::string Json(const Finding& finding);

  // Reads the symbols for `stack` now, so that a later finding is quick to render.
  void Prepare(const StackRef& stack);

  Symbolizer& symbolizer() { return *symbolizer_; }

 private:
  std::unique_ptr<Symbolizer> symbolizer_;
};

}  // namespace clwatch
