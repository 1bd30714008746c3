#include "watchdog/disk/process_store.h"

#include <algorithm>

#include "base/clock.h"
#include "trace/shm/salvage.h"
#include "trace/store/block_file.h"
#include "trace/store/part_writer.h"
#include "trace/store/recode.h"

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

 private:
  BlockDecoder decoder_;
  std::optional<BlockEncoder> encoder_;
};

void ProcessStore::StartCopy(const std::filesystem::path& folder, uint64_t max_trace) {
  const ProcessFiles copy{folder, files_.stem};
  disk_.Append("", "", [copy](std::string_view) {
    std::error_code ignored;
    for (const uint32_t part : copy.Parts()) std::filesystem::remove(copy.Part(part), ignored);
    std::filesystem::remove(copy.Base(), ignored);
  });
  copy_ = std::make_shared<Copy>(copy, max_trace);
}

void ProcessStore::CopyBlock(std::string_view block) {
  if (!copy_) return;
  disk_.Append(copy_->files().Part(0), block,
               [copy = copy_](std::string_view blocks) { copy->Store(blocks); });
}

void ProcessStore::SyncCopy() {
  if (copy_) disk_.AfterAppends(copy_->files().Part(0), [copy = copy_] { copy->Sync(); });
}

void ProcessStore::AddNote(const OwnedRecord& note) {
  const std::string block = EncodeNote(note);
  const auto append = [&](const std::filesystem::path& path) {
    disk_.Append(path, block, [path](std::string_view blocks) { AppendBlocks(path, blocks); });
  };
  append(files_.Notes());
  if (copy_) append(copy_->files().Notes());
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
