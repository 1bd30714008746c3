// `clinspect report --html`: one page that needs nothing else.
#pragma once

#include "report/html/history.h"
#include "report/report.h"

namespace clwatch {

// Finishes `history`, which has followed the engine of `report`. The page is under 10 MB.
std::string ReportHtml(const Report& report, History& history, Symbolizer& symbolizer);

}  // namespace clwatch
