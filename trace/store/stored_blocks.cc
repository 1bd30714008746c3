#include "trace/store/stored_blocks.h"

#include <sys/stat.h>
#include <unistd.h>

#include <utility>

namespace clwatch {
namespace {

// 0 if there is no such file.
uint64_t InodeOf(const std::filesystem::path& path) {
  struct stat64 status {};
  return lstat64(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

StoredBlocks::StoredBlocks(ProcessFiles files, uint32_t last_part)
    : files_(std::move(files)), last_part_(last_part) {}

// It is read at once, since trimming may replace it at any time.
bool StoredBlocks::LoadStart(const std::filesystem::path& path) {
  constexpr int kMaxAttempts = 8;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    const uint64_t inode = InodeOf(path);
    start_.clear();
    damage_.clear();
    if (inode == 0) return false;
    BlockFile file(path, damage_);
    while (const std::optional<Block> block = file.Next(/*growing=*/false))
      start_.emplace_back(block->bytes);
    earlier_bytes_ = file.offset();
    if (InodeOf(path) == inode) break;
  }
  return true;
}

std::optional<uint32_t> StoredBlocks::NextPart(bool growing) const {
  if (part_ >= last_part_) return std::nullopt;
  if (access(files_.Part(part_ + 1).c_str(), F_OK) == 0) return part_ + 1;
  // Parts are dropped oldest first, and a large job's folder is slow to list.
  if (growing && part_ != 0 && access(files_.Part(part_).c_str(), F_OK) == 0) return std::nullopt;
  const std::optional<uint32_t> next = files_.PartAfter(part_, growing);
  return next && *next <= last_part_ ? next : std::nullopt;
}

std::optional<Block> StoredBlocks::Next(bool growing, uint64_t skip_before) {
  if (!started_) {
    if (files_.checkpoint != 0 && LoadStart(files_.Checkpoint(files_.checkpoint)))
      part_ = files_.checkpoint;
    started_ = part_ != 0 || LoadStart(files_.Base());
  }
  if (!start_.empty()) {
    current_ = std::move(start_.front());
    start_.pop_front();
    return ParseBlock(current_);
  }
  while (true) {
    std::optional<Block> block = file_ ? file_->Next(/*growing=*/true, skip_before) : std::nullopt;
    if (block) return block;
    const std::optional<uint32_t> next = NextPart(growing);
    if (!next && growing) return std::nullopt;
    // This file is final now. It may have grown just before the next one was begun.
    if (file_ && (block = file_->Next(/*growing=*/false, skip_before))) return block;
    if (!next) return std::nullopt;
    earlier_bytes_ = bytes_read();
    started_ = true;
    part_ = *next;
    while (skip_before != 0 && part_ < last_part_ &&
           FirstRecordOf(files_, part_ + 1).value_or(UINT64_MAX) <= skip_before) {
      ++part_;
    }
    file_.emplace(files_.Part(part_), damage_);
  }
}

std::optional<uint64_t> FirstRecordOf(const ProcessFiles& files, uint32_t part) {
  std::vector<std::string> damage;
  BlockFile file(files.Part(part), damage);
  const std::optional<Block> block = file.Next(/*growing=*/true);
  return block ? std::optional(block->header.first_record) : std::nullopt;
}

}  // namespace clwatch
