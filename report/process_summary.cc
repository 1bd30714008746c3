#include "report/process_summary.h"

#include <algorithm>

#include "analysis/collective/launcher.h"
#include "analysis/host/last_words.h"
#include "base/notation.h"
#include "base/units.h"
#include "report/words/wording.h"

namespace clwatch {

ProcessSummary::ProcessSummary(const Process& of)
    : process(&of), rank(RankOf(of)), calls(of.calls.Total()), trimmed(of.dropped_until != 0) {
  for (const auto& [id, thread] : of.threads) {
    callbacks += thread.callbacks.size();
    for (const Call& call : thread.calls()) {
      open_calls.push_back({id, call.api, of.now - call.begin, of.StackOf(call.stack)});
    }
  }
  std::ranges::sort(open_calls, {}, [](auto& call) { return std::pair(-call.age, call.thread); });
  for (const auto& queue : of.queues) {
    if (queue->first_in_flight == nullptr) continue;
    BusyQueue& busy = busy_queues.emplace_back(BusyQueue{Snapshot(of, *queue->first_in_flight)});
    for (const Command* next = queue->first_in_flight; next != nullptr; next = next->next) {
      if (!next->covered) ++busy.commands;
    }
  }
}

std::optional<int64_t> RankOf(const Process& process) {
  const int64_t rank = collective::LauncherRankOf(process).rank;
  return rank >= 0 ? std::optional(rank) : std::nullopt;
}

std::string Identify(const Process& process) {
  std::string name = "pid " + std::to_string(process.pid);
  if (!process.host.empty()) name += " on " + process.host;
  const std::optional<int64_t> rank = RankOf(process);
  return rank ? "rank " + std::to_string(*rank) + " (" + name + ")" : name;
}

std::string_view EndingName(const Process& process) {
  constexpr std::string_view kByHow[] = {"cut-off", "died",   "exited",
                                         "signal",  "killed", "replaced"};
  if (!process.end) return "running";
  const auto how = static_cast<size_t>(process.end->how);
  return kByHow[how < std::size(kByHow) ? how : 0];
}

std::string DescribeEnding(const Process& process) {
  using How = rec::End::How;
  std::string after = " after " + FormatDuration(process.now - process.started);
  if (const ScriptException* exception = host::FatalExceptionOf(process)) {
    after += Worded({"host.with-exception"_phrase,
                     {{"exception", host::NameException(*exception)},
                      {"place", IfAny(host::PlaceOf(*exception->stack))}}},
                    ApiFamily{});
  }
  if (!process.end)
    return (process.exiting_since == 0 ? "still running; its last record came" : "exiting") + after;
  switch (process.end->how) {
    case How::kDied:
      return "died without exiting" + after;
    case How::kExited:
      return "exited with status " + std::to_string(process.end->code) + after;
    case How::kSignal:
      return "ended by " + SignalName(process.end->code) + after;
    case How::kKilled:
      return "killed by clwatch" + after;
    case How::kReplaced:
      return "replaced by exec" + after;
    default:
      return "its trace is cut off" + after +
             " (a power cut, a frozen machine, a full disk or a partial copy)";
  }
}

}  // namespace clwatch
