// Puts findings into words, in the dialect of their API. The results hold names from the watched
// program, unescaped.
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/model/model.h"
#include "report/words/wording.h"

namespace clwatch {

// One sentence in lower case, without a full stop or a call site.
std::string SummaryOf(const Finding& finding);
std::string AdviceOf(const Finding& finding);
std::string TextOf(const Finding& finding, const Statement& statement);

// "HANG", "ERROR", "WARNING" or "NOTE"
std::string_view TagOf(const Finding& finding);
// Whether its headline ends in "[likely]".
bool IsUnsure(const Finding& finding);

// "stream" or "queue", as the API that these processes use most calls it.
std::string QueueTermOf(const std::vector<const Process*>& processes);

}  // namespace clwatch
