// Blocks: runs of records that are checked and compressed together. The same bytes go to the trace
// files and through shared memory. docs/trace-format.md has the layout.
//
// A program repeats its step, which is often longer than a block. So large blocks may form a chain:
// one zstd stream, in which a step that repeats takes a few bytes. Such a block decodes only after
// all earlier ones of its chain. Reading can begin at any key block.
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
// A key block follows once a chain has this many bytes, or records. Damage can cost that much.
inline constexpr size_t kMaxChainSize = size_t{1} << 20;
inline constexpr size_t kMaxChainRecords = 1'000'000;

struct BlockHeader {
  static constexpr std::string_view kMagic = "CLW2", kMagicOfFormat1 = "CLWB";
  static constexpr std::string_view kMagicPrefix = "CLW";
  enum Flags : uint32_t {
    kCompressed = 1,
    // Its records were kept from dropped history, and first_record is where that history ends.
    kThinned = 2,
    // Its records are a piece of a chain's stream: the first, if it is a key block.
    kChained = 4,
    // It, or a later block, may need blocks from before it.
    kNotKey = 8,
  };

  char magic[4];
  uint32_t flags;
  uint32_t stored_size;   // Of the body that follows.
  uint32_t raw_size;      // Of the record column; in format 1, of the body.
  uint64_t first_record;  // How many records the process wrote before these: gaps are losses.
  uint64_t body_check;
  uint32_t record_count;
  uint32_t header_check;

  bool is_format_1() const { return std::string_view(magic, sizeof magic) == kMagicOfFormat1; }
  bool is_key() const { return !(flags & kNotKey); }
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

// Loses nothing. Times take the least room if they come from a TimeRounder (time_steps.h).
class BlockEncoder {
 public:
  // A key block follows each `chain_size` bytes of blocks. With 0, each block decodes on its own.
  explicit BlockEncoder(uint64_t first_record = 0, size_t chain_size = 0);

  // The payload is at most kMaxWholePayload bytes, and the block is not full.
  void Add(const Record& record);

  bool empty() const { return count_ == 0; }
  bool full() const { return records_size_ + times_size_ >= kBlockTarget; }
  uint64_t end_record() const { return first_record_ + count_; }
  // Sets the number of the next record. The block is empty.
  void SkipTo(uint64_t record) { first_record_ = record; }

  // Closes the block and starts the next. The bytes are valid until the next Finish.
  Block Finish(uint32_t flags = 0, bool may_chain = true);

 private:
  // What has been written since the last key block, if that began a chain.
  struct Chain {
    size_t bytes = 0, blocks = 0, records = 0;
    uint32_t link = 0;  // From the check of the last block that is in its stream.
  };

  void AppendTimes();
  uint32_t AppendRecords(bool may_chain);

  Compressor compressor_;
  StreamCompressor stream_;
  size_t chain_size_;
  std::optional<Chain> chain_;
  std::string records_, times_, scratch_, block_;
  size_t records_size_ = 0, times_size_ = 0;
  uint64_t first_record_;
  uint32_t count_ = 0;
  uint32_t thread_ = 0;
  uint64_t time_ = 0;
  std::array<uint64_t, 128> ids_{};
};

// Give it all the blocks of a process, once each and in order.
class BlockDecoder {
 public:
  // False if the body cannot be decompressed, as when an earlier block of its chain is missing.
  bool Open(const Block& block);
  bool Next(Record& record);

 private:
  bool OpenFormat1(const BlockHeader& header, std::string_view body);
  bool OpenRecords(const BlockHeader& header, std::string_view stored);
  uint64_t TakePayloadAndStepOfFormat1(std::string_view& payload);

  StreamDecompressor stream_;
  std::optional<uint32_t> link_;  // What a block that continues the stream begins with.
  std::string record_bytes_, time_bytes_;
  std::string_view records_, times_;  // What is left of them.
  uint32_t thread_ = 0;
  uint64_t time_ = 0;
  std::array<uint64_t, 128> ids_{};
  bool format_1_ = false;
  std::array<std::string_view, 128> slots_{};  // The recent payloads of format 1.
};

}  // namespace clwatch
