#include "trace/store/block.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "base/hash.h"
#include "trace/store/time_steps.h"

namespace clwatch {
namespace {

constexpr uint8_t kThreadChange = 0;  // In place of a type.
constexpr uint8_t kHasId = 0x80;      // In the type byte.
constexpr uint64_t kExactStep = 0;    // In place of a StepCode.

#ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr size_t kWorthCompressing = 128;
#else
constexpr size_t kWorthCompressing = SIZE_MAX;  // Changed bytes would only exercise zstd.
#endif
// A process that hangs writes only smaller blocks, so its last word survives damage before it.
constexpr size_t kWorthChaining = 512;
// About a minute of the scribe's blocks: what damage can cost a process that records little.
constexpr size_t kMaxChainBlocks = 1500;

// Later times are refused, so that no arithmetic on them overflows.
constexpr uint64_t kTimeMask = (uint64_t{1} << 62) - 1;

uint32_t HeaderCheck(const BlockHeader& header) {
  return static_cast<uint32_t>(
      Hash({reinterpret_cast<const char*>(&header), offsetof(BlockHeader, header_check)}));
}

// A chained block names the one before it in the stream by this.
uint32_t LinkTo(const BlockHeader& header) { return static_cast<uint32_t>(header.body_check); }

bool TakeWord(std::string_view& in, uint32_t& word) {
  if (in.size() < sizeof word) return false;
  std::memcpy(&word, in.data(), sizeof word);
  in.remove_prefix(sizeof word);
  return true;
}

// Many payloads are a little too long for the quick ways of PutBytes.
char* PutPayload(char* out, std::string_view payload) {
  const size_t size = payload.size();
  if (size <= 8 || size > 16) return PutBytes(out, payload);
  std::memcpy(out, payload.data(), 8);
  std::memcpy(out + size - 8, payload.data() + size - 8, 8);
  return out + size;
}

uint64_t TakeStep(std::string_view& times) {
  const uint64_t code = TakeVarint(times);
  return code != kExactStep ? StepOfCode(code) : static_cast<uint64_t>(UnZigZag(TakeVarint(times)));
}

uint8_t TakeByte(std::string_view& in) {
  if (in.empty()) return 0;
  const auto byte = static_cast<uint8_t>(in.front());
  in.remove_prefix(1);
  return byte;
}

}  // namespace

std::optional<BlockHeader> ParseBlockHeader(std::string_view bytes) {
  BlockHeader header;
  const bool has_magic =
      bytes.starts_with(BlockHeader::kMagic) || bytes.starts_with(BlockHeader::kMagicOfFormat1);
  if (bytes.size() < sizeof header || !has_magic) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  const bool plausible = header.stored_size <= kMaxBlockBody && header.raw_size <= kMaxBlockBody &&
                         header.first_record <= kTimeMask;
#ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  if (header.header_check != HeaderCheck(header)) return std::nullopt;
#endif
  return plausible ? std::optional(header) : std::nullopt;
}

std::optional<Block> ParseBlock(std::string_view bytes) {
  const std::optional<BlockHeader> header = ParseBlockHeader(bytes);
  if (!header || bytes.size() < header->total_size()) return std::nullopt;
  bytes = bytes.substr(0, header->total_size());
#ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  if (Hash(bytes.substr(sizeof(BlockHeader))) != header->body_check) return std::nullopt;
#endif
  return Block{*header, bytes};
}

BlockEncoder::BlockEncoder(uint64_t first_record, size_t chain_size)
    : chain_size_(std::min(chain_size, kMaxChainSize)),
      records_(kBlockTarget + 2 * kMaxWholePayload, '\0'),
      times_(kBlockTarget, '\0'),
      first_record_(first_record) {}

void BlockEncoder::Add(const Record& record) {
  char* out = records_.data() + records_size_;
  if (record.thread != thread_) {
    *out++ = kThreadChange;
    out = PutVarint(out, thread_ = record.thread);
  }
  const uint8_t type = static_cast<uint8_t>(record.type) & ~kHasId;
  *out++ = static_cast<char>(type | (record.id != 0 ? kHasId : 0));
  if (record.id != 0) {
    out = Put(out, static_cast<int64_t>(record.id - ids_[type]));
    ids_[type] = record.id;
  }
  const uint64_t step = static_cast<uint64_t>(record.time) - time_;
  // Other records have such a step only by chance, and marking that would spoil their repetition.
  const bool has_entry = step != 1 || !HasCoarseTime(record.type);
  out = PutVarint(out, record.payload.size() << 1 | (has_entry ? 1 : 0));
  records_size_ = PutPayload(out, record.payload) - records_.data();

  if (has_entry) {
    const uint64_t code = StepCode(step);
    out = PutVarint(times_.data() + times_size_, code);
    if (code == kExactStep) out = Put(out, static_cast<int64_t>(step));
    times_size_ = out - times_.data();
  }
  time_ += step;
  ++count_;
}

// Times never repeat, so they stay out of the chain, where they would break up its matches.
void BlockEncoder::AppendTimes() {
  const std::string_view raw(times_.data(), times_size_);
  scratch_.clear();
  const bool compressed = raw.size() >= kWorthCompressing && compressor_.Compress(raw, scratch_);
  block_ += Encode(uint64_t{raw.size()});
  block_ += Encode(compressed ? std::string_view(scratch_) : raw);
}

// Returns the flags that say how they are stored.
uint32_t BlockEncoder::AppendRecords(bool may_chain) {
  const std::string_view raw(records_.data(), records_size_);
  const size_t start = block_.size();
  may_chain = may_chain && raw.size() >= kWorthChaining;
  if (!may_chain || !chain_) {
    const bool compressed = raw.size() >= kWorthCompressing && compressor_.Compress(raw, block_);
    // A step that repeats so often within a block that a record takes 1.5 bytes needs no chain,
    // and is quicker to store without.
    if (compressed && (!may_chain || block_.size() - start <= count_ * 3 / 2))
      return BlockHeader::kCompressed;
    block_.resize(start);
  }
  if (may_chain) {
    if (chain_) block_.append(reinterpret_cast<const char*>(&chain_->link), sizeof chain_->link);
    if (stream_.Compress(raw, /*restart=*/!chain_, block_)) return BlockHeader::kChained;
    block_.resize(start);
    chain_.reset();
  }
  block_ += raw;
  return 0;
}

Block BlockEncoder::Finish(uint32_t flags, bool may_chain) {
  BlockHeader header{};
  block_.assign(sizeof header, '\0');
  AppendTimes();
  flags |= AppendRecords(may_chain && chain_size_ != 0 && !(flags & BlockHeader::kThinned));
  if (chain_) flags |= BlockHeader::kNotKey;

  BlockHeader::kMagic.copy(header.magic, sizeof header.magic);
  header.flags = flags;
  header.stored_size = static_cast<uint32_t>(block_.size() - sizeof header);
  header.raw_size = static_cast<uint32_t>(records_size_);
  header.first_record = first_record_;
  header.body_check = Hash(std::string_view(block_).substr(sizeof header));
  header.record_count = count_;
  header.header_check = HeaderCheck(header);
  std::memcpy(block_.data(), &header, sizeof header);

  if (flags & BlockHeader::kChained) {
    if (!chain_) chain_ = Chain{};
    chain_->link = LinkTo(header);
  }
  if (chain_) {
    chain_->bytes += block_.size();
    chain_->records += count_;
    if (++chain_->blocks == kMaxChainBlocks || chain_->bytes >= chain_size_ ||
        chain_->records >= kMaxChainRecords)
      chain_.reset();
  }
  first_record_ = header.end_record();
  records_size_ = times_size_ = 0;
  count_ = thread_ = 0;
  time_ = 0;
  ids_ = {};
  return {header, block_};
}

bool BlockDecoder::Open(const Block& block) {
  records_ = times_ = {};
  thread_ = 0;
  time_ = 0;
  ids_ = {};
  format_1_ = block.header.is_format_1();
  std::string_view body = block.bytes.substr(sizeof(BlockHeader));
  if (format_1_) return OpenFormat1(block.header, body);

  const uint64_t times_size = TakeVarint(body);
  std::string_view times;
  Take(body, times);
  if (times.size() == times_size) {
    time_bytes_ = times;
  } else if (times_size > kMaxBlockBody || !Decompress(times, times_size, time_bytes_)) {
    return false;
  }
  if (!OpenRecords(block.header, body)) return false;
  records_ = record_bytes_;
  times_ = time_bytes_;
  return true;
}

bool BlockDecoder::OpenRecords(const BlockHeader& header, std::string_view stored) {
  if (header.flags & BlockHeader::kChained) {
    uint32_t link = 0;
    if (!header.is_key() && (!TakeWord(stored, link) || link != link_)) return false;
    link_.reset();
    if (stream_.Decompress(stored, header.raw_size, /*restart=*/header.is_key(), record_bytes_))
      link_ = LinkTo(header);
    return link_.has_value();
  }
  if (header.flags & BlockHeader::kCompressed)
    return Decompress(stored, header.raw_size, record_bytes_);
  record_bytes_ = stored;
  return true;
}

// Its two columns are compressed together, after the size of the first.
bool BlockDecoder::OpenFormat1(const BlockHeader& header, std::string_view body) {
  slots_ = {};
  if (!OpenRecords(header, body)) return false;
  body = record_bytes_;
  uint32_t records_size = 0;
  if (!TakeWord(body, records_size) || records_size > body.size()) return false;
  records_ = body.substr(0, records_size);
  times_ = body.substr(records_size);
  return true;
}

uint64_t BlockDecoder::TakePayloadAndStepOfFormat1(std::string_view& payload) {
  constexpr uint8_t kNewPayload = 0x80;
  const uint8_t byte = TakeByte(records_);
  std::string_view& slot = slots_[byte % slots_.size()];
  if (byte & kNewPayload) Take(records_, slot);
  payload = slot;
  return static_cast<uint64_t>(UnZigZag(TakeVarint(times_)));
}

bool BlockDecoder::Next(Record& record) {
  std::string_view in = records_;  // A copy stays in registers.
  if (in.empty()) return false;
  uint8_t type = TakeByte(in);
  if (type == kThreadChange) [[unlikely]] {
    Take(in, thread_);
    type = TakeByte(in);
  }
  record.id = 0;
  if (type & kHasId) {
    type &= ~kHasId;
    record.id = ids_[type] += static_cast<uint64_t>(UnZigZag(TakeVarint(in)));
  }
  if (format_1_) [[unlikely]] {
    records_ = in;
    time_ += TakePayloadAndStepOfFormat1(record.payload);
  } else {
    const uint64_t sized = TakeVarint(in);
    const auto size = static_cast<size_t>(std::min<uint64_t>(sized >> 1, in.size()));
    record.payload = {in.data(), size};
    records_ = {in.data() + size, in.size() - size};
    time_ += sized & 1 ? TakeStep(times_) : 1;
  }
  record.type = static_cast<RecordType>(type);
  record.thread = thread_;
  record.time = static_cast<Nanos>(time_ & kTimeMask);
  return true;
}

}  // namespace clwatch
