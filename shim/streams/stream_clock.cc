#include "shim/streams/stream_clock.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace clwatch::shim::streams {
namespace {

// What a pair of events reads beyond the kernel between them, as PyTorch's profiler times that
// kernel on an H100: when all three were queued in advance, and besides the wait for the launch
// when the device was idle.
constexpr Nanos kOverheadWhenBusy = 3100, kOverheadWhenIdle = 2000;
// A call that took longer has loaded the kernel, or has lost the processor, perhaps after the
// device had begun. Its time counts as a wait only if the kernel ended as soon as a short one
// would.
constexpr Nanos kLongestLaunch = 20 * kMicrosecond;
constexpr Nanos kShortestCommand = 500;
// The device's clock may gain one part in so many on ours.
constexpr Nanos kDrift = 20'000;

// How much of the time between a slot's events passed before its command began, or after it ended.
// `lateness` is how long the first event was queued: what of the launch took place meanwhile did
// not keep the device waiting.
Nanos OverheadOf(const Slot& slot, Nanos between, Nanos lateness) {
  Nanos waited = slot.returned - std::max<Nanos>(slot.entered, lateness);
  if (between - waited > kLongestLaunch) waited = std::min(waited, kLongestLaunch);
  return std::max(kOverheadWhenBusy, waited + kOverheadWhenIdle);
}

}  // namespace

std::optional<StreamClock::Times> StreamClock::Read(const Runtime& runtime, Slot& slot) {
  const std::optional<Nanos> between = runtime.Between(slot.start, slot.end);
  if (!between) return std::nullopt;
  // Events tell only the time between them. Each launch ties their clock closer to ours, for it
  // cannot have started before it was made, nor end after now.
  Nanos start = slot.started;
  if (const auto gap = last_end_ ? runtime.Between(last_end_, slot.start) : std::nullopt) {
    const Nanos by_device = last_end_time_ + *gap - *gap / kDrift;
    start = std::max(start, std::min(by_device, MonotonicNow() - *between));
  }
  last_end_time_ = start + *between;
  std::swap(last_end_, slot.end);

  if (!runtime.traits().knows_event_overhead || slot.command.kind == rec::CommandKind::kCollective)
    return Times{start, *between};
  const Nanos duration = std::max(*between - OverheadOf(slot, *between, start - slot.started),
                                  std::min(*between, kShortestCommand));
  return Times{last_end_time_ - duration, duration};
}

Runtime::Event StreamClock::GiveUpEvent() { return std::exchange(last_end_, nullptr); }

}  // namespace clwatch::shim::streams
