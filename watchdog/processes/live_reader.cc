#include "watchdog/processes/live_reader.h"

#include <algorithm>
#include <vector>

#include "base/clock.h"
#include "trace/history/thinner.h"
#include "trace/shm/salvage.h"
#include "watchdog/say.h"

namespace clwatch {

LiveReader::LiveReader(ProcessFiles files, std::optional<SegmentReader> segment, Hooks hooks)
    : files_(std::move(files)), segment_(std::move(segment)), hooks_(std::move(hooks)) {}

uint32_t LiveReader::LatestStart() const {
  const std::vector<uint32_t> checkpoints = files_.Checkpoints();
  return checkpoints.empty() ? 0 : checkpoints.back();
}

uint64_t LiveReader::Skippable(uint32_t start) const try {
  const std::optional<uint32_t> part = files_.PartAfter(start, /*growing=*/true);
  const uint64_t first = part && *part > 1 ? FirstRecordOf(files_, *part).value_or(0) : 0;
  return seen_ != 0 && first > stream_->next_record() ? first - stream_->next_record() : 0;
} catch (const TraceError&) {
  return 0;  // NextStored says why.
}

bool LiveReader::SkipTo(uint32_t start) try {
  if (Skippable(start) == 0) return false;
  ProcessFiles from = files_;
  from.checkpoint = start;
  auto stored = std::make_unique<StoredBlocks>(from);
  auto stream = std::make_unique<RecordStream>();
  Thinner thinner;
  bool whole = false;
  std::optional<Block> block;
  while ((block = stored->Next(/*growing=*/true)) &&
         (block->header.flags & BlockHeader::kThinned)) {
    stream->Feed(*block);
    while (const Record* record = stream->Next()) {
      thinner.Add(*record);
      whole |= record->type == RecordType::kDropped;
    }
  }
  if (!whole || !stored->damage().empty() || stream->next_record() <= stream_->next_record())
    return false;

  hooks_.on_skip(stream_->next_record(), stream->next_record());
  thinner.EmitSkip(seen_,
                   [this](const Record& record) { skip_.emplace_back(record, record.payload); });
  if (block && stream->Feed(*block)) hooks_.on_block(block->bytes);
  stored_ = std::move(stored);
  stream_ = std::move(stream);
  return true;
} catch (const TraceError&) {
  return false;
}

std::optional<Block> LiveReader::NextStored() {
  if (unreadable_) return std::nullopt;
  try {
    const std::optional<Block> block = stored_->Next(/*growing=*/true, stream_->next_record());
    const bool after_gap = block && block->header.first_record > stream_->next_record();
    return after_gap && SkipTo(0) ? std::nullopt : block;
  } catch (const TraceError& error) {
    Say(error.what());
    unreadable_ = true;
    return std::nullopt;
  }
}

std::optional<Block> LiveReader::NextBlock() {
  if (segment_ && unread_.empty()) {
    segment_->ReadOutbox(position_, buffer_);
    if (buffer_.empty()) buffer_.swap(salvaged_);
    unread_ = buffer_;
  }
  const std::optional<Block> block = ParseBlock(unread_);
  if (!block) {
    const bool garbled = !std::exchange(unread_, {}).empty();
    return !segment_ || dead_ || garbled ? NextStored() : std::nullopt;
  }
  if (block->header.first_record > stream_->next_record()) {
    if (std::optional<Block> earlier = NextStored(); earlier || skipping()) return earlier;
  }
  unread_.remove_prefix(block->bytes.size());
  return block;
}

const Record* LiveReader::NextOfSkip() {
  current_ = std::move(skip_.front());
  skip_.pop_front();
  current_.first.payload = current_.second;
  return &current_.first;
}

const Record* LiveReader::Next() {
  // Bounded, or a process that kept rewriting its segment could hold the watchdog here.
  constexpr int kMaxBlocks = 100000;
  for (int blocks = 0; blocks < kMaxBlocks; ++blocks) {
    if (const Record* record = skipping() ? NextOfSkip() : stream_->Next()) {
      seen_ = std::max(seen_, record->time);
      return record;
    }
    const std::optional<Block> block = NextBlock();
    if (!block && !skipping()) break;
    if (!block) continue;
    // Beginning at a base is a skip too.
    if ((block->header.flags & BlockHeader::kThinned) && stream_->next_record() == 0)
      hooks_.on_skip(0, block->header.first_record);
    if (stream_->Feed(*block)) hooks_.on_block(block->bytes);
  }
  return nullptr;
}

void LiveReader::AwaitRelease() {
  constexpr Nanos kLongest = 2 * kSecond;
  if (!segment_ || std::exchange(awaited_, true)) return;
  const Nanos start = MonotonicNow();
  while (segment_->ProcessAlive() && MonotonicNow() - start < kLongest) SleepFor(kMillisecond);
}

bool LiveReader::NoticeDeath() {
  if (dead_ || !segment_ || segment_->ProcessAlive()) return dead_;
  // A segment is removed only once the files hold all of it.
  const std::optional<SegmentReader> left = SegmentReader::Open(files_.stem);
  if (const std::unique_ptr<Segment> copy = left ? left->Copy() : nullptr) {
    salvaged_ = RemainingBlocks(*copy);
  }
  dead_ = true;
  return true;
}

}  // namespace clwatch
