// The ring of recent blocks in a segment (see segment.h).
#pragma once

#include "trace/shm/segment.h"

namespace clwatch {

// For the scribe alone.
void PublishBlock(Segment& segment, std::string_view block);

// Replaces `out` with the outbox's bytes from position `from` to `to`.
void CopyOutbox(const Segment& segment, uint64_t from, uint64_t to, std::string& out);

// Calls `copy` with the offset in the ring and the size of each of the range's one or two pieces.
template <typename Copy>
void ForEachPiece(uint64_t from, uint64_t to, Copy copy) {
  if (to <= from || to - from > kOutboxSize) return;
  const auto start = static_cast<size_t>(from % kOutboxSize);
  const auto size = static_cast<size_t>(to - from);
  const size_t first = std::min(size, kOutboxSize - start);
  copy(start, first);
  if (first < size) copy(0, size - first);
}

}  // namespace clwatch
