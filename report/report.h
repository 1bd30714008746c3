// The whole of `clinspect report`.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analysis/engine.h"
#include "report/ignores.h"
#include "report/page.h"
#include "report/process_summary.h"
#include "report/symbolizer.h"
#include "trace/store/folder.h"

namespace clwatch {

// Introduces the process that holds a finding, where the one at fault is not in the report.
inline constexpr const char* kSeenFrom = "as seen from ";

// The processes of a large job whose traces were not read.
struct SkippedTraces {
  size_t count = 0;
  // Each has succeeded, a watchdog has checked it to its end, and all ranks' calls agree.
  bool sound = false;
};

// It points into its engine.
struct Report {
  // Call Engine::Finish first. Processes that had not begun are left out.
  explicit Report(const Engine& engine);

  // Moves what they match from `findings` to `ignored`.
  void Ignore(const Ignores& ignores, Symbolizer& symbolizer);
  // `files` are by Process::index. The findings of the latest run then come first.
  void MarkEarlierRuns(const std::vector<ProcessFiles>& files);
  // The same for those that were read from a checkpoint on.
  void MarkUnread(const std::vector<ProcessFiles>& files);
  // Whether no watchdog has answered for some of what was not read.
  bool LeftUncheckedUnread() const;
  // The earlier runs alone, or all but those.
  Report Part(bool earlier) const;

  // The processes at fault in a group of equal findings, by Process::index. A finding about ranks
  // is kept under one that waits. Empty if the ranks at fault are on hosts whose traces are absent.
  std::vector<size_t> CulpritsOf(const std::vector<const Finding*>& group) const;

  bool HasProblems() const;  // An error or a warning.
  // Whether a note of a failure, or of a stall that lasts, stands first in place of the all-clear.
  bool LeadsWithNote() const;
  uint64_t CallCount() const;
  // Why finding no fault does not show that there was none; each is a clause.
  std::vector<std::string> Doubts() const;
  // "problem", "no-calls", "unsure", "failed" or "ok"
  std::string_view Verdict() const;

  std::vector<ProcessSummary> processes;
  std::vector<Finding> findings;  // Worst first.
  std::vector<Finding> ignored;
  std::vector<std::string> traces;
  std::vector<std::string> damage;
  uint64_t dropped_processes = 0;  // By --max-trace, after a watchdog had found them sound.
  SkippedTraces skipped;
  std::optional<Nanos> at;  // The moment shown, if it is not the end.
};

// For each finding, a number from 1 that it shares with the same finding in other processes: of one
// kind and severity, on one kernel and build, from one line.
std::vector<size_t> GroupFindings(const std::vector<Finding>& findings, Symbolizer& symbolizer);

std::string ReportText(const Report& report, Symbolizer& symbolizer, bool color,
                       size_t width = Page::DefaultWidth());
nlohmann::ordered_json ReportJson(const Report& report, Symbolizer& symbolizer);

}  // namespace clwatch
