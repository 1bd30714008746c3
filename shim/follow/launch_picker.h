// Chooses the commands that are timed, where each time costs several microseconds, and those that
// --mode sampled follows.
//
// While commands are few it times them all. Otherwise it times every long launch, a limited number
// of launches that it has not seen before, and a random share of all commands. Of the rest, --mode
// sampled follows every 16th; or every 32nd while they are all the same kernel, since the
// candidates for a hang are then alike.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "base/nanos.h"

namespace clwatch::shim {

// Threads may race here; that only changes which commands are chosen.
class LaunchPicker {
 public:
  // A launch counts as long from `long_from` on.
  explicit LaunchPicker(Nanos long_from) : long_from_(long_from) {}

  // The `work` of a launch, from any number that stands for its kernel and sizes.
  static uint32_t WorkOf(uint64_t identity) {
    return (static_cast<uint32_t>(identity * 0x9e3779b97f4a7c15 >> 32) | 2) & ~kLong;
  }

  // Call it once for each command. `work` is 0 for one that is no launch.
  bool IsWorthTiming(uint32_t work) {
    if (IsInShare()) return true;
    if (work == 0) return false;
    const uint32_t known = Slot(work).load(kRelaxed);
    if ((known & ~kLong) == work) return (known & kLong) != 0;
    const uint32_t left = new_left_.load(kRelaxed);
    if (left != 0) new_left_.store(left - 1, kRelaxed);
    return left != 0;
  }

  bool ShouldFollow(uint32_t work, bool wanted) {
    const uint32_t skipped = skipped_.load(kRelaxed);
    const bool alike = skipped == 0 || skipped_work_.load(kRelaxed) == work;
    skipped_work_.store(alike ? work : 0, kRelaxed);
    const bool skip = !wanted && skipped < (alike ? kMaxSkippedAlike : kMaxSkipped);
    skipped_.store(skip ? skipped + 1 : 0, kRelaxed);
    return !skip;
  }

  void Learn(uint32_t work, Nanos duration) {
    const uint32_t known = duration < long_from_ ? work : work | kLong;
    // A store takes the line from the core that launches.
    if (Slot(work).load(kRelaxed) != known) Slot(work).store(known, kRelaxed);
  }

  // At each look of the observer. The rate decays slowly, so that a host which enqueues in bursts
  // still counts as busy.
  void NextPeriod() {
    const uint32_t last = last_count_.load(kRelaxed);
    last_count_.store(std::max(count_.exchange(0, kRelaxed), last - last / 4), kRelaxed);
    new_left_.store(std::min(new_left_.load(kRelaxed) + kNewInPeriod, kMostNew), kRelaxed);
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  // Commands in one period. The share is larger at first, so that a short run has enough times.
  static constexpr uint32_t kTimeAllUpTo = 160, kFirstShare = 24, kShare = 8;
  static constexpr uint32_t kInFirstShare = 4096;
  static constexpr uint32_t kMaxSkipped = 15, kMaxSkippedAlike = 31;
  static constexpr uint32_t kMostNew = 256, kNewInPeriod = 8;
  static constexpr uint32_t kLong = 1;

  bool IsInShare() {
    const uint32_t count = count_.load(kRelaxed) + 1;
    count_.store(count, kRelaxed);
    const uint32_t rate = std::max(count, last_count_.load(kRelaxed));
    if (rate <= kTimeAllUpTo) return true;
    // At random, since any fixed stride would keep in step with some loop.
    const uint32_t random = random_.load(kRelaxed) * 1664525 + 1013904223;
    random_.store(random, kRelaxed);
    const uint32_t left = first_share_left_.load(kRelaxed);
    if ((uint64_t{random} * rate) >> 32 >= (left != 0 ? kFirstShare : kShare)) return false;
    if (left != 0) first_share_left_.store(left - 1, kRelaxed);
    return true;
  }

  std::atomic<uint32_t>& Slot(uint32_t work) { return slots_[(work >> 8) % slots_.size()]; }

  const Nanos long_from_;
  std::atomic<uint32_t> count_ = 0, last_count_ = 0, random_ = 0x9e3779b9;
  std::atomic<uint32_t> new_left_ = kMostNew, first_share_left_ = kInFirstShare;
  std::atomic<uint32_t> skipped_ = 0;
  std::atomic<uint32_t> skipped_work_ = 0;  // 0 if those skipped in a row differ.
  std::array<std::atomic<uint32_t>, 512> slots_{};
};

}  // namespace clwatch::shim
