// The blocks of one process as its files hold them: the base or a checkpoint, then the parts in
// order.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "trace/store/block_file.h"
#include "trace/store/folder.h"

namespace clwatch {

class StoredBlocks {
 public:
  // It starts from ProcessFiles::checkpoint, if that is there. Parts after `last_part` are left
  // out.
  explicit StoredBlocks(ProcessFiles files, uint32_t last_part = UINT32_MAX);
  StoredBlocks(const StoredBlocks&) = delete;
  StoredBlocks& operator=(const StoredBlocks&) = delete;

  // As BlockFile::Next. While `growing`, it may be called again after it has run dry.
  std::optional<Block> Next(bool growing, uint64_t skip_before = 0);

  const std::vector<std::string>& damage() const { return damage_; }
  uint64_t bytes_read() const { return earlier_bytes_ + (file_ ? file_->offset() : 0); }

 private:
  bool LoadStart(const std::filesystem::path& path);
  std::optional<uint32_t> NextPart(bool growing) const;

  ProcessFiles files_;
  uint32_t last_part_;
  uint32_t part_ = 0;  // The last that has been opened, or that the checkpoint stands for.
  uint64_t earlier_bytes_ = 0;
  std::vector<std::string> damage_;
  bool started_ = false;
  std::deque<std::string> start_;  // The unread blocks of the base or checkpoint.
  std::string current_;
  std::optional<BlockFile> file_;
};

// How many records the process had written before that part. Empty if it has no intact block.
std::optional<uint64_t> FirstRecordOf(const ProcessFiles& files, uint32_t part);

}  // namespace clwatch
