#include <unistd.h>

#include <cstring>
#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>

#include "analysis/kernel_log/evidence.h"
#include "base/notation.h"
#include "cli/terminal.h"
#include "inspector/moment.h"
#include "inspector/output_file.h"
#include "report/html/html.h"
#include "report/json.h"
#include "report/kernel_log.h"
#include "report/report.h"

namespace clwatch {
namespace {

// It may be a pipe, as in --kernel-log <(dmesg), so its size is not known ahead.
KernelLog ReadKernelLog(const std::string& path) {
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  std::string bytes;
  char piece[1 << 16];
  while (file && bytes.size() <= kMaxKernelLogSize) {
    file.read(piece, sizeof piece);
    bytes.append(piece, file.gcount());
  }
  try {
    if (!file && !file.eof()) throw std::runtime_error(std::strerror(errno));
    return ParseKernelLog(bytes);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("--kernel-log " + path + ": " + error.what());
  }
}

void AddKernelLog(const KernelLog& log, Report& report) {
  std::vector<const Process*> watched;
  watched.reserve(report.processes.size());
  for (const ProcessSummary& summary : report.processes) watched.push_back(summary.process);
  for (ProcessSummary& summary : report.processes) {
    const auto started = static_cast<std::time_t>(summary.process->started / kSecond);
    std::tm local{};
    localtime_r(&started, &local);
    const LogIdentity subject = IdentityInLog(*summary.process, watched, local.tm_gmtoff * kSecond);
    bool attached = false;
    for (Finding& finding : report.findings) {
      if (finding.process != summary.process->index || !finding.Has(KindInfo::kLogged)) continue;
      AttachKernelLog(log, subject, finding, finding.evidence, finding.related);
      attached = true;
    }
    if (!attached) summary.kernel_log = WordKernelLog(log, subject);
  }
}

// One reading of the traces, and its report.
class Reading {
 public:
  Reading(const cli::Arguments& arguments, Playback::Reach reach,
          const std::optional<KernelLog>& kernel_log, const Ignores& ignores)
      : arguments_(arguments), playback_(TracesNamed(arguments), Engine::Rules::kAll, reach) {
    const std::optional<Nanos> at = ReadMoment(arguments, "--at", playback_.paths());
    if (arguments.Has("--html")) {
      page_.emplace(arguments.Get("--html"));
      history_.emplace(playback_.engine());
    }
    playback_.Run(at);

    report_ = Report(playback_.engine());
    if (at && report_.processes.empty()) {
      arguments.Refuse("--at",
                       "in the trace, which begins at " + ClockTime(StartOf(playback_.paths())));
    }
    report_.at = at;
    report_.traces.assign(playback_.names().begin(), playback_.names().end());
    report_.MarkEarlierRuns(playback_.files());
    report_.MarkUnread(playback_.files());
    report_.skipped = playback_.skipped();
    report_.damage = playback_.Damage();
    report_.dropped_processes = playback_.DroppedAfterCheck();
    if (kernel_log) AddKernelLog(*kernel_log, report_);
    report_.Ignore(ignores, symbolizer_);
  }

  const Report& report() const { return report_; }

  // Returns the status to exit with.
  int Print() {
    if (page_ && history_) {
      page_->Write(ReportHtml(report_, *history_, symbolizer_));
      page_->Commit();
    }
    if (arguments_.Has("--json")) {
      cli::Print(Dump(ReportJson(report_, symbolizer_)) + "\n");
    } else if (arguments_.Get("--html") != "-") {
      cli::Print(ReportText(report_, symbolizer_, cli::UseColor(STDOUT_FILENO)));
    }
    if (report_.HasProblems()) return 1;
    return report_.CallCount() == 0 && !report_.at ? 2 : 0;
  }

 private:
  const cli::Arguments& arguments_;
  Playback playback_;
  std::optional<OutputFile> page_;
  std::optional<History> history_;
  Symbolizer symbolizer_;
  Report report_{playback_.engine()};
};

// The first screen comes from recent history. Older history that no watchdog has checked is read
// afterwards, unless that screen has a fault to show already. A script gets one whole answer.
int RunReport(const cli::Arguments& arguments) {
  if (arguments.Has("--json") && arguments.Get("--html") == "-") {
    arguments.Refuse("--html", "a file, since --json takes standard output");
  }
  const Ignores ignores(arguments.All("--ignore"));
  std::optional<KernelLog> kernel_log;
  if (arguments.Has("--kernel-log")) kernel_log = ReadKernelLog(arguments.Get("--kernel-log"));
  if (!arguments.Has("--all") && !arguments.Has("--at") && !arguments.Has("--html")) {
    Reading recent(arguments, Playback::Reach::kNeeded, kernel_log, ignores);
    if (!recent.report().LeftUncheckedUnread()) return recent.Print();
    if (!arguments.Has("--json")) {
      if (const int status = recent.Print(); status == 1) return status;
      cli::Print("\nReading the older history too (Ctrl-C stops). With all of it:\n\n");
      cli::FlushOutput();
    }
  }
  return Reading(arguments, Playback::Reach::kAll, kernel_log, ignores).Print();
}

const cli::Register kReport({
    .name = "report",
    .order = 10,
    .summary = "say what is at fault, why, from which line, and what to try next",
    .options = {TraceOption(),
                JsonOption(),
                {"--all", "",
                 "read all: also the older history of a long run, and every rank of a large job"},
                {"--html", "FILE",
                 "also write one self-contained page with a timeline, plots and kernel source"},
                {"--at", "TIME",
                 "the state at a moment: 12s from the start, -2s from the end, or 14:03:22"},
                {"--kernel-log", "FILE",
                 "attach GPU messages from saved output of dmesg or journalctl -k; - is stdin"},
                {"--ignore", "KIND[:TEXT]", Ignores::kHelp, "CLWATCH_IGNORE", true}},
    .examples = {"clinspect report", "clinspect report --at -10s trace/",
                 "clinspect report --json node1/ node2/", "clinspect report --html report.html",
                 "clinspect report --kernel-log dmesg.txt trace/"},
    .run = RunReport,
});

}  // namespace
}  // namespace clwatch
