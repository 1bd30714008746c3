// A host that does not answer. It may be down, frozen or cut off, or it may only have lost its
// watchdog, so it is never a finding by itself: only when other ranks wait, and nothing else tells
// for whom.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/collective/waits.h"
#include "analysis/findings/finding.h"
#include "analysis/job/roster.h"

namespace clwatch::job {

// The silent ranks that `wait` needs.
std::vector<const ListedRank*> SilentRanksIn(const collective::Wait& wait, const Roster& roster);

// Adds a line on the `silent` ranks to the finding. If they are `all_that_lack`, and are on few
// enough hosts for those to be the cause, they become its headline.
void AddSilentHosts(const std::vector<HostReport>& hosts, const Roster& roster,
                    const std::vector<const ListedRank*>& silent, bool all_that_lack,
                    Finding& finding);

}  // namespace clwatch::job
