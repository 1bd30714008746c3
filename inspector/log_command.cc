#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "cli/terminal.h"
#include "inspector/log_format.h"
#include "inspector/moment.h"

namespace clwatch {
namespace {

bool Matches(const std::string& pattern, std::string_view name) {
  return fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0;
}

// Sets to `wanted` the rows of the calls that the option names.
void MarkCalls(const cli::Arguments& arguments, const std::string& option, bool wanted,
               std::vector<bool>& rows) {
  for (const std::string& pattern : arguments.All(option)) {
    bool matched = false;
    for (const ApiInfo& call : AllApis()) {
      if (!Matches(pattern, call.name)) continue;
      rows[RowOf(call.api)] = wanted;
      matched = true;
    }
    if (!matched) {
      throw std::runtime_error(option + ": no call matches '" + pattern +
                               "'; give a whole name, or a pattern such as 'clEnqueue*'");
    }
  }
}

class Filter {
 public:
  Filter(const cli::Arguments& arguments, const TracePaths& paths)
      : kernels_(arguments.All("--kernel")),
        pid_(arguments.Number("--pid")),
        thread_(arguments.Number("--thread")),
        queue_(arguments.Number("--queue")),
        command_(arguments.Number("--command")),
        since_(ReadMoment(arguments, "--since", paths)),
        until_(ReadMoment(arguments, "--until", paths)),
        slower_than_(arguments.Duration("--slower-than")),
        failed_(arguments.Has("--failed")),
        unfinished_(arguments.Has("--unfinished")) {
    calls_.assign(AllApis().size(), !arguments.Has("--call"));
    MarkCalls(arguments, "--call", true, calls_);
    MarkCalls(arguments, "--exclude", false, calls_);
  }

  // The filters that need only the call's entry, and not its outcome.
  bool Wants(const Process& process, const Call& call) const {
    return calls_[RowOf(call.api)] && (!pid_ || process.pid == *pid_) &&
           (!thread_ || call.thread == *thread_) && (!command_ || call.command == *command_) &&
           (!since_ || call.begin >= *since_) && (!until_ || call.begin <= *until_);
  }

  bool Keeps(const LogEntry& entry) const {
    const CallOutcome& outcome = entry.outcome;
    const bool failed = outcome.result != 0 || outcome.command == Command::Outcome::kFailed;
    const bool unfinished = (!outcome.returned && !outcome.lost) ||
                            (entry.command && outcome.command == Command::Outcome::kUnfinished);
    const Nanos on_device =
        outcome.measure == Command::Measure::kDevice ? outcome.device_duration : 0;
    const bool slow = !slower_than_ || std::max(outcome.duration, on_device) > *slower_than_;
    return (!failed_ || failed) && (!unfinished_ || unfinished) && (slow || unfinished) &&
           (!queue_ || entry.queue == *queue_) && HasKernel(entry);
  }

 private:
  bool HasKernel(const LogEntry& entry) const {
    if (kernels_.empty()) return true;
    return entry.variant && std::any_of(kernels_.begin(), kernels_.end(), [&](const auto& pattern) {
             return Matches(pattern, entry.variant->name);
           });
  }

  std::vector<bool> calls_;
  std::vector<std::string> kernels_;
  std::optional<uint64_t> pid_, thread_, queue_, command_;
  std::optional<Nanos> since_, until_, slower_than_;
  bool failed_, unfinished_;
};

int RunLog(const cli::Arguments& arguments) {
  Playback playback(arguments, Engine::Rules::kNone);
  if (isatty(STDOUT_FILENO) == 1) playback.HideProgress();
  const Filter filter(arguments, playback.paths());
  const bool json = arguments.Has("--json");
  Symbolizer symbolizer;
  const LogFormat format = {.start = StartOf(playback.paths()),
                            .show_pid = playback.files().size() > 1,
                            .symbolizer = arguments.Has("--stacks") ? &symbolizer : nullptr};
  std::string heading = json ? "" : format.Heading();
  CallLog log(
      playback,
      [&](const Process& process, const Call& call) { return filter.Wants(process, call); },
      [&](const LogEntry& entry, const std::vector<KernelParameter>& parameters) {
        if (!filter.Keeps(entry)) return;
        cli::Print(std::exchange(heading, ""));
        cli::Print(json ? format.JsonLine(entry, parameters) : format.Text(entry, parameters));
      });
  playback.Run();
  cli::FlushOutput();
  playback.WarnOfGaps();
  return 0;
}

const cli::Register kLog({
    .name = "log",
    .order = 20,
    .summary = "list every call in time order, with its arguments, result and device times",
    .options =
        {
            TraceOption(),
            {"--json", "", "write JSON Lines: one object for each call"},
            {"--stacks", "", "add the call site of enqueues, allocations and waits"},
            {"--call", "PATTERN", "only calls of this name; * and ? are wildcards", "", true},
            {"--exclude", "PATTERN", "leave out calls of this name", "", true},
            {"--kernel", "PATTERN", "only calls that make, set or launch this kernel", "", true},
            {"--pid", "N", "only this process"},
            {"--thread", "N", "only this thread"},
            {"--queue", "N", "only calls on this stream or queue"},
            {"--command", "N", "only the call that enqueued command #N"},
            {"--since", "TIME", "from 12s after the start, -2s before the end, or 14:03:22"},
            {"--until", "TIME", "up to this moment"},
            {"--slower-than", "DURATION", "only calls and commands that took longer"},
            {"--failed", "", "only calls and commands that failed"},
            {"--unfinished", "", "only calls that did not return and commands that did not end"},
        },
    .examples = {"clinspect log --since -2s", "clinspect log --unfinished --stacks",
                 "clinspect log --call 'clEnqueue*' --kernel sgemm --json trace/"},
    .run = RunLog,
});

}  // namespace
}  // namespace clwatch
