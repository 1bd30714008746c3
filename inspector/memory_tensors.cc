#include "inspector/memory_tensors.h"

#include <nlohmann/json.hpp>
#include <set>

#include "analysis/apis/frameworks.h"
#include "analysis/model/times.h"
#include "base/notation.h"
#include "base/printable.h"
#include "base/units.h"
#include "inspector/memory_history.h"
#include "report/table.h"
#include "report/words/wording.h"

namespace clwatch {
namespace {

constexpr size_t kTensorLinesInText = 12, kTensorLinesInJson = 200, kCourseWidth = 24;

// One character for each stretch of the run, from "_" for nothing to "#" for the line's most.
std::string CourseOf(const TensorLine& line, Nanos start, Nanos end) {
  constexpr std::string_view kMarks = "_.:=#";
  std::string course;
  for (const uint64_t level :
       HighestLevels(line.history, start, Elapsed(start, end) / kCourseWidth + 1, kCourseWidth)) {
    course += kMarks[(level * (kMarks.size() - 1) + line.highest - 1) / line.highest];
  }
  return course;
}

std::string TensorAccountText(const TensorAccount& account, const Process& process,
                              Symbolizer& symbolizer) {
  const std::vector<Series::Point>& points = account.history.points();
  const Peak peak = PeakOf(account.history, account.peak, account.peak_time);
  const bool whole = process.dropped_until == 0;
  const Nanos start = std::max(points.front().time, process.dropped_until);
  Table table{{{"", peak.in_totals ? "at a later peak" : "at the peak"},
               {"", "count"},
               {"", "at most"},
               {"", "over time"},
               {"", "allocated by"}}};
  for (const TensorLine* line : account.BiggestLines()) {
    const bool shown = table.rows.size() < kTensorLinesInText;
    table.rows.push_back({Table::Size{account.AtPeak(*line).bytes}, account.AtPeak(*line).count,
                          Table::Size{line->highest},
                          shown ? CourseOf(*line, start, points.back().time) : "",
                          shown ? symbolizer.Site(line->stack, 0) : ""});
  }
  return "\nTensors of process " + std::to_string(account.pid) + " on " +
         Printable(account.device) + "\n  Peak     " + FormatSize(peak.bytes) + ", " +
         FormatDuration(Elapsed(process.started, peak.time)) + " into the run" +
         (whole ? "; " + Counted(account.made, "tensor") + " allocated in all\n" : "\n") +
         table.Text(kTensorLinesInText);
}

}  // namespace

std::string TensorsText(const TensorLedger& tensors, const MemoryLedger& memory,
                        const Engine& engine, Symbolizer& symbolizer) {
  std::string text;
  for (const auto& [key, account] : tensors.accounts())
    text += TensorAccountText(account, engine.process(account.process), symbolizer);
  std::set<uint32_t> opaque;
  for (const MemoryAccount& account : memory.accounts()) {
    for (const auto& [key, holder] : account.holders) {
      if (engine.process(holder.process).tensors.made == 0 &&
          IsByFramework(holder.api, holder.stack.get())) {
        opaque.insert(holder.pid);
      }
    }
  }
  for (const uint32_t pid : opaque) {
    text += "\nProcess " + std::to_string(pid) + ": " + Worded("tensors.opaque"_phrase, {}) + ".\n";
  }
  return text;
}

Json TensorsJson(const TensorLedger& tensors, Symbolizer& symbolizer) {
  Json accounts = Json::array();
  for (const auto& [key, account] : tensors.accounts()) {
    Json lines = Json::array();
    for (const TensorLine* line : account.BiggestLines()) {
      if (lines.size() == kTensorLinesInJson) break;
      lines.push_back({{"peak_bytes", account.AtPeak(*line).bytes},
                       {"peak_count", account.AtPeak(*line).count},
                       {"max_bytes", line->highest},
                       {"made", line->made.count},
                       {"stack", StackJson(line->stack, symbolizer)},
                       {"history", HistoryJson(line->history)}});
    }
    const Peak peak = PeakOf(account.history, account.peak, account.peak_time);
    accounts.push_back({{"pid", account.pid},
                        {"device", account.device},
                        {"made", account.made},
                        {"peak_bytes", peak.bytes},
                        {"peak_in_totals", peak.in_totals},
                        {"peak_time_ns", peak.time},
                        {"live_bytes", account.live},
                        {"lines", std::move(lines)},
                        {"history", HistoryJson(account.history)}});
  }
  return accounts;
}

}  // namespace clwatch
