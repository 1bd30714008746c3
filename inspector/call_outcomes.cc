#include "inspector/call_outcomes.h"

#include <algorithm>

#include "inspector/call_fields.h"

namespace clwatch {
namespace {

bool IsOpen(const Process& process, uint32_t thread, uint64_t position) {
  const auto found = process.threads.find(thread);
  if (found == process.threads.end()) return false;
  const std::span<const Call> calls = found->second.calls();
  return std::any_of(calls.begin(), calls.end(),
                     [&](const Call& call) { return call.position == position; });
}

}  // namespace

void CallOutcomes::OnCallBegin(const Process& process, const Call& call) {
  const CallKey key = KeyOf(process, call.position);
  open_[key] = {.number = calls_++};
  unreturned_[key] = call.thread;
}

void CallOutcomes::OnCallEnd(const Process& process, const Call& call, const rec::Return& result) {
  const auto open = open_.find(KeyOf(process, call.position));
  if (open == open_.end()) return;
  unreturned_.erase(open->first);
  CallOutcome& outcome = open->second.outcome;
  outcome.returned = true;
  outcome.result = result.result;
  outcome.duration = process.now - call.begin;
  outcome.value = result.value;
  if (call.made && call.made->handle != 0) outcome.made = ObjectName(*call.made);
  SettleIfKnown(open);
}

void CallOutcomes::OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) {
  const auto open = open_.find(KeyOf(process, command.position));
  if (open != open_.end() && !command.placeholder) open->second.awaits_command = true;
}

void CallOutcomes::OnCommandEnd(const Process& process, const Command& command) {
  const auto open = open_.find(KeyOf(process, command.position));
  if (open == open_.end() || command.placeholder) return;
  open->second.awaits_command = false;
  CallOutcome& outcome = open->second.outcome;
  outcome.command = command.outcome;
  outcome.measure = command.measure;
  outcome.accuracy = command.accuracy();
  outcome.status = command.status;
  outcome.device_start = command.start;
  outcome.device_duration = command.duration;
  SettleIfKnown(open);
}

void CallOutcomes::OnGap(const Process& process, bool) {
  const CallKey last = KeyOf(process, UINT64_MAX);
  for (auto call = unreturned_.lower_bound(KeyOf(process, 0));
       call != unreturned_.end() && call->first <= last;) {
    if (IsOpen(process, call->second, std::get<2>(call->first))) {
      ++call;
      continue;
    }
    const auto open = open_.find(call->first);
    call = unreturned_.erase(call);
    open->second.outcome.lost = true;
    SettleIfKnown(open);
  }
}

void CallOutcomes::OnFinish() {
  for (const auto& [key, open] : open_) settled_(key, open.number, open.outcome);
  open_.clear();
  unreturned_.clear();
}

void CallOutcomes::SettleIfKnown(OpenCalls::iterator call) {
  const Open& open = call->second;
  if (open.awaits_command || !(open.outcome.returned || open.outcome.lost)) return;
  settled_(call->first, open.number, open.outcome);
  open_.erase(call);
}

}  // namespace clwatch
