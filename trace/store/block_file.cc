#include "trace/store/block_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/hash.h"
#include "trace/store/folder.h"

namespace clwatch {
namespace {

constexpr std::string_view kFileMagic = "CLWTRACE";
constexpr size_t kFileHeaderSize = 16;
constexpr size_t kMaxDamageNotes = 100;
// An idle process writes tiny blocks, and a large job has many such processes.
constexpr size_t kLeastRead = size_t{8} << 10;
// No accident leaves this much garbage inside a file; a huge foreign one is given up on here.
constexpr uint64_t kMaxGarbage = uint64_t{64} << 20;

void AppendWord(std::string& out, uint32_t word) {
  out.append(reinterpret_cast<const char*>(&word), sizeof word);
}

}  // namespace

std::string MakeFileHeader(uint32_t version) {
  std::string header(kFileMagic);
  AppendWord(header, version);
  AppendWord(header, static_cast<uint32_t>(Hash(header)));
  return header;
}

int AppendBlocks(const std::filesystem::path& path, std::string_view blocks) {
  const Descriptor file = OpenRegular(path, O_WRONLY | O_APPEND | O_CREAT);
  if (!file) return errno;
  if (lseek64(file.get(), 0, SEEK_END) != 0) return AppendWhole(file.get(), blocks);
  return AppendWhole(file.get(), MakeFileHeader().append(blocks));
}

BlockFile::BlockFile(std::filesystem::path path, std::vector<std::string>& damage)
    : path_(std::move(path)), damage_(damage) {}

void BlockFile::Note(const std::string& what) {
  if (damage_.size() < kMaxDamageNotes) damage_.push_back(path_.filename().string() + ": " + what);
}

void BlockFile::NoteSkipped() {
  if (!bad_from_) return;
  Note("damaged from byte " + std::to_string(*bad_from_) + " to byte " + std::to_string(offset_));
  bad_from_.reset();
}

bool BlockFile::ReadFileHeader(int fd, bool growing) {
  ReadAt(fd, 0, kFileHeaderSize, buffer_);
  if (buffer_.size() < kFileHeaderSize) {
    if (!growing) Note("cut off at byte " + std::to_string(buffer_.size()));
    return false;
  }
  uint32_t version = 0;
  std::memcpy(&version, &buffer_[kFileMagic.size()], sizeof version);
  if (buffer_ != MakeFileHeader(version)) {
    bad_from_ = 0;
    return true;
  }
  if (version > kFormatVersion) {
    throw TraceError(path_.string() + " is in trace format " + std::to_string(version) +
                     ", newer than format " + std::to_string(kFormatVersion) +
                     " that clwatch " CLWATCH_VERSION " reads: upgrade clwatch");
  }
  offset_ = kFileHeaderSize;
  return true;
}

// Moves to the next intact block header, or to the end of the file.
bool BlockFile::SeekMagic(int fd) {
  constexpr size_t kWindow = size_t{16} << 10;
  for (++offset_; offset_ - *bad_from_ < kMaxGarbage; offset_ += kWindow) {
    ReadAt(fd, offset_, kWindow + sizeof(BlockHeader), buffer_);
    const std::string_view window = buffer_;
    for (size_t at = 0; (at = window.find(BlockHeader::kMagicPrefix, at)) < kWindow; ++at) {
      if (!ParseBlockHeader(window.substr(at))) continue;
      offset_ += at;
      return true;
    }
    if (window.size() <= kWindow) break;
  }
  offset_ = lseek64(fd, 0, SEEK_END);
  return false;
}

std::optional<Block> BlockFile::TakeAhead() {
  const std::optional<Block> block =
      ParseBlock(std::string_view(buffer_).substr(buffer_.size() - ahead_));
  const size_t size = block ? block->bytes.size() : 0;
  ahead_ = block ? ahead_ - size : 0;
  offset_ += size;
  return block;
}

std::optional<Block> BlockFile::Next(bool growing, uint64_t skip_before) {
  if (skip_before != 0) ahead_ = 0;
  if (const std::optional<Block> block = TakeAhead()) return block;

  // Opened for each read: a trace may have more processes than we may have descriptors.
  const Descriptor file = OpenRegular(path_, O_RDONLY);
  if (!file) {
    if (errno != ENOENT) Note(std::string("cannot be read: ") + std::strerror(errno));
    return std::nullopt;
  }
  if (offset_ == 0 && !ReadFileHeader(file.get(), growing)) return std::nullopt;

  while (true) {
    ReadAt(file.get(), offset_, sizeof(BlockHeader), buffer_);
    const std::optional<BlockHeader> header = ParseBlockHeader(buffer_);
    if (header && !(header->flags & BlockHeader::kThinned) && skip_before != 0 &&
        header->end_record() <= skip_before) {
      NoteSkipped();
      offset_ += header->total_size();
      continue;
    }
    if (header)
      ReadAt(file.get(), offset_, std::max<size_t>(header->total_size(), kLeastRead), buffer_);
    if (const std::optional<Block> block = ParseBlock(buffer_)) {
      NoteSkipped();
      offset_ += block->bytes.size();
      ahead_ = buffer_.size() - block->bytes.size();
      return block;
    }

    const size_t present = buffer_.size();
    const bool unfinished = present < (header ? header->total_size() : sizeof(BlockHeader));
    if (unfinished) {
      NoteSkipped();
      if (growing || present == 0) return std::nullopt;
      Note("cut off at byte " + std::to_string(offset_ + present) + ", inside a block");
      offset_ += present;
      return std::nullopt;
    }
    if (!bad_from_) bad_from_ = offset_;
    if (header) {
      // Bytes may be missing from the body, so look for a block inside it. But only once: nested
      // false headers would make us hash the same bytes over and over.
      const uint64_t end = offset_ + header->total_size();
      if (offset_ < suspect_until_) offset_ = end - 1;
      suspect_until_ = end;
    }
    if (!SeekMagic(file.get())) {
      NoteSkipped();
      return std::nullopt;
    }
  }
}

}  // namespace clwatch
