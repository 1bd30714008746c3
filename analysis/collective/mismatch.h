// Ranks that meet in a round, but ask for different things.
#pragma once

#include "analysis/collective/job.h"
#include "analysis/findings/finding.h"

namespace clwatch::collective {

bool AskAlike(const Operation& a, const Operation& b);

// The operations of the round by what they ask for, the commonest first.
using Camps = std::vector<std::vector<const Operation*>>;
Camps CampsOf(const Round& round);

// The collective-mismatch finding for two camps or more. `later` rounds differed too.
Finding DescribeMismatch(const Round& round, const Camps& camps, uint64_t later);

}  // namespace clwatch::collective
