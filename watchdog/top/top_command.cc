// clwatch top
#include "base/clock.h"
#include "cli/terminal.h"
#include "watchdog/signals.h"
#include "watchdog/top/view.h"

namespace clwatch {
namespace {

constexpr Nanos kLongestCatchUp = 20 * kSecond;
constexpr Nanos kShortestInterval = 50 * kMillisecond;

void PrintSnapshot(pid_t pid, bool evidence) {
  TopView view(pid);
  for (const Nanos start = MonotonicNow(); MonotonicNow() - start < kLongestCatchUp;) {
    if (!view.Round()) continue;
    if (!view.AwaitsAnEnding()) break;
    SleepFor(Watchdog::kPeriod);
  }
  for (const TopLine& line : view.Lines(evidence)) cli::Print(line.text + "\n");
}

void ShowLive(TopScreen& screen, pid_t pid, Nanos interval, bool evidence) {
  const Signals signals{SIGINT, SIGQUIT, SIGTERM, SIGHUP};
  TopView view(pid);
  Nanos shown_at = 0;
  for (Nanos pause = 0; !signals.Await(pause);) {
    const TopScreen::Request request = screen.TakeKey();
    if (request == TopScreen::Request::kQuit) return;
    const bool toggled = request == TopScreen::Request::kToggleEvidence;
    if (toggled) evidence = !evidence;
    pause = view.Round() ? Watchdog::kPeriod : 0;
    if (!toggled && shown_at != 0 && MonotonicNow() - shown_at < interval) continue;
    screen.Show(view.Lines(evidence));
    shown_at = MonotonicNow();
  }
}

int Top(const cli::Arguments& arguments) {
  const Nanos interval = arguments.Duration("--interval").value_or(kSecond);
  if (interval < kShortestInterval) arguments.Refuse("--interval", "a duration of at least 50ms");
  const pid_t pid = arguments.Has("--pid") ? OpenNamedProcess(arguments, "--pid").pid() : 0;
  RaiseDescriptorLimit();
  const std::unique_ptr<TopScreen> screen = arguments.Has("--once") ? nullptr : TopScreen::Open();
  if (screen) {
    ShowLive(*screen, pid, interval, arguments.Has("--evidence"));
  } else {
    PrintSnapshot(pid, arguments.Has("--evidence"));
  }
  return 0;
}

const cli::Register kTop({
    .name = "top",
    .order = 30,
    .summary = "show this user's watched processes live: their queues, memory and findings",
    .options = {{"--pid", "N", "show only this process"},
                {"--once", "", "print one plain snapshot, as when the output is not a terminal"},
                {"--evidence", "", "show findings in full (the key e does too)"},
                {"--interval", "DURATION", "how often to redraw (default 1s)"}},
    .examples = {"clwatch top", "clwatch top --evidence > snapshot.txt"},
    .run = Top,
});

}  // namespace
}  // namespace clwatch
