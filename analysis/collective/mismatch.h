// collective-mismatch: the calls of a round ask for different things. Only a job's first is
// reported, since the later ones follow from it.
#pragma once

#include <memory>
#include <optional>

#include "analysis/collective/waits.h"
#include "analysis/findings/findings.h"

namespace clwatch::collective {

class MismatchWatch {
 public:
  // A rank has made its call of the round.
  void OnArrival(const std::shared_ptr<Round>& round, const Operation& operation);

  // Publishes or renews the finding. Returns whether it accounts for `wait`, which may be null.
  bool Review(const WaitSearch& search, const Wait* wait, Findings& findings);

  // The finding, if there is a mismatch and it accounts for `wait`. It publishes nothing.
  std::optional<Finding> Explain(const Wait& wait) const;

  bool stalls() const { return stalls_; }
  // It stalled the job, and its process has ended since.
  bool ended_badly() const { return stalls_ && owner_->end; }

 private:
  bool Causes(const Wait& wait) const;
  bool IsSettled(Nanos now) const;

  std::shared_ptr<Round> round_;            // Null while there is no mismatch.
  uint64_t later_ = 0, last_sequence_ = 0;  // The later rounds of its series that differ too.
  const Process* owner_ = nullptr;  // The process that it is published for; null until then.
  bool stalls_ = false;
};

}  // namespace clwatch::collective
