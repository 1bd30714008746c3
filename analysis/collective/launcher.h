// What the launcher of a job says of a process, in RANK and WORLD_SIZE or the like.
#pragma once

#include <vector>

#include "analysis/model/model.h"

namespace clwatch::collective {

struct LauncherRank {
  int64_t rank = -1, size = 0;
  bool one_host = false;
  bool cooperative = false;  // Its ranks work together, which Slurm's tasks need not.
};
LauncherRank LauncherRankOf(const Process& process);

// Those of `all` that its launcher started as other ranks, and that ran at the same time as it.
std::vector<const Process*> SiblingRanksOf(const Process& process,
                                           const std::vector<const Process*>& all);

}  // namespace clwatch::collective
