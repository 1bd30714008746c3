// Ranks that wait for each other on the host, as in gloo or MPI, when no one host has them all.
#pragma once

#include <optional>
#include <string>

#include "analysis/findings/finding.h"
#include "analysis/job/restore.h"
#include "analysis/job/roster.h"

namespace clwatch::job {

struct HostWaits {
  std::optional<Finding> finding;
  // Set if every rank that has answered is in such a wait, and has been for --stall-after.
  const Process* waiter = nullptr;
  std::string call;
  StackRef stack;
  Nanos age = 0;
};

// `spread` is how far apart the snapshots may have been taken.
HostWaits FindHostWaits(const Roster& roster, const RestoredJob& restored, Nanos spread);

}  // namespace clwatch::job
