#include "analysis/collective/occupation.h"

#include <algorithm>

#include "analysis/apis/dialect.h"
#include "analysis/findings/finding.h"

namespace clwatch::collective {
namespace {

const Command* LongWorkOf(const Process& process) {
  const Command* oldest = nullptr;
  for (const auto& queue : process.queues) {
    const Command* head = queue->first_in_flight;
    if (head == nullptr || head->status != rec::kRunning ||
        head->shape->kind == rec::CommandKind::kCollective ||
        process.AwakeSince(head->status_since) < process.settings.stall_after / 2) {
      continue;
    }
    if (oldest == nullptr || head->id < oldest->id) oldest = head;
  }
  return oldest;
}

const Call* LongCallOf(const Process& process) {
  const Call* oldest = nullptr;
  for (const auto& [id, thread] : process.threads) {
    for (const Call& call : thread.calls()) {
      if (oldest == nullptr || call.position < oldest->position) oldest = &call;
    }
  }
  const bool is_long =
      oldest != nullptr && process.AwakeSince(oldest->begin) >= process.settings.stall_after / 4;
  return is_long ? oldest : nullptr;
}

}  // namespace

Occupation OccupationOf(const Process& process) {
  if (process.restored) return process.restored->occupation;
  Occupation occupation;
  if (const Command* work = LongWorkOf(process)) {
    occupation.long_work = {work->id, work->shape->Name(), work->shape->variant,
                            MayHavePartners(*work), SiteOf(process, *work)};
  }
  if (const Call* call = LongCallOf(process)) {
    occupation.long_call = call->api;
    occupation.call_stack = process.StackOf(call->stack);
  }
  for (const auto& queue : process.queues)
    occupation.last_progress = std::max(occupation.last_progress, queue->last_progress);
  return occupation;
}

bool MayHavePartners(const Command& command) {
  return command.shape->variant && command.outcome != Command::Outcome::kRejected &&
         DialectOf(command.shape->api).has_unseen_waits;
}

}  // namespace clwatch::collective
