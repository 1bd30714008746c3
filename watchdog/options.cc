#include "watchdog/options.h"

#include <cerrno>
#include <climits>
#include <cstring>

#include "trace/store/folder.h"
#include "watchdog/metrics/server.h"

namespace clwatch {

rec::Settings WatchOptions::Over(rec::Settings base) const {
  for (const Setting& setting : settings) setting.info->apply(setting.text, base);
  return base;
}

std::vector<cli::Option> DeclareWatchOptions(Launching launching) {
  std::vector<cli::Option> options = {
      {"--out", "DIR",
       launching == Launching::kYes
           ? "the trace folder (default: a new one under $XDG_STATE_HOME/clwatch)"
           : "also keep a copy of each process's trace in this folder",
       "CLWATCH_DIR"},
      {"--on-hang", "wait|kill|kill-process",
       "kill saves the evidence, then ends the process tree; kill-process ends only the process "
       "that hangs, and its children (default wait)",
       "CLWATCH_ON_HANG"},
      {"--kill-after", "DURATION",
       "from SIGTERM to SIGKILL, so that a job can save its state (default 1s)",
       "CLWATCH_KILL_AFTER"},
      {"--inside", "",
       "CUDA: at a stall, look inside the running kernel through cuda-gdb, and let it run on "
       "(default: only before a kill)",
       "CLWATCH_INSIDE"},
      {"--ignore", "KIND[:TEXT]", Ignores::kHelp, "CLWATCH_IGNORE", true},
      {"--on-finding", "COMMAND", "run this shell command with each finding's JSON as its input",
       "CLWATCH_ON_FINDING"}};
  if (launching == Launching::kYes) {
    options.push_back(
        {"--fail-on", "note|warning|error",
         "exit with 123 if the program succeeds, but such a finding or a worse one stands",
         "CLWATCH_FAIL_ON"});
  }
  for (const SettingInfo& setting : SettingTable()) {
    if (launching == Launching::kYes || !setting.changes_recording) {
      options.push_back({setting.option, setting.value, setting.help, setting.variable});
    }
  }
  options.push_back({"--metrics", "ADDRESS:PORT",
                     "serve Prometheus metrics at /metrics; a bare port binds to loopback",
                     "CLWATCH_METRICS"});
  options.push_back({"--meet", "URL",
                     "redis://HOST:PORT/NAME, where the watchdogs of one job meet if they share no "
                     "folder; the password is CLWATCH_MEET_PASSWORD (default: the --out folder)",
                     "CLWATCH_MEET"});
  return options;
}

WatchOptions ReadWatchOptions(const cli::Arguments& arguments, Launching launching) {
  WatchOptions options{.launching = launching};
  if (arguments.Has("--out")) {
    if (arguments.Get("--out").empty()) arguments.Refuse("--out", "a folder");
    options.out = std::filesystem::absolute(arguments.Get("--out"));
  }
  options.kill_after = arguments.Duration("--kill-after").value_or(options.kill_after);
  options.inside = arguments.Has("--inside");
  options.ignores = Ignores(arguments.All("--ignore"));
  for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kNote}) {
    if (arguments.Get("--fail-on") == NameOf(severity)) options.fail_on = severity;
  }
  options.on_finding = arguments.Get("--on-finding");
  for (const SettingInfo& setting : SettingTable()) {
    if (!arguments.Has(setting.option)) continue;
    const std::string text = *setting.value != '\0' ? arguments.Get(setting.option) : "1";
    rec::Settings trial;
    if (!setting.apply(text, trial)) arguments.Refuse(setting.option, setting.expected);
    options.settings.push_back({&setting, text});
  }
  if (arguments.Get("--on-hang") == "kill-process") {
    options.on_hang = OnHang::kKillProcess;
  } else if (arguments.Get("--on-hang") == "kill" || options.Over({}).guard) {
    options.on_hang = OnHang::kKill;
  }
  if (arguments.Has("--meet")) options.meet = RedisAddress::Parse(arguments.Get("--meet"));
  options.metrics = ReadMetricsAddress(arguments);
  return options;
}

ProcessHandle OpenNamedProcess(const cli::Arguments& arguments, const std::string& option) {
  const uint64_t pid = arguments.Number(option).value_or(0);
  std::optional<ProcessHandle> process =
      pid <= INT_MAX ? ProcessHandle::Open(static_cast<pid_t>(pid)) : std::nullopt;
  if (!process) arguments.Refuse(option, "a running process");
  return std::move(*process);
}

std::string PrepareTraceFolder(const std::filesystem::path& folder) {
  int error = MakePrivateFolder(folder);
  if (error == 0) error = MarkAsRun(folder);
  if (error == 0) return "";
  std::string problem = "cannot write a trace in " + folder.string() + ": " + std::strerror(error);
  for (const int refusal : {ENOSPC, EDQUOT, EROFS, EACCES, EPERM}) {
    if (error == refusal) return problem;
  }
  throw std::runtime_error(problem);
}

}  // namespace clwatch
