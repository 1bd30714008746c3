// Keeps the process's trace on the disk, with two threads so that neither holds up the scribe: one
// writes (block_writer.h), and the other syncs, writes checkpoints and applies --max-trace.
#pragma once

#include "shim/scribe/backpressure.h"
#include "shim/scribe/block_writer.h"
#include "trace/shm/segment.h"
#include "trace/store/part_writer.h"

namespace clwatch::shim {

class Store {
 public:
  Store(Segment& segment, const ProcessFiles& files, uint64_t max_trace);

  bool Start();

  // These are for the scribe.
  void Publish(const Block& block) {
    backpressure_.Pace(block.header);
    blocks_.Publish(block);
  }
  void SyncSoon() { blocks_.SyncWhenWritten(); }
  // These two wait for the disk.
  void WriteRest() { blocks_.Close(); }
  void SyncNow() { writer_.Sync(); }

 private:
  void SyncAndTrim();
  void SyncIfDue();

  Segment& segment_;
  PartWriter writer_;
  BlockWriter blocks_;
  const uint64_t max_trace_;
  Backpressure backpressure_{max_trace_};
  bool began_default_trace_ = false;
  std::atomic<uint32_t> sync_requests_ = 0;  // A futex.
  uint32_t requests_served_ = 0;
  Nanos synced_at_ = 0;
};

}  // namespace clwatch::shim
