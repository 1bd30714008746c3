#include "analysis/mailbox/served_launch.h"

#include "analysis/model/times.h"

namespace clwatch::mailbox {
namespace {

constexpr size_t kMaxServedCandidates = 16;
constexpr size_t kMaxServedScanned = 4096;
// Time for the observer to look at every queue more than once.
constexpr Nanos kObserverLag = 300 * kMillisecond;

}  // namespace

ServedLaunch::ServedLaunch(const Process& process, const Call& job)
    : position_(job.position), begin_(Sane(job.begin)), end_(Sane(process.now)) {
  const std::vector<const Command*> unfinished = Unfinished(process);
  if (unfinished.empty()) {
    settled_ = true;
    return;
  }
  // Otherwise it may have ended before the job, unseen, with the right one behind it.
  const Command& first = *unfinished.front();
  const bool is_current = first.next == nullptr || first.status_seen >= begin_;
  if (unfinished.size() == 1 && is_current) Choose(process, first);
}

bool ServedLaunch::MayBeServed(const Command& command) const {
  return command.shape->variant && command.position < position_;
}

std::vector<const Command*> ServedLaunch::Unfinished(const Process& process) const {
  std::vector<const Command*> firsts, running;
  for (const auto& queue : process.queues) {
    const Command* command = queue->first_in_flight;
    bool found = false;
    for (size_t i = 0; command != nullptr && i < kMaxServedScanned; ++i, command = command->next) {
      if (command->covered || !MayBeServed(*command)) continue;
      if (command->status == rec::kRunning && command->status_seen >= begin_ &&
          command->status_since <= end_) {
        running.push_back(command);
      }
      if (!found) firsts.push_back(command);
      found = true;
    }
  }
  return running.empty() ? firsts : running;
}

void ServedLaunch::Choose(const Process& process, const Command& command) {
  launches_ = {Snapshot(process, command)};
  settled_ = true;
}

void ServedLaunch::OnCommandEnd(const Process& process, const Command& command) {
  if (settled_ || !MayBeServed(command) || command.outcome == Command::Outcome::kRejected) return;
  const bool failed = command.outcome == Command::Outcome::kFailed;
  // A launch that sampled mode did not follow may have failed first, unseen.
  if (failed && !any_unfollowed_) return Choose(process, command);
  any_unfollowed_ = any_unfollowed_ || command.unfollowed;
  if (command.measure == Command::Measure::kDevice) {
    const Nanos middle = begin_ + (end_ - begin_) / 2;
    if (command.start <= middle && middle <= EndOf(command)) return Choose(process, command);
    if (EndOf(command) < begin_ || command.start > end_) return;
  }
  if (launches_.size() == kMaxServedCandidates) launches_.erase(launches_.begin());
  launches_.push_back(Snapshot(process, command));
  settled_ = failed;
}

void ServedLaunch::OnTick(const Process& process) {
  if (Elapsed(end_, process.now) >= kObserverLag) Settle(process);
}

void ServedLaunch::Settle(const Process& process) {
  if (settled_) return;
  settled_ = true;
  // Had the process ended at once, the first of a queue might only seem unfinished.
  const bool observed = Elapsed(end_, process.now) >= kObserverLag;
  for (const Command* first : Unfinished(process)) {
    for (const Command* command = first; command != nullptr; command = command->next) {
      if (launches_.size() == kMaxServedCandidates || command->position >= position_) break;
      if (MayBeServed(*command)) launches_.push_back(Snapshot(process, *command));
      if (observed && !command->unfollowed) break;
    }
  }
}

}  // namespace clwatch::mailbox
