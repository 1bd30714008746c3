// Follows processes, plays their records through the analysis, and announces its findings. It
// never calls a driver, and nothing that it watches ever waits for it.
#pragma once

#include <list>
#include <map>

#include "report/render.h"
#include "watchdog/hooks.h"
#include "watchdog/metrics/metrics.h"
#include "watchdog/processes/discovery.h"
#include "watchdog/processes/terminator.h"
#include "watchdog/stall_survey.h"

namespace clwatch {

class Watchdog {
 public:
  // How long to sleep between rounds.
  static constexpr Nanos kPeriod = 25 * kMillisecond;

  Watchdog(WatchOptions options, Discovery discovery);

  // Takes in what has come, for a bounded time. False if more is waiting.
  bool Round();

  // The last round: reads everything, concludes the processes that have gone, and waits a
  // bounded time for --on-finding commands.
  void Finish();

  // Reaps all children that have ended. Returns the wait status of `wanted` if it is among them.
  std::optional<int> ReapChildren(pid_t wanted = 0);

  // With `--on-hang kill`: our processes that hang now, once --on-finding has had its turn.
  std::vector<WatchedProcess*> Condemned();
  // Begins to end one of them and its children. Rounds carry that on.
  void End(WatchedProcess& watched);
  bool ending() const { return !terminators_.empty(); }
  bool has_killed() const { return has_killed_; }

  // Whether a finding that we announced, this bad or worse, has not been resolved.
  bool Stands(Severity severity) const;

  // `look` gets each process that has gone, while the engine still has its findings.
  void BeforeForgetting(std::function<void(const Process&)> look) { last_look_ = std::move(look); }

  std::list<WatchedProcess>& watched() { return watched_; }
  Engine& engine() { return engine_; }
  FindingRenderer& renderer() { return renderer_; }
  const Hooks& hooks() const { return hooks_; }
  size_t own_processes_seen() const { return own_seen_; }
  size_t findings_announced() const { return announced_; }
  size_t findings_ignored() const { return ignored_.size(); }
  const WatchOptions& options() const { return options_; }

 private:
  void Discover();
  bool FeedAll(Nanos until);
  void AddProbeItems();
  void ConcludeGone(bool now);
  void Announce();
  std::vector<News> TakeNews();
  void Tidy();
  void RenewMetrics();
  WatchedProcess* Find(size_t process);

  const WatchOptions options_;
  Discovery discovery_;
  Engine engine_;
  Probes probes_;
  FindingRenderer renderer_;
  Hooks hooks_;
  StallSurvey survey_{engine_, discovery_, renderer_.symbolizer(), options_.out};
  std::list<Terminator> terminators_;
  bool has_killed_ = false;
  std::map<uint64_t, Severity> standing_;  // By Finding::id, as is ignored_.
  std::set<uint64_t> ignored_;
  std::optional<Metrics> metrics_;
  std::function<void(const Process&)> last_look_;
  std::list<WatchedProcess> watched_;
  std::vector<News> held_;       // Until twins have said where they were.
  std::map<pid_t, int> reaped_;  // Statuses of children that we have yet to discover.
  Nanos discovered_at_ = 0, announced_at_ = 0, tidied_at_ = 0, metrics_at_ = 0;
  Nanos stall_announced_at_ = 0;  // 0 if no stall can be live.
  bool caught_up_ = true;
  bool folder_grew_ = false;  // By a process that has gone, and so trims it no more.
  size_t own_seen_ = 0, announced_ = 0;
};

// Each watched process takes two descriptors while there are enough. Call it after launching:
// children inherit the limit.
void RaiseDescriptorLimit();

}  // namespace clwatch
