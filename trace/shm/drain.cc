#include "trace/shm/drain.h"

#include "trace/schema/records.h"

namespace clwatch {
namespace {

constexpr auto kLaterStamp = [](const auto& a, const auto& b) { return a.stamp > b.stamp; };

int CallsOpenedBy(const Record& record) {
  if (record.type == RecordType::kFragment) {
    const auto fragment = record.As<Fragment>();
    return fragment.offset == 0 && OpensCall(fragment.type);
  }
  return OpensCall(record.type) - (record.type == RecordType::kReturn);
}

// The outbox always holds a key block, so a watchdog can read the newest block without the files.
static_assert(kMaxChainSize + 2 * kMaxBlockBody <= kOutboxSize);

}  // namespace

Drain::Drain(Segment& segment, uint64_t published, size_t chain_size, Sink sink)
    : segment_(segment), sink_(std::move(sink)), encoder_(published, chain_size) {
  positions_.reserve(kChunkCount);
  for (const ChunkState& state : segment.states) {
    positions_.push_back(state.pending_until <= published ? state.pending : state.consumed);
  }
}

[[gnu::always_inline]] inline bool Drain::Peek(Run run, uint32_t position,
                                               EntryHeader& entry) const {
  if (position >= run.length || run.length - position < sizeof entry) return false;
  std::memcpy(&entry, &segment_.chunks[run.chunk][position], sizeof entry);
  return entry.size <= std::min<size_t>(kMaxWholePayload, run.length - position - sizeof entry);
}

size_t Drain::EncodeRun(Run run, uint64_t until, StampScale scale) {
  // Copies, which can stay in registers while the encoder writes.
  TimeRounder times = times_;
  uint32_t position = positions_[run.chunk];
  const uint32_t thread = segment_.states[run.chunk].thread;
  size_t count = 0;
  EntryHeader entry{};
  for (; !encoder_.full() && Peek(run, position, entry) && entry.stamp <= until; ++count) {
    const char* payload = &segment_.chunks[run.chunk][position] + sizeof entry;
    const auto type = static_cast<RecordType>(entry.type);
    const Nanos time = scale.TimeOf(entry.stamp);
    const Record record{type,
                        thread,
                        HasCoarseTime(type) ? times.RoundCoarsely(time) : times.Round(time),
                        entry.id,
                        {payload, static_cast<size_t>(entry.size)}};
    encoder_.Add(record);
    open_calls_ += CallsOpenedBy(record);
    position += sizeof entry + entry.size;
  }
  times_ = times;
  positions_[run.chunk] = position;
  if (touched_.empty() || touched_.back() != run.chunk) touched_.push_back(run.chunk);
  return count;
}

size_t Drain::Collect(ClockReading now) {
  SegmentHeader& header = segment_.header;
  const StampScale scale(header.last_drain, now, header.epoch);
  std::atomic_thread_fence(std::memory_order_seq_cst);  // `now` is read before any chunk.

  EntryHeader entry{};
  for (uint32_t chunk = 0; chunk < kChunkCount; ++chunk) {
    const uint32_t word = segment_.states[chunk].word.load(std::memory_order_acquire);
    if (word == ChunkState::kFree) continue;
    Run run{0, chunk, std::min<uint32_t>(word & ChunkState::kLengthMask, kChunkSize)};
    if (Peek(run, positions_[chunk], entry)) {
      run.stamp = entry.stamp;
      if (run.stamp <= now.stamp) runs_.push_back(run);
    } else if (word & ChunkState::kClosed) {
      touched_.push_back(chunk);
    }
  }

  size_t count = 0;
  std::make_heap(runs_.begin(), runs_.end(), kLaterStamp);
  while (!runs_.empty()) {
    std::pop_heap(runs_.begin(), runs_.end(), kLaterStamp);
    Run run = runs_.back();
    runs_.pop_back();
    const uint64_t until = runs_.empty() ? now.stamp : runs_.front().stamp;
    // Only before an unread entry: Flush may free the chunk once all of it is read.
    if (encoder_.full()) Flush();
    count += EncodeRun(run, until, scale);
    if (Peek(run, positions_[run.chunk], entry) && entry.stamp <= now.stamp) {
      run.stamp = entry.stamp;
      runs_.push_back(run);
      std::push_heap(runs_.begin(), runs_.end(), kLaterStamp);
    }
  }

  if (const uint64_t lost = segment_.lost.exchange(0))
    Add(rec::Loss{lost}, scale.TimeOf(now.stamp));
  header.last_drain = now;
  return count;
}

void Drain::Append(Record record) {
  record.time = times_.Round(record.time);
  if (encoder_.full()) Flush();
  encoder_.Add(record);
}

void Drain::Flush() {
  if (!encoder_.empty()) {
    for (const uint32_t chunk : touched_) {
      ChunkState& state = segment_.states[chunk];
      state.pending_until.store(encoder_.end_record(), std::memory_order_relaxed);
      state.pending.store(positions_[chunk], std::memory_order_release);
    }
    sink_(encoder_.Finish());
  }
  for (const uint32_t chunk : touched_) {
    ChunkState& state = segment_.states[chunk];
    state.consumed.store(positions_[chunk], std::memory_order_release);
    const uint32_t word = state.word.load(std::memory_order_acquire);
    if (!(word & ChunkState::kClosed) || (word & ChunkState::kLengthMask) != positions_[chunk]) {
      continue;
    }
    // Emptied before it is rewound: a salvager must never see it full and unread.
    state.word.store(ChunkState::kClaimed, std::memory_order_release);
    positions_[chunk] = 0;
    state.pending.store(0, std::memory_order_release);
    state.consumed.store(0, std::memory_order_release);
    state.word.store(ChunkState::kFree, std::memory_order_release);
    segment_.overflowing.store(0, std::memory_order_relaxed);
  }
  touched_.clear();
}

}  // namespace clwatch
