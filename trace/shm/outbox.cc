#include "trace/shm/outbox.h"

namespace clwatch {

void CopyOutbox(const Segment& segment, uint64_t from, uint64_t to, std::string& out) {
  out.clear();
  ForEachPiece(from, to, [&](size_t at, size_t size) { out.append(&segment.outbox[at], size); });
}

void PublishBlock(Segment& segment, std::string_view block) {
  OutboxRange& range = segment.header.outbox;
  const uint64_t head = range.head + block.size();
  uint64_t tail = range.tail;
  for (std::string oldest; head - tail > kOutboxSize;) {
    CopyOutbox(segment, tail, tail + sizeof(BlockHeader), oldest);
    const std::optional<BlockHeader> header = ParseBlockHeader(oldest);
    tail = header ? tail + header->total_size() : range.head;
  }
  std::atomic_ref(range.tail).store(tail);
  ForEachPiece(range.head, head, [&](size_t at, size_t size) {
    block.copy(&segment.outbox[at], size);
    block.remove_prefix(size);
  });
  std::atomic_ref(range.head).store(head);
}

}  // namespace clwatch
