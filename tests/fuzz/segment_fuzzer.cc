// Any bytes as what a dead process left in shared memory.
#include <cstddef>
#include <cstdlib>

#include "trace/shm/salvage.h"
#include "trace/store/record_stream.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace clwatch;
  static const auto segment = std::make_unique<Segment>();

  // The input is spread over the parts that steer a reader; the megabytes between stay zero.
  const auto fill = [&](void* part, size_t room) {
    const size_t taken = std::min(room, size);
    std::memset(part, 0, room);
    if (taken != 0) std::memcpy(part, data, taken);
    data += taken;
    size -= taken;
  };
  constexpr size_t kChunks = 3;
  fill(&segment->header.cycle_counter, sizeof(uint32_t) + sizeof(Nanos));
  fill(&segment->header.outbox, sizeof(SegmentHeader) - offsetof(SegmentHeader, outbox));
  for (size_t chunk = 0; chunk < kChunks; ++chunk) {
    fill(&segment->states[chunk], offsetof(ChunkState, pending_until) + sizeof(uint64_t));
    fill(segment->chunks[chunk], 96);
  }
  fill(segment->outbox, 4096);

  const std::string blocks = RemainingBlocks(*segment);
  RecordStream stream;
  std::string_view rest = blocks;
  while (const std::optional<Block> block = ParseBlock(rest)) {
    rest.remove_prefix(block->bytes.size());
    stream.Feed(*block);
    while (stream.Next()) continue;
  }
  if (!rest.empty()) std::abort();  // Whatever went in, what we would store is well formed.
  return 0;
}
