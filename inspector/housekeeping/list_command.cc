// clinspect list
#include <nlohmann/json.hpp>

#include "base/notation.h"
#include "base/printable.h"
#include "cli/terminal.h"
#include "inspector/housekeeping/stored_traces.h"
#include "inspector/playback.h"
#include "report/json.h"
#include "report/report.h"

namespace clwatch {
namespace {

struct Summary {
  Nanos started = 0;
  std::string command, verdict;
};

Summary SumUp(const StoredTrace& trace) try {
  if (ListProcesses(trace.folder).empty()) return {trace.written, "", "no-calls"};
  Playback playback(TracePaths{trace.folder});
  playback.Run();
  Report whole(playback.engine());
  whole.damage = playback.Damage();
  whole.MarkEarlierRuns(playback.files());
  const Report report = whole.Part(/*earlier=*/false);
  const Process& first = *report.processes.at(0).process;
  return {first.started, CommandLine(first.argv),
          std::string(report.HasProblems() ? NameOf(report.findings[0].kind) : report.Verdict())};
} catch (const TraceError&) {
  return {trace.written, "", "unreadable"};
}

int List(const cli::Arguments& arguments) {
  const bool json = arguments.Has("--json");
  Table table{{{"started", "started"},
               {"verdict", "verdict"},
               {"state", "state"},
               {"size", "size"},
               {"command", "command"},
               {"trace", "trace"}}};
  for (const StoredTrace& trace : ListStoredTraces(arguments, /*itself=*/true)) {
    const auto [started, command, verdict] = SumUp(trace);
    const std::string time = ClockTime(started);
    table.rows.push_back({time.substr(0, time.rfind('.')), verdict,
                          trace.running ? Table::Cell("running") : Table::Cell(),
                          Table::Size{trace.size}, json ? command : Abridged(command, 40),
                          trace.folder.string()});
  }
  cli::Print(json                 ? Dump({{"schema", 1}, {"traces", TableJson(table)}}) + "\n"
             : table.rows.empty() ? "no traces\n"
                                  : table.Text());
  return 0;
}

const cli::Register kList({
    .name = "list",
    .order = 90,
    .summary = "show the stored traces, newest first, with their commands, verdicts and sizes",
    .options = {FolderOption(), JsonOption()},
    .examples = {"clinspect list"},
    .run = List,
});

}  // namespace
}  // namespace clwatch
