// Merges the entries of a segment's chunks into blocks: for the scribe while the process lives,
// and for whoever salvages a copy of the segment once it is dead.
#pragma once

#include <functional>
#include <vector>

#include "trace/shm/segment.h"
#include "trace/store/time_steps.h"

namespace clwatch {

class Drain {
 public:
  // Receives each finished block. Its entries count as read once that has returned.
  using Sink = std::function<void(const Block&)>;

  // The outbox reaches record `published`. For `chain_size`, see BlockEncoder.
  Drain(Segment& segment, uint64_t published, size_t chain_size, Sink sink);

  // Encodes, in order, all that was published with a stamp up to `now`. A record that caused
  // another was published before the other was stamped, so no effect precedes its cause.
  // Returns how many records there were.
  size_t Collect(ClockReading now);

  // Adds a record of no thread, after those collected.
  template <typename T>
  void Add(const T& fields, Nanos time) {
    Append({T::kType, 0, time, 0, Encode(fields)});
  }

  // Finishes the block, and frees the chunks that are closed and read.
  void Flush();

  // Calls entered and not yet left, over all threads.
  int64_t open_calls() const { return open_calls_; }
  Nanos last_time() const { return times_.last(); }

 private:
  // The unread entries of one chunk.
  struct Run {
    uint64_t stamp;  // Of the first.
    uint32_t chunk, length;
  };

  bool Peek(Run run, uint32_t position, EntryHeader& entry) const;
  // Encodes its entries up to that stamp, or until the block is full. Returns how many.
  size_t EncodeRun(Run run, uint64_t until, StampScale scale);
  void Append(Record record);

  Segment& segment_;
  Sink sink_;
  BlockEncoder encoder_;
  std::vector<uint32_t> positions_;  // For each chunk, how far it has been encoded.
  std::vector<uint32_t> touched_;    // The chunks to look at in the next Flush.
  std::vector<Run> runs_;
  int64_t open_calls_ = 0;
  TimeRounder times_;
};

}  // namespace clwatch
