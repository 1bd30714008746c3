// Finds the OpenCL launch that a driver's QPU job served.
//
// The shim does not ask the driver from within its own job, where it may hold any lock. But such a
// driver runs one launch at a time, so the job belongs to one of those that were unfinished when it
// returned, and their statuses and ends soon show which.
#pragma once

#include <vector>

#include "analysis/findings/finding.h"
#include "analysis/model/model.h"

namespace clwatch::mailbox {

class ServedLaunch {
 public:
  // When the job returns.
  ServedLaunch(const Process& process, const Call& job);

  void OnCommandEnd(const Process& process, const Command& command);
  void OnTick(const Process& process);
  // No more will be learnt.
  void Settle(const Process& process);

  bool settled() const { return settled_; }
  // Once settled: the launch, several if the trace does not tell which, or none.
  const std::vector<CommandRef>& launches() const { return launches_; }

 private:
  bool MayBeServed(const Command& command) const;
  // The first of each queue that may be, or only those seen running during the job if there are
  // any.
  std::vector<const Command*> Unfinished(const Process& process) const;
  void Choose(const Process& process, const Command& command);

  uint64_t position_;
  Nanos begin_, end_;
  bool settled_ = false;
  bool any_unfollowed_ = false;
  std::vector<CommandRef> launches_;
};

}  // namespace clwatch::mailbox
