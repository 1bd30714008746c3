// Joins the parts of a watchdog, and gives each its turn in a round. It never calls a driver, and
// nothing that it watches ever waits for it.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "watchdog/job/exchange.h"
#include "watchdog/meeting/place.h"
#include "watchdog/metrics/metrics.h"
#include "watchdog/probes/idle_gpu.h"
#include "watchdog/probes/thread_stacks.h"
#include "watchdog/processes/process_set.h"
#include "watchdog/stragglers/straggler_watch.h"
#include "watchdog/verdict/announcer.h"
#include "watchdog/verdict/escalation.h"
#include "watchdog/verdict/killer.h"

namespace clwatch {

class Watchdog : private Escalation::Delegate {
 public:
  // How long to sleep between rounds.
  static constexpr Nanos kPeriod = 25 * kMillisecond;

  Watchdog(WatchOptions options, Discovery discovery);

  // For a probe that only some commands have.
  void AddProbe(ProbeType type) { escalation_.AddProbe(std::move(type)); }

  // Takes in what has come, for a bounded time, and acts on it. False if more is waiting.
  bool Round();

  // The last round: reads everything, concludes the processes that have gone, and waits a bounded
  // time for --on-finding commands and for the disk.
  void Finish();

  // Reaps all children that have ended. Returns the wait status of `wanted` if it is among them.
  std::optional<int> ReapChildren(pid_t wanted = 0);

  // Whether a kill is under way, which further rounds must carry out.
  bool killing() const { return escalation_.killing() || killer_.busy(); }

  // `look` gets each process that has gone, while the engine still has its findings.
  void BeforeForgetting(std::function<void(const Process&)> look) { last_look_ = std::move(look); }

  Engine& engine() { return engine_; }
  ProcessSet& processes() { return processes_; }
  ThreadStacks& thread_stacks() { return thread_stacks_; }
  Announcer& announcer() { return announcer_; }
  FindingRenderer& renderer() { return announcer_.renderer(); }
  const Killer& killer() const { return killer_; }

 private:
  std::vector<News> TakeNews() override { return engine_.TakeNews(); }
  std::vector<Finding> CurrentFindings() override { return engine_.AllFindings(); }
  bool Ignore(const Finding& finding) override;
  void Announce(const News& news) override;
  bool Announcing() override { return announcer_.Busy() || announcer_.AwaitsOtherHost(); }
  std::set<size_t> Killable() override { return killer_.Killable(); }
  void Kill(const std::set<size_t>& processes) override { killer_.Kill(processes); }

  void AnnounceNow(const News& news);
  void AnnounceHeld(bool all);
  void Escalate();
  void ConcludeGone(bool last_round);
  void PreloadSymbols();
  void MaintainFolder();
  void Trim(Nanos grace);
  void RenewMetrics();

  const WatchOptions options_;
  Engine engine_;
  DiskWriter disk_;
  const std::unique_ptr<Meeting> meeting_ = OpenMeeting(options_);  // May be null.
  ProcessSet processes_;
  Announcer announcer_{options_, processes_, disk_};
  Killer killer_{options_, processes_, disk_, announcer_.hooks()};
  ThreadStacks thread_stacks_{processes_, announcer_.renderer().symbolizer()};
  IdleGpuWatch idle_gpu_{engine_, processes_, announcer_.renderer().symbolizer()};
  SlowdownHold slowdowns_;
  StragglerWatch stragglers_{engine_, processes_, meeting_.get(), slowdowns_};
  exchange::OwnRanks own_ranks_{engine_, processes_, idle_gpu_, announcer_};
  std::optional<exchange::Exchange> exchange_;  // If there is a meeting place.
  Escalation escalation_{*this};
  std::optional<Metrics> metrics_;
  std::function<void(const Process&)> last_look_;
  Nanos escalated_at_ = 0, maintained_at_ = 0, metrics_at_ = 0;
  bool needs_trim_ = false;  // A process has gone, so its shim trims the folder no more.
};

// Each watched process takes two descriptors while there are enough. Call it after launching:
// children inherit the limit.
void RaiseDescriptorLimit();

}  // namespace clwatch
