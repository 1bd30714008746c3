#include "trace/store/part_writer.h"

#include "trace/store/block_file.h"

namespace clwatch {
namespace {

// Moves past the first block.
std::optional<BlockHeader> TakeHeader(std::string_view& blocks) {
  const std::optional<BlockHeader> header = ParseBlockHeader(blocks);
  if (header) blocks.remove_prefix(std::min(header->total_size(), blocks.size()));
  return header;
}

}  // namespace

uint64_t PartSize(uint64_t max_trace) {
  return std::clamp<uint64_t>(max_trace / 8, 4 << 10, 8 << 20);
}

size_t ChainSize(uint64_t max_trace) {
  return static_cast<size_t>(std::min<uint64_t>(PartSize(max_trace) / 4, kMaxChainSize));
}

int PartWriter::Append(std::string_view blocks) {
  if (in_part_ < part_size_ && records_in_part_ < kPartRecords) return AppendToPart(blocks);
  // The part is full, but takes the rest of its chain: the next must outlive it.
  std::string_view next = blocks;
  for (std::string_view rest = blocks; const auto header = TakeHeader(rest); next = rest) {
    if (header->is_key()) break;
  }
  if (next.size() != blocks.size()) {
    const int error = AppendToPart(blocks.substr(0, blocks.size() - next.size()));
    if (error != 0 || next.empty()) return error;
  }
  ++part_;
  in_part_ = records_in_part_ = 0;
  return AppendToPart(next);
}

int PartWriter::AppendToPart(std::string_view blocks) {
  if (const int error = AppendBlocks(files_.Part(part_), blocks)) return error;
  in_part_ += blocks.size();
  written_ += blocks.size();
  while (const auto header = TakeHeader(blocks)) records_in_part_ += header->record_count;
  return 0;
}

void PartWriter::Sync() {
  const std::lock_guard lock(sync_mutex_);
  const uint64_t written = written_;
  const uint32_t last = part_;
  if (written == synced_) return;
  for (uint32_t part = std::max(synced_part_, 1U); part <= last; ++part)
    SyncPath(files_.Part(part));
  // A new file, or a new folder, survives a power cut only once its name does.
  if (last != synced_part_) SyncPath(files_.folder);
  if (synced_part_ == 0) SyncPath(files_.folder.parent_path());
  synced_part_ = last;
  synced_ = written;
}

}  // namespace clwatch
