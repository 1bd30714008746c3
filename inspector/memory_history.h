// A level of memory over time, for `clinspect memory`.
#pragma once

#include <vector>

#include "base/series.h"
#include "report/json.h"

namespace clwatch {

// The highest level in each of `count` stretches, each as long as `stretch`, from `start` on.
std::vector<uint64_t> HighestLevels(const Series& history, Nanos start, Nanos stretch,
                                    size_t count);

struct Peak {
  uint64_t bytes = 0;
  Nanos time = 0;
  bool in_totals = false;  // It lies in thinned history, so who held it is not known.
};
// The peak that a ledger has seen, or the higher one of its history.
Peak PeakOf(const Series& history, uint64_t seen, Nanos seen_at);

Json HistoryJson(const Series& history);

}  // namespace clwatch
