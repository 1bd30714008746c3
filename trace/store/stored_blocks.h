// The blocks of one process as its files hold them: the base, then the parts in order.
#pragma once

#include "trace/store/block_file.h"
#include "trace/store/folder.h"

namespace clwatch {

class StoredBlocks {
 public:
  // Parts after `last_part` are left out.
  explicit StoredBlocks(ProcessFiles files, uint32_t last_part = UINT32_MAX);
  StoredBlocks(const StoredBlocks&) = delete;
  StoredBlocks& operator=(const StoredBlocks&) = delete;

  // As BlockFile::Next. While `growing`, it may be called again after it has run dry.
  std::optional<Block> Next(bool growing, uint64_t skip_before = 0);

  const std::vector<std::string>& damage() const { return damage_; }
  uint64_t bytes_read() const { return earlier_bytes_ + file_->offset(); }

 private:
  std::optional<uint32_t> NextPart(bool growing) const;

  ProcessFiles files_;
  uint32_t last_part_;
  uint32_t part_ = 0;  // 0 is the base.
  uint64_t earlier_bytes_ = 0;
  std::vector<std::string> damage_;
  std::optional<BlockFile> file_;
};

}  // namespace clwatch
