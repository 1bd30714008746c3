#include "trace/store/part_writer.h"

#include "trace/store/block_file.h"

namespace clwatch {

uint64_t PartSize(uint64_t max_trace) {
  return std::clamp<uint64_t>(max_trace / 8, 4 << 10, 8 << 20);
}

int PartWriter::Append(std::string_view blocks) {
  if (in_part_ >= part_size_) {
    ++part_;
    in_part_ = 0;
  }
  if (const int error = AppendBlocks(files_.Part(part_), blocks)) return error;
  in_part_ += blocks.size();
  written_ += blocks.size();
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
