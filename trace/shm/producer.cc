#include "trace/shm/producer.h"

#include <cerrno>

#include "base/doorbell.h"

namespace clwatch {
namespace {

// A program that outruns its own scribe is slowed to its pace. If the scribe makes no room for
// this long, as on a frozen disk, records are dropped until it does.
constexpr Nanos kPatience = 500 * kMillisecond;
constexpr Nanos kPause = kMillisecond;

}  // namespace

void Producer::Attach(Segment* segment, uint32_t thread) {
  *this = {};
  segment_ = segment;
  thread_ = thread;
  cycle_counter_ = segment->header.cycle_counter != 0;
}

void Producer::Close() {
  if (state_) state_->word.fetch_or(ChunkState::kClosed, std::memory_order_release);
  state_ = nullptr;
  next_ = end_ = nullptr;
}

bool Producer::TryClaim() {
  const uint32_t ticket = segment_->next_chunk.fetch_add(1, std::memory_order_relaxed);
  if (ticket % (kChunkCount / 4) == kChunkCount / 4 - 1) Ring(segment_->doorbell);
  for (size_t step = 0; step < kChunkCount; ++step) {
    const size_t index = (ticket % kChunkCount + step) % kChunkCount;
    ChunkState& state = segment_->states[index];
    uint32_t word = state.word.load(std::memory_order_relaxed);
    if (word != ChunkState::kFree ||
        !state.word.compare_exchange_strong(word, ChunkState::kClaimed)) {
      continue;
    }
    state.thread = thread_;
    state_ = &state;
    next_ = segment_->chunks[index];
    end_ = next_ + kChunkSize;
    PrefetchForWriting(next_, 4 * kCacheLine);
    return true;
  }
  return false;
}

bool Producer::Claim() {
  Close();
  const int saved_errno = errno;
  bool claimed = TryClaim();
  // Counts sleeps, not elapsed time: a stop in a debugger must not use up the time limit.
  for (Nanos waited = 0; !claimed && !segment_->overflowing.load(); waited += kPause) {
    if (waited >= kPatience) segment_->overflowing.store(1);
    Ring(segment_->doorbell);
    Doze(kPause);
    claimed = TryClaim();
  }
  if (!claimed) segment_->lost.fetch_add(1);
  errno = saved_errno;
  return claimed;
}

void Producer::WriteLarge(RecordType type, std::string_view payload, uint64_t id) {
  payload = payload.substr(0, kMaxPayload);
  SplitPayload(type, payload, payload.size(), [&](const Fragment& fragment) {
    if (HasRoom(MaxSize(fragment)) || Claim()) {
      Publish(Fragment::kType, id, Put(next_ + sizeof(EntryHeader), fragment));
    }
  });
}

}  // namespace clwatch
