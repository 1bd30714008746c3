#include "shim/scribe/backpressure.h"

#include <utility>

#include "base/clock.h"
#include "base/doorbell.h"
#include "trace/store/part_writer.h"

namespace clwatch::shim {

Backpressure::Backpressure(uint64_t max_trace) : max_bytes_(PartSize(max_trace)) {}

void Backpressure::SetBusy(bool busy) {
  if (busy_.exchange(busy) && !busy) {
    ++idle_times_;
    Ring(blocks_read_);
  }
}

void Backpressure::BlockRead() { Ring(blocks_read_); }

void Backpressure::Pace(const BlockHeader& block) {
  // The other thread may have to read each block twice: for a checkpoint, and to trim.
  constexpr uint32_t kReadForEachPublished = 2;
  constexpr Nanos kLongestWait = 50 * kMillisecond;
  // A small block shows that the program is not at full speed.
  constexpr uint32_t kLargeBlock = 1000;
  const uint32_t idle_times = idle_times_;
  if (std::exchange(idle_times_seen_, idle_times) != idle_times || !busy_) records_ = bytes_ = 0;
  records_ += block.record_count;
  bytes_ += block.total_size();
  const uint32_t before = blocks_read_seen_;
  uint32_t read = blocks_read_;
  const bool outrun = records_ > kPartRecords || bytes_ > max_bytes_;
  if (outrun && block.record_count >= kLargeBlock && !(stalled_ && read == before)) {
    const Nanos deadline = MonotonicNow() + kLongestWait;
    for (Nanos left = kLongestWait; busy_ && read - before < kReadForEachPublished && left > 0;
         left = deadline - MonotonicNow()) {
      AwaitRing(blocks_read_, read, left);
      read = blocks_read_;
    }
    stalled_ = read == before;
  }
  blocks_read_seen_ = read;
}

}  // namespace clwatch::shim
