// The shared-memory protocol. Each watched process has one segment:
//
//   program threads ──► chunks ──► the shim's scribe ──► outbox ──► watchdogs
//                                                           └─────► the shim's writer ──► files
//
// Chunks. A thread claims a free chunk, appends entries to it, and publishes each by storing the
// chunk's new length. When the chunk is full or the thread ends, it marks the chunk closed. Only
// the scribe reads chunks while the process lives, and it frees those that are closed and read.
//
// Outbox. The scribe merges entries into blocks and appends them to a ring of bytes, overwriting
// the oldest. Watchdogs only read it, so any number may come, stop and go. One that falls behind
// catches up from the files.
//
// Death. The process holds a flock on the segment through its mapping, so the lock ends exactly
// when the process exits, is killed or execs, whatever becomes of its pid. Whoever then takes a
// record lock on it stores what the files lack and removes the segment (salvage.h). The scribe
// moves a chunk's read position in two steps, so that an entry is stored once wherever it was
// interrupted.
//
// The process never waits for another, and nothing read here is trusted.
#pragma once

#include <atomic>
#include <string>

#include "base/clock.h"
#include "trace/store/block.h"

namespace clwatch {

inline constexpr size_t kChunkSize = 4096;
inline constexpr size_t kChunkCount = 1280;
inline constexpr size_t kOutboxSize = size_t{2} << 20;

// Precedes each payload in a chunk, unaligned.
struct EntryHeader {
  uint64_t stamp;  // Rises strictly within a thread.
  uint64_t type : 8;
  uint64_t size : 12;
  uint64_t id : 44;
};
static_assert(sizeof(EntryHeader) == 16);

struct alignas(64) ChunkState {
  static constexpr uint32_t kFree = 0;
  static constexpr uint32_t kClaimed = 1U << 30;
  static constexpr uint32_t kClosed = 1U << 31;
  static constexpr uint32_t kLengthMask = 0xffff;

  // Its thread's, from claim to close; then the scribe's.
  std::atomic<uint32_t> word;
  uint32_t thread;

  // The scribe's. The chunk has been read up to `pending` if the outbox reaches record
  // `pending_until`, and up to `consumed` otherwise.
  std::atomic<uint32_t> consumed;
  std::atomic<uint32_t> pending;
  std::atomic<uint64_t> pending_until;
};
static_assert(sizeof(ChunkState) == 64);

// Positions count all bytes ever appended. The scribe raises `tail` before it overwrites.
struct OutboxRange {
  uint64_t tail;  // The start of the oldest block.
  uint64_t head;  // The end of the newest.
};

struct SegmentHeader {
  static constexpr uint64_t kMagic = 0x3130'4d48'5357'4c43;  // "CLWSHM01"

  // Set once, `magic` last.
  uint64_t magic;
  uint32_t pid;
  uint32_t cycle_counter;  // What stamps count.
  Nanos epoch;             // Record time minus the monotonic clock.
  char folder[4096];       // The trace folder, an absolute path.

  // The scribe's, but `stored_until` is the writer's. Written through std::atomic_ref.
  alignas(8) OutboxRange outbox;
  uint64_t stored_until;  // The files hold all that they can of the outbox before this position.
  ClockReading last_drain;
};
static_assert(sizeof(SegmentHeader) == 4160);

struct Segment {
  SegmentHeader header;

  // Among the process's own threads.
  alignas(64) std::atomic<uint32_t> next_chunk;  // Where the search for a free chunk begins.
  std::atomic<uint32_t> doorbell;                // A futex: raised to wake the scribe.
  std::atomic<uint32_t> overflowing;             // Waiting for a chunk has already failed.
  std::atomic<uint64_t> lost;                    // Records dropped since the last drain.

  // The only words that another process writes while this one lives.
  std::atomic<uint32_t> stop;  // Asks --guard to stop.
  // Until this Unix time, no thread polls the driver, for a debugger's sake.
  std::atomic<uint32_t> keep_out_until;
  std::atomic<uint32_t> trim_wanted;  // Asks it to apply --max-trace to its own files.

  ChunkState states[kChunkCount];
  char chunks[kChunkCount][kChunkSize];
  char outbox[kOutboxSize];
};
static_assert(sizeof(Segment) == 4224 + kChunkCount * (64 + kChunkSize) + kOutboxSize);
static_assert(std::atomic<uint64_t>::is_always_lock_free);

inline constexpr const char* kSegmentFolder = "/dev/shm";

// A segment is named by this prefix and its process's stem.
std::string SegmentPrefix();

}  // namespace clwatch
