// clwatch monitor
#include <climits>

#include "watchdog/processes/terminator.h"
#include "watchdog/say.h"
#include "watchdog/signals.h"
#include "watchdog/watchdog.h"

namespace clwatch {
namespace {

std::optional<ProcessHandle> OpenTarget(const cli::Arguments& arguments) {
  const std::optional<uint64_t> pid = arguments.Number("--pid");
  if (!pid) return std::nullopt;
  std::optional<ProcessHandle> target =
      *pid <= INT_MAX ? ProcessHandle::Open(static_cast<pid_t>(*pid)) : std::nullopt;
  if (!target) arguments.Refuse("--pid", "a running process");
  return target;
}

void Condemn(WatchedProcess& watched, std::list<Terminator>& terminators) {
  const std::string name = "process " + std::to_string(watched.pid());
  if (!watched.OpenVerified()) {
    return Say("not ending " + name + ": that pid does not belong to the watched process here");
  }
  watched.MarkKilled();
  Say("ending " + name + " and its children, as --on-hang kill asks");
  // Listed once: when the root has gone, its pid may become another's.
  terminators.emplace_back([&watched, listed = false]() mutable {
    std::optional<ProcessHandle> root =
        std::exchange(listed, true) ? std::nullopt : watched.OpenVerified();
    if (!root) return std::vector<ProcessHandle>();
    std::vector<ProcessHandle> tree = Descendants(root->pid());
    tree.push_back(std::move(*root));
    return tree;
  });
}

int Monitor(const cli::Arguments& arguments) {
  const WatchOptions options = ReadWatchOptions(arguments);
  const std::optional<ProcessHandle> target = OpenTarget(arguments);
  const std::string unwritable = options.out.empty() ? "" : PrepareTraceFolder(options.out);
  if (!unwritable.empty()) Say(unwritable + "; watching without a copy");
  RaiseDescriptorLimit();
  const Signals signals{SIGINT, SIGTERM};
  Watchdog watchdog(options, Discovery::OfUser(target ? target->pid() : 0));

  std::list<Terminator> terminators;
  bool killed = false;
  bool told_waiting = false;
  for (Nanos pause = 0; !signals.Await(pause);) {
    const bool target_gone = target && !target->Lingering();
    watchdog.ReapChildren();
    pause = watchdog.Round() ? Watchdog::kPeriod : 0;
    for (WatchedProcess* watched : watchdog.Condemned()) Condemn(*watched, terminators);
    killed |= !terminators.empty();
    terminators.remove_if([](Terminator& terminator) { return terminator.Step(); });
    if (target_gone && terminators.empty()) break;
    if (watchdog.own_processes_seen() == 0 && !std::exchange(told_waiting, true)) {
      Say("waiting for a GPU call from " +
          (target ? "process " + std::to_string(target->pid()) + ", which must have been"
                  : std::string("any process of this user")) +
          " started with LD_PRELOAD=libclwatch.so");
    }
  }
  watchdog.Finish();
  if (target && watchdog.own_processes_seen() == 0) Say(kNoCallsExplanation);
  return target && killed ? kKilledHang : 0;
}

std::vector<cli::Option> MonitorOptions() {
  std::vector<cli::Option> options = DeclareWatchOptions(Launching::kNo);
  for (cli::Option& option : options) {
    if (option.name != "--stall-after" && option.name != "--mem-limit") continue;
    option.help = option.help.substr(0, option.help.find('(')) + "(default: each process's own)";
  }
  options.insert(options.begin(),
                 {"--pid", "N", "watch only this process, and stop when it ends", "CLWATCH_PID"});
  return options;
}

const cli::Register kMonitor({
    .name = "monitor",
    .order = 20,
    .summary = "watch this user's processes that were started with LD_PRELOAD=libclwatch.so, "
               "running now or later",
    .options = MonitorOptions(),
    .examples = {"clwatch monitor", "clwatch monitor --pid 7311 --on-hang kill",
                 "clwatch monitor --on-finding 'logger -t clwatch'",
                 "clwatch monitor --metrics 9733"},
    .run = Monitor,
});

}  // namespace
}  // namespace clwatch
