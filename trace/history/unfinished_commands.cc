#include "trace/history/unfinished_commands.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace clwatch {
namespace {

// The observer's looks can time only what takes this long.
constexpr Nanos kShortestSeen = 300 * kMillisecond;
constexpr uint64_t kLongestDuration = uint64_t{1} << 53;

int32_t StateIn(const KeptRef& status) {
  return status ? status->View().As<rec::Status>().status : rec::kQueued;
}

}  // namespace

void UnfinishedCommands::Add(const KeptRef& call, const rec::Enqueue& enqueue, Handle event) {
  const LiveObjects::Object* queue = objects_.Find(enqueue.queue);
  const LiveObjects::Object* kernel = objects_.Find(enqueue.kernel);
  if (queue && queue->call != call) call->needs.push_back(queue->call);
  if (kernel) {
    if (kernel->call != call) call->needs.push_back(kernel->call);
    for (const auto& [index, arg] : kernel->args) call->needs.push_back(arg);
  }
  if (const KeptRef* phase = facts_.PhaseOf(call->thread)) call->needs.push_back(*phase);
  for (const rec::Access& access : enqueue.accesses) objects_.Need(*call, access.memory);
  for (const Handle awaited : enqueue.waits) {
    // Commands that it waits for are kept on their own account, for as long as they are unfinished.
    const LiveObjects::Object* object = objects_.Find(awaited);
    if (object && object->type != RecordType::kEnqueue) objects_.Need(*call, awaited);
  }

  const uint64_t queue_id = queue ? queue->id : 0;
  CommandTotals::Row& row =
      totals_.RowOf({.api = enqueue.api,
                     .kind = enqueue.kind,
                     .stack = enqueue.stack,
                     .queue = queue_id,
                     .global = enqueue.global,
                     .local = enqueue.local,
                     .bytes = enqueue.bytes},
                    kernel && kernel->type == RecordType::kKernel ? &kernel->code : nullptr);
  Queue& state = queues_[queue_id];
  row.Open(++state.depth);
  if (!commands_.empty() && commands_.rbegin()->first >= call->id) {
    if (const auto same = commands_.find(call->id); same != commands_.end()) {
      same->second.row->Abandon();
      Forget(same);
    }
  }
  commands_.emplace_hint(commands_.end(), call->id,
                         Command{call, nullptr, nullptr, &row, &state, enqueue.queue, event,
                                 facts_.paused(), enqueue.unfollowed});
  if (event != 0) objects_.AddEvent(event, call);
}

void UnfinishedCommands::SetStatus(KeptRef status) {
  const auto found = commands_.find(status->id);
  if (found == commands_.end()) return;
  Command& command = found->second;
  if (!command.first_status || StateIn(command.first_status) != StateIn(status))
    command.first_status = status;
  command.last_status = std::move(status);
}

UnfinishedCommands::Commands::iterator UnfinishedCommands::Forget(Commands::iterator entry) {
  const Command& command = entry->second;
  // The event of a finished command tells later records nothing.
  if (command.event != 0) objects_.ForgetEvent(command.event, command.call);
  --command.queue->depth;
  return commands_.erase(entry);
}

// Without a time from the device, one that the observer saw at the head of its queue for long has
// the host's time. The analysis measures in the same way, but knows more of each driver.
UnfinishedCommands::Commands::iterator UnfinishedCommands::End(Commands::iterator entry,
                                                               const rec::Completion& completion,
                                                               Nanos now, Kernels& kernels) {
  const Command& command = entry->second;
  CommandTotals::Row& row = *command.row;
  const int32_t state = StateIn(command.first_status);
  const Nanos earlier_end = std::exchange(command.queue->last_progress, now);
  const Nanos start = state == rec::kRunning ? command.first_status->time
                                             : std::max(command.call->time, earlier_end);
  const Nanos by_host = std::max<Nanos>(now - start, 0) - (facts_.paused() - command.paused);
  const bool may_compile = compiles_ && row.completed() == 0;
  const bool failed = completion.status < 0;
  row.End(failed, state == rec::kRunning ? by_host : 0);
  if (failed) return Forget(entry);

  ++completed_;
  const bool is_kernel = row.kind() == rec::CommandKind::kKernel;
  // Some drivers make times up: all zero, or each one more than the last.
  if (completion.duration_plus_one > 2) {
    row.AddTime(static_cast<Nanos>(std::min(completion.duration_plus_one - 1, kLongestDuration)));
  } else if (by_host >= kShortestSeen &&
             (state == rec::kRunning || (state == rec::kSubmitted && !may_compile))) {
    row.AddTime(by_host);
  } else if (is_kernel && kernels.count == 0 && !may_compile && by_host > 0 &&
             start == command.call->time && (!command.first_status || state != rec::kQueued)) {
    kernels.untimed = &row;
    kernels.duration = by_host;
  }
  kernels.count += is_kernel;
  return Forget(entry);
}

uint64_t UnfinishedCommands::Finish(const Record& record, Nanos waited) {
  const auto done = record.As<rec::Done>();
  const uint64_t before = completed_;
  Kernels kernels;
  uint64_t id = record.id;
  auto next = commands_.begin();
  for (const rec::Completion& completion : done.completions) {
    id += static_cast<uint64_t>(completion.id_step);
    if (next == commands_.end() || next->first != id) next = commands_.find(id);
    if (next != commands_.end()) next = End(next, completion, record.time, kernels);
  }
  for (next = commands_.begin(); next != commands_.end() && next->first <= done.through;) {
    const bool ended = next->second.unfollowed && next->second.queue_handle == done.queue;
    next = ended ? End(next, {}, record.time, kernels) : std::next(next);
  }
  // A kernel that ran alone, and was waited for at once or ran long, has the host's time too.
  if (kernels.count == 1 && kernels.untimed &&
      (waited >= kernels.duration / 2 || kernels.duration >= kShortestSeen))
    kernels.untimed->AddTime(kernels.duration);
  return completed_ - before;
}

// The observer names the first commands of each queue every second.
void UnfinishedCommands::ForgetLost(Nanos last_loss, Nanos now) {
  constexpr Nanos kLapse = 3 * kSecond;
  for (auto next = commands_.begin(); next != commands_.end();) {
    const Command& command = next->second;
    const Nanos named = command.last_status ? command.last_status->time : 0;
    if (command.call->time > last_loss || now - std::max(named, last_loss) < kLapse ||
        command.queue->last_progress - last_loss < kLapse) {
      ++next;
      continue;
    }
    command.row->Abandon();
    next = Forget(next);
  }
}

void UnfinishedCommands::RestoreProgress(Packed<rec::Dropped::QueueProgress> stored) {
  for (const auto& [queue, time] : stored) queues_[queue].last_progress = std::max<Nanos>(time, 0);
}

void UnfinishedCommands::ForgetQueues(const std::function<bool(uint64_t)>& alive) {
  std::erase_if(queues_,
                [&](const auto& entry) { return entry.second.depth == 0 && !alive(entry.first); });
}

void UnfinishedCommands::EmitProgress(Packer<rec::Dropped::QueueProgress>& progress) const {
  for (const auto& [id, queue] : queues_) progress.Add({id, queue.last_progress});
}

void UnfinishedCommands::ForEachRecord(const std::function<void(const KeptRef&)>& visit) const {
  for (const auto& [id, command] : commands_) {
    visit(command.call);
    visit(command.first_status);
    visit(command.last_status);
  }
}

void UnfinishedCommands::ForEach(const std::function<void(const KeptRecord&)>& visit) const {
  for (const auto& [id, command] : commands_) visit(*command.call);
}

}  // namespace clwatch
