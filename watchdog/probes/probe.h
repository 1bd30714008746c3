// A probe is one look at a job that seems stuck. It stores what it sees as a snapshot
// (snapshot.h), which the rules then read like any other record. verdict/escalation.h decides when
// probes run.
#pragma once

#include <functional>
#include <memory>

#include "analysis/findings/finding.h"
#include "base/nanos.h"

namespace clwatch {

// A look that is under way. No method may block: use a thread (background.h) or a child process.
// It is destroyed once it is done, has timed out, or is no longer wanted, and must then leave
// nothing stopped.
class Probe {
 public:
  virtual ~Probe() = default;

  // Called each round, with the finding as it is now. True when done.
  virtual bool Poll(const Finding& finding, Nanos now) = 0;

  virtual void OnTimeout() {}
};

struct ProbeType {
  enum class When : uint8_t {
    kBeforeAnnouncing,  // For each stall that is not ignored, notes included.
    kBeforeKilling,     // After --on-finding has had its turn with the living process.
  };

  When when{};
  // Such a probe runs only for a hang that is to be killed, and after the harmless probes of the
  // same `when`. Once it has started, the process is killed whatever becomes of the finding.
  bool ends_program = false;
  Nanos timeout = 0;
  // Null if the probe does not apply to that finding.
  std::function<std::unique_ptr<Probe>(const Finding&)> start;
  // It only waits for the verdict of the whole job, to which the other probes add.
  bool asks_other_hosts = false;
};

}  // namespace clwatch
