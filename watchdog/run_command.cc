// clwatch run
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <ctime>

#include "base/environment.h"
#include "base/units.h"
#include "trace/schema/launchers.h"
#include "trace/store/default_folder.h"
#include "watchdog/probes/gpu_dump.h"
#include "watchdog/processes/launch.h"
#include "watchdog/processes/static_collectives.h"
#include "watchdog/say.h"
#include "watchdog/watchdog.h"

namespace clwatch {
namespace {

constexpr int kFindingStands = 123, kCannotRun = 126, kNotFound = 127, kSignalBase = 128;

std::filesystem::path NewTraceFolder(const std::string& token) {
  const time_t now = std::time(nullptr);
  tm local{};
  char stamp[32];
  std::strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S-", localtime_r(&now, &local));
  return StateFolder() / (stamp + token);
}

// Holding the program's input or output open would keep the other end from seeing it close.
void CloseStandardStreams() {
  const Descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) dup2(null.get(), stream);
}

// Whether the program has not had the signal already. The terminal signals our whole process group,
// but sends a hang-up only to a session's leader. The program itself may signal the group too.
bool ShouldForward(const siginfo_t& info, pid_t program) {
  if (info.si_code == SI_KERNEL) return info.si_signo == SIGHUP && getsid(0) == getpid();
  return info.si_pid != program;
}

// Returns the status to exit with.
int Supervise(Watchdog& watchdog, const Signals& signals, pid_t program) {
  std::optional<int> status;
  StaticCollectives static_collectives(program);
  for (Nanos pause = 0; !watchdog.killer().ended_program() && (!status || watchdog.killing());) {
    const std::optional<siginfo_t> info = signals.Await(pause);
    if (info && !status && ShouldForward(*info, program)) kill(program, info->si_signo);
    if (const std::optional<int> ended = watchdog.ReapChildren(program)) status = ended;
    pause = watchdog.Round() ? Watchdog::kPeriod : 0;
    static_collectives.Poll();
  }
  watchdog.ReapChildren();
  if (watchdog.processes().own_seen() == 0) static_collectives.CheckProgram();
  if (!status || watchdog.killer().has_killed()) return kKilledHang;
  return WIFSIGNALED(*status) ? kSignalBase + WTERMSIG(*status) : WEXITSTATUS(*status);
}

// Why no call was seen.
void ExplainSilence(Watchdog& watchdog, const std::filesystem::path& folder) {
  if (!MissingProcesses(folder).empty()) return;  // Each has said why.
  const auto orphans = [&] {
    std::vector<ProcessHandle> all = Descendants(getpid(), watchdog.announcer().hooks().sessions());
    std::erase_if(all, [](const ProcessHandle& each) { return !each.Running(); });
    return all;
  };
  // The middle process of a double fork may be about to go.
  if (!orphans().empty()) SleepFor(50 * kMillisecond);
  const std::vector<ProcessHandle> running = orphans();
  if (running.empty()) return Say(kNoCallsExplanation);
  const std::string pid = std::to_string(running.back().pid());
  Say("the program has ended before any call, but process " + pid +
      " runs on and is still recorded, in " + folder.string() +
      "; to watch it: clwatch monitor --pid " + pid);
}

void SumUp(Watchdog& watchdog, const std::filesystem::path& folder, const std::string& token) {
  if (watchdog.processes().own_seen() == 0) return ExplainSilence(watchdog, folder);
  for (const WatchedProcess& watched : watchdog.processes().all()) {
    if (watched.peer() || watched.killed()) continue;
    const std::string pid = std::to_string(watched.pid());
    Say("process " + pid + " runs on and is still recorded; to watch it: clwatch monitor --pid " +
        pid);
  }
  if (!watchdog.announcer().has_printed() && !isatty(STDERR_FILENO)) return;
  const auto others = std::ranges::count_if(ListProcesses(folder), [&](const ProcessFiles& files) {
    return HostFiles::Beside(files).host == HostInStems() &&
           !ParseStem(files.stem).nonce.starts_with(token);
  });
  std::string line = watchdog.announcer().announced() != 0 ? "" : "no findings; ";
  if (watchdog.announcer().ignored() != 0)
    line = Counted(watchdog.announcer().ignored(), "finding") + " ignored; ";
  line += "the trace is in " + folder.string();
  // Where a launcher has started us, those are most likely the other ranks of our own job.
  const bool is_rank = std::ranges::any_of(
      kLaunchers, [](const Launcher& launcher) { return !Variable(launcher.rank.data()).empty(); });
  if (others != 0 && !is_rank)
    line += ", with " + Counted(others, "process", "processes") + " of other runs";
  Say(line + (LatestTrace() == folder ? " (clinspect report reads it)"
                                      : " (give that folder to clinspect report)"));
}

int Run(const cli::Arguments& arguments) {
  WatchOptions options = ReadWatchOptions(arguments, Launching::kYes);
  const std::vector<std::string> argv = arguments.All("PROGRAM");
  if (argv.empty()) throw std::runtime_error("no program given: clwatch run -- PROGRAM ARGS...");
  const std::string token = NewRunToken();
  const bool own_folder = options.out.empty();
  if (own_folder) options.out = NewTraceFolder(token);
  Environment environment = ShimEnvironment(options, token);
  std::optional<GpuDumps> dumps;
  if (options.Over({}).gpu_dump) dumps.emplace(options, environment);
  const std::string unwritable = PrepareTraceFolder(options.out);
  const Descriptor under_way = HoldRun(options.out);
  if (own_folder && MarkAsRemovable(options.out)) {
    EnforceBound(options.out.parent_path(), "/proc/self/exe");
  }

  const Signals signals{SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM};
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // Orphans stay in the tree, and we learn how they end.
  Watchdog watchdog(options, Discovery::OfRun(options.out, token));
  if (dumps) watchdog.AddProbe(dumps->AsProbe(watchdog.processes()));
  const Launched launched = Launch(argv, environment, signals);
  if (launched.error != 0) {
    std::error_code ignored;  // It would hide the last real trace as the latest.
    if (own_folder) std::filesystem::remove_all(options.out, ignored);
    Say("cannot run " + argv[0] + ": " + std::strerror(launched.error));
    return launched.error == ENOENT ? kNotFound : kCannotRun;
  }
  CloseStandardStreams();
  RaiseDescriptorLimit();

  const int status = Supervise(watchdog, signals, launched.pid);
  watchdog.Finish();
  if (unwritable.empty() || !ListProcesses(options.out).empty()) {
    SumUp(watchdog, options.out, token);
  } else if (watchdog.processes().own_seen() == 0) {
    // Otherwise the shim has said so. A short process is found only by its files.
    Say(unwritable + "; nothing is known about the program");
  }
  if (status != 0 || !options.fail_on || !watchdog.announcer().Stands(*options.fail_on))
    return status;
  Say("the program succeeded, but a finding stands: exiting with 123, as --fail-on asks");
  return kFindingStands;
}

const cli::Register kRun({
    .name = "run",
    .order = 10,
    .summary = "run a program, recording its GPU calls; findings go to stderr as they arise",
    .options = DeclareWatchOptions(Launching::kYes),
    .examples = {"clwatch run -- ./train --epochs 3",
                 "clwatch run --stall-after 2s --on-hang kill -- python3 model.py",
                 "clwatch run --guard --stall-after 1s -- ./train",
                 "clwatch run --capture --out trace -- ./train"},
    .run = Run,
    .rest = "PROGRAM",
});

}  // namespace
}  // namespace clwatch
