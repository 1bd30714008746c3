// One thread's way into a segment. The usual path takes no lock and makes no system call.
#pragma once

#include "base/prefetch.h"
#include "trace/shm/segment.h"

namespace clwatch {

// Trivial, so that it can live in thread-local storage without a constructor or destructor.
class Producer {
 public:
  void Attach(Segment* segment, uint32_t thread);
  // Gives the current chunk to the scribe. Writing may go on afterwards.
  void Close();

  template <typename T>
  [[gnu::always_inline]] void Write(const T& fields, uint64_t id = 0) {
    const size_t bound = MaxSize(fields);
    if (bound > kMaxWholePayload) [[unlikely]] {
      return WriteLarge(T::kType, Encode(fields), id);
    }
    if (!HasRoom(bound) && !Claim()) [[unlikely]] {
      return;
    }
    Publish(T::kType, id, Put(next_ + sizeof(EntryHeader), fields));
  }

 private:
  bool HasRoom(size_t payload) const {
    return sizeof(EntryHeader) + payload <= static_cast<size_t>(end_ - next_);
  }

  [[gnu::always_inline]] void Publish(RecordType type, uint64_t id, char* end) {
    stamp_ = std::max(stamp_ + 1, ReadStamp(cycle_counter_));
    const EntryHeader header{stamp_, static_cast<uint8_t>(type),
                             static_cast<uint64_t>(end - next_) - sizeof(EntryHeader), id};
    std::memcpy(next_, &header, sizeof header);
    next_ = end;
    // The scribe read this memory last, so it is in another core's cache.
    PrefetchForWriting(end + 2 * kCacheLine, 3 * kCacheLine);
    const auto length = static_cast<uint32_t>(kChunkSize - (end_ - next_));
    state_->word.store(ChunkState::kClaimed | length, std::memory_order_release);
  }

  // Moves to a fresh chunk, or counts the record as lost.
  bool Claim();
  bool TryClaim();
  void WriteLarge(RecordType type, std::string_view payload, uint64_t id);

  Segment* segment_ = nullptr;
  ChunkState* state_ = nullptr;
  char* next_ = nullptr;
  char* end_ = nullptr;
  uint64_t stamp_ = 0;
  uint32_t thread_ = 0;
  bool cycle_counter_ = false;
};

}  // namespace clwatch
