// The one way from a finding to a kill. Each finding goes through these stages:
//
//   suspected ──► probing ──► announced ──► killed
//       └────────────┴──► ignored
//
// A finding that changes, such as a note that becomes an error, starts again as suspected. Only a
// stall is probed, and only a hang is killed. The machine has no clock and does no I/O: all of
// that is its delegate's and its probes'.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "analysis/findings/findings.h"
#include "watchdog/probes/probe.h"

namespace clwatch {

class Escalation {
 public:
  // How long a kill waits for --on-finding, which may want to look at the living process.
  static constexpr Nanos kHookTimeout = 10 * kSecond;
  // Ranks that hang alike reach their limits a little apart, and each should get its finding.
  static constexpr Nanos kSiblingDelay = 500 * kMillisecond;

  // Processes are named by Process::index.
  class Delegate {
   public:
    virtual ~Delegate() = default;

    virtual std::vector<News> TakeNews() = 0;
    virtual std::vector<Finding> CurrentFindings() = 0;
    // If the user has asked to ignore the finding, records that and returns true.
    virtual bool Ignore(const Finding& finding) = 0;
    virtual void Announce(const News& news) = 0;
    // Whether an announcement has yet to be stored, or its --on-finding command to end.
    virtual bool Announcing() = 0;
    // The running processes that the options allow us to kill.
    virtual std::set<size_t> Killable() = 0;
    virtual void Kill(const std::set<size_t>& processes) = 0;
  };

  explicit Escalation(Delegate& delegate) : delegate_(delegate) {}

  void AddProbe(ProbeType type) { probe_types_.push_back(std::move(type)); }

  // Call each round. Nothing is killed unless we have `caught_up` with the processes' records,
  // since a stall in older records may be long over.
  void Step(Nanos now, bool caught_up);

  // Announces what is left of a process that has ended, with no more probing, and forgets it.
  void Conclude(size_t process);
  // Announces all that is left, when the watchdog itself ends.
  void Finish();

  // Whether a finding waits for a probe before it is announced.
  bool probing() const;
  // Whether one of those probes is looking at this host.
  bool looking() const;
  // Whether a kill has been decided, and waits only for its probes.
  bool killing() const { return kill_.has_value(); }
  // Whether a probe of that kill is ending the process. Its end is then our doing, so the process
  // must not be concluded yet.
  bool IsEnding(size_t process) const { return kill_ && kill_->ending.contains(process); }

 private:
  enum class Stage : uint8_t { kSuspected, kIgnored, kProbing, kAnnounced, kKilled };

  struct RunningProbe {
    std::unique_ptr<Probe> probe;
    uint64_t finding = 0;
    Nanos deadline = 0;
    bool asks_other_hosts = false;
  };
  using RunningProbes = std::list<RunningProbe>;

  struct Case {
    News news;
    Stage stage = Stage::kSuspected;
    RunningProbes probes;
    bool doomed = false;  // A probe that ends the program has started for it.
  };

  struct PendingKill {
    RunningProbes probes;
    bool last_probes_started = false;
    std::set<size_t> ending;
  };

  void Update();
  bool StartProbes(ProbeType::When when, bool ends_program, const Finding& finding, Nanos now,
                   RunningProbes& running);
  bool PollProbes(RunningProbes& running, Nanos now);
  void Advance(Case& one, Nanos now);
  void Announce(Case& one);
  void AnnounceNow(Case& one);
  bool IsFatal(const Case& one) const;
  bool KillMustWait(const std::set<size_t>& condemned, Nanos now);
  void DecideKill(Nanos now, bool caught_up);

  Delegate& delegate_;
  std::vector<ProbeType> probe_types_;
  std::map<uint64_t, Case> cases_;  // By Finding::id.
  std::set<size_t> killable_;       // As of this step.
  std::optional<Nanos> condemned_at_;
  std::optional<PendingKill> kill_;
};

}  // namespace clwatch
