// The records of one process as they come: through its segment, and from its files for what the
// outbox no longer holds or when there is no segment. A reader that has fallen behind can skip to a
// checkpoint, and does so by itself where --max-trace has dropped what it has yet to read.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "trace/shm/shared_segment.h"
#include "trace/store/record_stream.h"
#include "trace/store/stored_blocks.h"

namespace clwatch {

class LiveReader {
 public:
  struct Hooks {
    // Gets each block before its records are read.
    std::function<void(std::string_view)> on_block;
    // Gets the numbers of the first record that is skipped, and of the next that is not.
    std::function<void(uint64_t, uint64_t)> on_skip;
  };
  LiveReader(ProcessFiles files, std::optional<SegmentReader> segment, Hooks hooks);

  // Null if there is none for now. The record is valid until the next call.
  const Record* Next();

  // How many records SkipAhead would leave out.
  uint64_t Skippable() const { return Skippable(LatestStart()); }
  // Goes on from the latest checkpoint, with a rec::Skip. The last record is no longer valid.
  void SkipAhead() { SkipTo(LatestStart()); }
  // Whether the next record is one of those that stand for skipped history.
  bool skipping() const { return !skip_.empty(); }

  // If the segment's process has gone, copies what it left there; Next then gives the rest.
  // Returns whether it has gone. Without a segment we cannot tell, and say no.
  bool NoticeDeath();

  // For a process known to have ended: another reader may hold its segment's lock for a moment.
  void AwaitRelease();

  bool AskToStop() const { return segment_ && segment_->AskToStop(); }
  void KeepOutOfDriver(bool wanted) const {
    if (segment_) segment_->KeepOutOfDriver(wanted);
  }
  bool has_segment() const { return segment_.has_value(); }
  const std::string& segment_name() const { return segment_->name(); }
  const ProcessFiles& files() const { return files_; }
  uint64_t outbox_position() const { return position_; }

 private:
  std::optional<Block> NextBlock();
  std::optional<Block> NextStored();
  const Record* NextOfSkip();
  // A start is a checkpoint's number, or 0 for the base.
  uint32_t LatestStart() const;
  uint64_t Skippable(uint32_t start) const;
  bool SkipTo(uint32_t start);

  ProcessFiles files_;
  std::optional<SegmentReader> segment_;
  std::unique_ptr<StoredBlocks> stored_ = std::make_unique<StoredBlocks>(files_);
  std::unique_ptr<RecordStream> stream_ = std::make_unique<RecordStream>();
  Hooks hooks_;
  uint64_t position_ = 0;  // In the outbox.
  std::string buffer_, salvaged_;
  std::string_view unread_;                          // Within buffer_.
  Nanos seen_ = 0;                                   // The latest time of any record so far.
  std::deque<std::pair<Record, std::string>> skip_;  // With their payloads.
  std::pair<Record, std::string> current_;
  bool dead_ = false;
  bool awaited_ = false;
  bool unreadable_ = false;
};

}  // namespace clwatch
