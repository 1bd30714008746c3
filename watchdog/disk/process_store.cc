#include "watchdog/disk/process_store.h"

#include <algorithm>

#include "base/clock.h"
#include "trace/history/checkpoints.h"
#include "trace/history/thin_notes.h"
#include "trace/shm/salvage.h"
#include "trace/store/block_file.h"
#include "trace/store/part_writer.h"
#include "trace/store/recode.h"
#include "trace/store/stored_blocks.h"

namespace clwatch {
namespace {

constexpr Nanos kShimWriteTimeout = 500 * kMillisecond;

void AwaitShimWrite(const std::string& stem, uint64_t outbox_position, Nanos deadline) {
  const std::optional<SegmentReader> segment = SegmentReader::Open(stem);
  while (segment && MonotonicNow() < deadline && segment->ProcessAlive()) {
    const std::optional<SegmentHeader> header = segment->Header();
    if (!header || header->stored_until >= outbox_position) return;
    SleepFor(kMillisecond);
  }
}

}  // namespace

// A small limit needs small parts, and so shorter chains than the process itself may write.
class ProcessStore::Copy : public PartWriter {
 public:
  Copy(ProcessFiles files, uint64_t max_trace) : PartWriter(std::move(files), max_trace) {
    if (ChainSize(max_trace) < kMaxChainSize) encoder_.emplace(0, ChainSize(max_trace));
  }

  void Store(std::string_view blocks) {
    if (!encoder_) return void(Append(blocks));
    while (const std::optional<Block> block = ParseBlock(blocks)) {
      blocks.remove_prefix(block->bytes.size());
      if (decoder_.Open(*block)) Append(Recode(block->header, decoder_, *encoder_));
    }
  }

  void WriteCheckpoints() {
    while (checkpoints_.WriteIfDue([] {})) continue;
  }

 private:
  CheckpointWriter checkpoints_{files()};
  BlockDecoder decoder_;
  std::optional<BlockEncoder> encoder_;
};

void ProcessStore::StartCopy(const std::filesystem::path& folder, uint64_t max_trace) {
  const ProcessFiles copy{folder, files_.stem};
  disk_.Append("", "", [copy](std::string_view) {
    std::error_code ignored;
    for (const uint32_t part : copy.Parts()) std::filesystem::remove(copy.Part(part), ignored);
    for (const uint32_t each : copy.Checkpoints())
      std::filesystem::remove(copy.Checkpoint(each), ignored);
    std::filesystem::remove(copy.Base(), ignored);
  });
  copy_ = std::make_shared<Copy>(copy, max_trace);
}

void ProcessStore::CopyBlock(std::string_view block) {
  if (!copy_) return;
  disk_.Append(copy_->files().Part(skips_), block,
               [copy = copy_](std::string_view blocks) { copy->Store(blocks); });
}

void ProcessStore::CopyStored(uint64_t from, uint64_t to) {
  if (!copy_) return;
  // Later blocks must not join those that are queued before this.
  ++skips_;
  disk_.Append("", "", [files = files_, copy = copy_, from, to](std::string_view) {
    StoredBlocks stored(files);
    while (const std::optional<Block> block = stored.Next(/*growing=*/true, from)) {
      if (block->header.flags & BlockHeader::kThinned) continue;
      if (block->header.first_record >= to) break;
      copy->Store(block->bytes);
    }
  });
}

void ProcessStore::SyncCopy() {
  if (!copy_) return;
  disk_.AfterAppends(copy_->files().Part(0), [copy = copy_] { copy->Sync(); });
  disk_.BesideTrimming(copy_->files().Part(0), [copy = copy_] { copy->WriteCheckpoints(); });
}

void ProcessStore::AddNote(const OwnedRecord& note, uint64_t max_trace) {
  const std::string block = EncodeNote(note);
  new_note_bytes_ += block.size();
  const bool too_many = new_note_bytes_ >= NotesSize(max_trace);
  if (too_many) new_note_bytes_ = 0;
  const auto append = [&](const ProcessFiles& files) {
    const std::filesystem::path path = files.Notes();
    disk_.Append(path, block, [path](std::string_view blocks) { AppendBlocks(path, blocks); });
    if (too_many) disk_.Append("", "", [=](std::string_view) { ThinNotes(files, max_trace); });
  };
  append(files_);
  if (copy_) append(copy_->files());
}

void ProcessStore::Sync(uint64_t outbox_position) {
  const Nanos deadline = MonotonicNow() + kShimWriteTimeout;
  disk_.AfterAppends(files_.Notes(), [files = files_, outbox_position, deadline] {
    AwaitShimWrite(files.stem, outbox_position, deadline);
    // The shim syncs each part within a second, so only the last two can need it.
    const std::vector<uint32_t> parts = files.Parts();
    for (size_t i = std::max<size_t>(parts.size(), 2) - 2; i < parts.size(); ++i) {
      SyncPath(files.Part(parts[i]));
    }
    SyncPath(files.Notes());
    SyncPath(files.folder);
  });
  SyncCopy();
}

void ProcessStore::Salvage() {
  disk_.AfterAppends("", [stem = files_.stem] {
    if (const auto segment = SegmentReader::Open(stem)) clwatch::Salvage(*segment);
  });
}

}  // namespace clwatch
