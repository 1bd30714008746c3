// Chooses the launches that --mode sampled follows on one in-order queue: all but those that are
// known to be short and come in a dense burst, and of those every 16th. While they are all one
// kernel, a longer list of candidates says as much, so it is every 32nd.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "trace/schema/record.h"

namespace clwatch::shim::opencl {

// Threads may race here; that only changes which launches are followed.
class LaunchPicker {
 public:
  // `work` stands for the kernel and its sizes. `dense_gap` is in the units of `stamp`.
  bool ShouldFollow(uint32_t work, uint64_t stamp, uint64_t dense_gap) {
    const bool dense = stamp - last_stamp_.load(kRelaxed) < dense_gap;
    last_stamp_.store(stamp, kRelaxed);
    const uint32_t skipped = skipped_.load(kRelaxed);
    const bool alike = skipped == 0 || skipped_work_.load(kRelaxed) == work;
    skipped_work_.store(alike ? work : 0, kRelaxed);
    const uint32_t most = alike ? kMaxSkippedAlike : kMaxSkipped;
    const bool skip = dense && skipped < most && Slot(work).load(kRelaxed) == Trusted(work);
    skipped_.store(skip ? skipped + 1 : 0, kRelaxed);
    return !skip;
  }

  // Trust takes a few short launches in a row, and one long one ends it.
  void Learn(uint32_t work, Nanos duration) {
    const uint32_t known = Slot(work).load(kRelaxed);
    const uint32_t doubted = work & ~kTrust;
    const bool continues = duration < kShort && (known & ~kTrust) == doubted;
    Slot(work).store(continues ? std::min(known + 1, Trusted(work)) : doubted, kRelaxed);
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  static constexpr uint32_t kMaxSkipped = 15, kMaxSkippedAlike = 31;
  static constexpr uint32_t kTrust = 3;  // The low bits of a slot count short launches.
  static constexpr Nanos kShort = 200 * kMicrosecond;

  static uint32_t Trusted(uint32_t work) { return work | kTrust; }
  std::atomic<uint32_t>& Slot(uint32_t work) { return slots_[(work >> 8) % slots_.size()]; }

  std::array<std::atomic<uint32_t>, 128> slots_{};
  std::atomic<uint64_t> last_stamp_ = 0;
  std::atomic<uint32_t> skipped_ = 0;
  std::atomic<uint32_t> skipped_work_ = 0;  // 0 if those skipped in a row differ.
};

}  // namespace clwatch::shim::opencl
