// Blocks: runs of records that are checked, compressed and decoded on their own. The same bytes
// go to the trace files and through shared memory. docs/trace-format.md has the layout.
#pragma once

#include <array>
#include <bit>
#include <optional>
#include <string>

#include "base/compression.h"
#include "trace/schema/record.h"

namespace clwatch {

static_assert(std::endian::native == std::endian::little);

// A block is closed once its records take this many bytes, and never holds twice as many.
inline constexpr size_t kBlockTarget = size_t{128} << 10;
inline constexpr size_t kMaxBlockBody = 2 * kBlockTarget;
// A larger payload is stored as fragments.
inline constexpr size_t kMaxWholePayload = 2048;
// No payload is larger than this.
inline constexpr size_t kMaxPayload = size_t{33} << 20;

struct BlockHeader {
  static constexpr std::string_view kMagic = "CLWB";
  enum Flags : uint32_t {
    kCompressed = 1,
    // Its records were kept from dropped history, and first_record is where that history ends.
    kThinned = 2,
  };

  char magic[4];
  uint32_t flags;
  uint32_t stored_size;  // Of the body that follows.
  uint32_t raw_size;
  uint64_t first_record;  // How many records the process wrote before these: gaps are losses.
  uint64_t body_check;
  uint32_t record_count;
  uint32_t header_check;

  size_t total_size() const { return sizeof(BlockHeader) + stored_size; }
  uint64_t end_record() const { return first_record + (flags & kThinned ? 0 : record_count); }
};
static_assert(sizeof(BlockHeader) == 40);

// The header at the start of `bytes`, if it is whole, intact and within the limits.
std::optional<BlockHeader> ParseBlockHeader(std::string_view bytes);

struct Block {
  BlockHeader header;
  std::string_view bytes;  // Header and body.
};

// The block at the start of `bytes`, if all of it is there and intact.
std::optional<Block> ParseBlock(std::string_view bytes);

struct Fragment {
  static constexpr auto kType = RecordType::kFragment;
  RecordType type{};
  uint64_t offset = 0, total = 0;
  std::string_view bytes;
  CLWATCH_FIELDS(type, offset, total, bytes)
};

// Calls `write` with the fragments of `payload`, which is the start of one of `total` bytes.
template <typename Write>
void SplitPayload(RecordType type, std::string_view payload, size_t total, Write write) {
  constexpr size_t kPiece = kMaxWholePayload - 64;
  for (size_t offset = 0; offset < payload.size(); offset += kPiece) {
    write(Fragment{type, offset, total, payload.substr(offset, kPiece)});
  }
}

// Programs repeat themselves, so a payload seen lately in the block is stored as one byte.
inline constexpr size_t kRecentPayloads = 128;

class BlockEncoder {
 public:
  explicit BlockEncoder(uint64_t first_record = 0);

  // The payload is at most kMaxWholePayload bytes, and the block is not full.
  void Add(const Record& record);

  bool empty() const { return count_ == 0; }
  bool full() const { return records_size_ + times_size_ >= kBlockTarget; }
  uint64_t end_record() const { return first_record_ + count_; }

  // Closes the block and starts the next. The bytes are valid until the next Finish.
  Block Finish(uint32_t flags = 0);

 private:
  void Reset();

  Compressor compressor_;
  std::string records_, times_, block_;
  size_t records_size_ = 0, times_size_ = 0;
  uint64_t first_record_;
  uint32_t count_ = 0;
  uint32_t thread_ = 0;
  Nanos time_ = 0;
  std::array<uint64_t, 128> ids_{};
  std::array<std::string_view, kRecentPayloads> recent_{};
};

class BlockDecoder {
 public:
  // False if the body cannot be decompressed.
  bool Open(const Block& block);
  bool Next(Record& record);

 private:
  std::string body_;
  std::string_view records_, times_;
  uint32_t thread_ = 0;
  uint64_t time_ = 0;
  std::array<uint64_t, 128> ids_{};
  std::array<std::string_view, kRecentPayloads> recent_{};
};

}  // namespace clwatch
