#include "analysis/job/host_waits.h"

#include <algorithm>
#include <vector>

#include "analysis/host/describe.h"
#include "analysis/host/last_words.h"
#include "analysis/host/wait_graph.h"
#include "analysis/model/times.h"

namespace clwatch::job {

HostWaits FindHostWaits(const Roster& roster, const RestoredJob& restored, Nanos spread) {
  // One look at the whole job, in which each rank is a process with one thread.
  host::HostSnapshot look;
  std::vector<uint32_t> ids;
  const Process *waiter = nullptr, *failed = nullptr;
  Nanos last_began = 0, first_seen = INT64_MAX;
  for (const Process* process : restored.job().processes) {
    const rec::RankSnapshot& snapshot = roster.ranks[process->index].snapshot;
    if (process->end) {
      if (failed == nullptr && host::IsFailure(*process->end)) failed = process;
      continue;
    }
    host::SeenThread thread = host::ThreadFrom(Decode<rec::HostThread>(snapshot.host_wait));
    // One that is at work may yet come.
    if (!thread.waits_for_ranks()) return {};
    const auto id = static_cast<uint32_t>(ids.size() + 1);
    const Nanos seen = TimeAgo(*process, snapshot.host_wait_ago);
    last_began = std::max(last_began, Elapsed(thread.still, seen));
    first_seen = std::min(first_seen, seen);
    thread.id = thread.pid = id;
    thread.holder = 0;
    thread.processes.clear();
    look.threads[id] = std::move(thread);
    look.processes[id] = {.pid = id,
                          .rank = snapshot.rank,
                          .ranks = std::min<int64_t>(roster.size, collective::kMaxRanks)};
    ids.push_back(id);
    if (waiter == nullptr) waiter = process;
  }
  // The hosts have looked at different times, so there must be one at which all were waiting.
  if (waiter == nullptr || Elapsed(last_began, first_seen) <= spread) return {};
  const Nanos age = Elapsed(last_began, restored.now());
  if (age < waiter->settings.stall_after) return {};

  host::SeenThread& first = look.threads.at(1);
  first.processes = ids;
  HostWaits waits{.waiter = waiter, .call = first.object, .stack = first.stack, .age = age};
  std::optional<host::HostStall> stall =
      host::FindHostStall(look, {1}, {.a_rank_has_failed = failed != nullptr});
  if (!stall || (stall->cause == host::RootCause::kRanksMissing && failed == nullptr)) return waits;
  stall->age = age;
  waits.finding =
      host::DescribeHostStall(look, *stall, {age, waiter->settings.WaitLimit(), failed});
  return waits;
}

}  // namespace clwatch::job
