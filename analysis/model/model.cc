#include "analysis/model/model.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <numeric>

#include "trace/schema/misuse.h"

namespace clwatch {

Attachments::Attachments() {
  static constinit std::atomic<uint64_t> last_serial = 0;
  serial = ++last_serial;
}

uint64_t CallCounts::Total() const {
  return std::accumulate(by_row_.begin(), by_row_.end(), uint64_t{0});
}

std::vector<rec::CallCount> CallCounts::List() const {
  std::vector<rec::CallCount> made;
  for (size_t row = 0; row < by_row_.size(); ++row) {
    if (by_row_[row] != 0) made.push_back({AllApis()[row].api, by_row_[row]});
  }
  return made;
}

std::pair<bool, ApiFamily> CallCounts::Main() const {
  std::pair<bool, ApiFamily> main;
  for (const rec::CallCount& made : List()) {
    const ApiInfo& info = InfoOf(made.api);
    main = std::max(main, {info.role != Role::kQuery, info.family});
  }
  return main;
}

const Call* Process::CurrentCall(bool returned) const {
  const auto found = threads.find(current_thread);
  if (found == threads.end()) return nullptr;
  const Thread& thread = found->second;
  if (returned) return thread.returned();
  return thread.depth == 0 ? nullptr : &thread.calls().back();
}

bool Process::SawAllSince(Nanos since) const {
  return !LostRecordsSince(since) && dropped_until < since && untracked == 0 &&
         Fact(rec::kUnrecordedFunction).empty();
}

bool Process::crashed() const {
  if (!end || end->how != rec::End::How::kSignal) return false;
  const int signal = end->code;
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
         signal == SIGABRT || signal == SIGTRAP;
}

const PhaseRef& Process::PhaseOf(uint32_t thread) const {
  static const PhaseRef none;
  auto found = phases.find(thread);
  if (found == phases.end()) found = phases.find(pid);
  return found == phases.end() ? none : found->second;
}

StackRef Process::StackOf(StackId id) const {
  const auto found = stacks.find(id);
  return found == stacks.end() ? nullptr : found->second;
}

std::string_view Process::Fact(std::string_view name) const {
  const auto found = facts.find(name);
  return found == facts.end() ? std::string_view() : found->second;
}

std::string_view Process::Variable(std::string_view name) const {
  for (const std::string_view entry : environment) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('=')) {
      return entry.substr(name.size() + 1);
    }
  }
  return {};
}

// A pause is known only from the tick after it, so one that ended just before `since` is deducted
// too. That errs towards a shorter stall.
Nanos Process::AwakeSince(Nanos since) const {
  const auto later = std::ranges::upper_bound(pauses, since, {}, &std::pair<Nanos, Nanos>::first);
  const Nanos paused_before = later == pauses.begin() ? 0 : std::prev(later)->second;
  return std::max<Nanos>(0, now - since - (tick.paused - paused_before));
}

}  // namespace clwatch
