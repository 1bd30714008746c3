// The parts of a finding that show what is held up: the queue, and the chain of waits.
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/stalls/wait_graph.h"

namespace clwatch {

// A few rows around `head`, however long its queue is.
QueueExcerpt ExcerptAround(const Head& head, const std::vector<Waiter>& waiters);

// From the waiter down to the last command of its path.
std::vector<Site> ChainOf(const Process& process, const Waiter& waiter);

// Sets the finding's command or its ranked candidates, and the site where it was enqueued.
void Blame(const Process& process, const Head& head, Finding& finding);

// Where a driver that reports in batches leaves several candidates, says how to get down to one.
void AdviseOnCandidates(const Process& process, const Head& head, Finding& finding);

}  // namespace clwatch
