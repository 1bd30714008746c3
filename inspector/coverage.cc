#include "inspector/coverage.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/model/times.h"
#include "base/units.h"
#include "report/page.h"

namespace clwatch {

std::string CoverageText(const Engine& engine, std::string_view whole_only) {
  Nanos start = INT64_MAX, whole_from = 0, end = 0;
  bool has_totals = true;
  for (const Process* process : engine.processes()) {
    if (process->records == 0) continue;
    start = std::min(start, process->started);
    whole_from = std::max(whole_from, process->dropped_until);
    end = std::max(end, process->now);
    has_totals &= process->dropped_until == 0 || process->has_totals;
  }
  if (whole_from == 0) return "";
  const std::string run = FormatDuration(Elapsed(start, end));
  const std::string whole = "the last " + FormatDuration(Elapsed(whole_from, end));
  Page page(/*color=*/false);
  page.Line(0, has_totals ? "This covers the whole run of " + run + ". Its first " +
                                FormatDuration(Elapsed(start, whole_from)) +
                                " is kept only as totals, to stay within --max-trace, so " +
                                std::string(whole_only) + " cover " + whole + "."
                          : "This covers " + whole + " of a run of " + run +
                                ": --max-trace has dropped the rest, except the counts of calls.");
  return page.text() + "\n";
}

Json CoverageJson(const Engine& engine) {
  Json processes = Json::array();
  for (const Process* process : engine.processes()) {
    if (process->records == 0) continue;
    processes.push_back({{"pid", process->pid},
                         {"host", process->host},
                         {"started_ns", process->started},
                         {"whole_from_ns", std::max(process->started, process->dropped_until)},
                         {"until_ns", process->now},
                         {"totals", process->has_totals}});
  }
  return processes;
}

}  // namespace clwatch
