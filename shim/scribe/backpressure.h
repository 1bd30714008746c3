// Slows the scribe, and so in the end the program, while the thread that writes checkpoints and
// trims is outrun. Otherwise the trace would grow past --max-trace. Only a program that does little
// but make calls is that fast. A thread that waits for the disk holds nothing up.
#pragma once

#include <atomic>
#include <cstdint>

#include "trace/store/block.h"

namespace clwatch::shim {

class Backpressure {
 public:
  explicit Backpressure(uint64_t max_trace);

  // These are for the thread that thins.
  void SetBusy(bool busy);
  void BlockRead();

  // For the scribe, before it publishes a block. It waits 50 ms at most.
  void Pace(const BlockHeader& block);

 private:
  const uint64_t max_bytes_;
  std::atomic<bool> busy_ = false;
  std::atomic<uint32_t> idle_times_ = 0;
  std::atomic<uint32_t> blocks_read_ = 0;  // A futex.

  // The scribe's.
  uint32_t idle_times_seen_ = 0, blocks_read_seen_ = 0;
  uint64_t records_ = 0, bytes_ = 0;  // Published since the other thread was last idle.
  bool stalled_ = false;              // It read nothing during the last wait.
};

}  // namespace clwatch::shim
