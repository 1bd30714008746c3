#include "watchdog/processes/terminator.h"

#include <algorithm>
#include <csignal>

#include "base/clock.h"
#include "watchdog/say.h"

namespace clwatch {
namespace {

constexpr Nanos kGrace = kSecond;
constexpr Nanos kGiveUp = 10 * kSecond;

}  // namespace

Terminator::Terminator(std::function<std::vector<ProcessHandle>()> members)
    : members_(std::move(members)), known_(members_()), began_(MonotonicNow()) {
  for (const ProcessHandle& process : known_) process.Signal(SIGTERM);
}

bool Terminator::Step() {
  for (ProcessHandle& process : members_()) {
    if (std::ranges::find(known_, process.pid(), &ProcessHandle::pid) == known_.end()) {
      known_.push_back(std::move(process));
    }
  }
  std::erase_if(known_, [](const ProcessHandle& process) { return !process.Lingering(); });
  const Nanos elapsed = MonotonicNow() - began_;
  for (const ProcessHandle& process : known_) {
    if (elapsed > kGrace) process.Signal(SIGKILL);
    if (elapsed > kGiveUp) {
      Say("process " + std::to_string(process.pid()) +
          " outlives SIGKILL: it is stuck in the kernel's driver, or belongs to another user");
    }
  }
  return known_.empty() || elapsed > kGiveUp;
}

}  // namespace clwatch
