// FindingRenderer::Json is in json.cc, so that one file fewer includes the JSON library.
#include "report/render.h"

#include <algorithm>

#include "report/report.h"
#include "report/terminal_finding.h"

namespace clwatch {

std::string FindingRenderer::Text(const Finding& finding, TextStyle style) {
  // A finding about some ranks may be kept under one that only waits for them.
  const bool is_witness =
      !finding.ranks.empty() && std::ranges::count(finding.ranks, style.rank) == 0;
  std::string whose = (is_witness ? kSeenFrom : "") + ("pid " + std::to_string(finding.pid));
  if (style.name_process) whose += " on " + finding.host;
  Page page(style.color);
  const FindingView view(finding, symbolizer_);
  if (finding.resolved) {
    WriteBrief(view, page);
  } else {
    WriteFinding(view, whose, page);
  }
  return page.text();
}

std::string FindingRenderer::Headline(const Finding& finding, TextStyle style) {
  Page page(style.color);
  WriteHeadline(finding, page);
  return page.text().substr(0, page.text().size() - 1);
}

}  // namespace clwatch
