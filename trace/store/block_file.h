// A file of blocks: a header that names the format, then blocks to the end.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "trace/store/block.h"

namespace clwatch {

inline constexpr uint32_t kFormatVersion = 2;

std::string MakeFileHeader(uint32_t version = kFormatVersion);

// Appends to the file, making it with its header if needed. Returns an errno, or 0. No descriptor
// stays open, so a program that closes and reuses descriptors never receives our bytes.
int AppendBlocks(const std::filesystem::path& path, std::string_view blocks);

class BlockFile {
 public:
  // Problems are added to `damage`, which outlives the reader.
  BlockFile(std::filesystem::path path, std::vector<std::string>& damage);

  // The next intact block that reaches past record `skip_before`, valid until the next call. If
  // the file is `growing`, an unfinished block at its end is left for later. Throws TraceError
  // for a newer format.
  std::optional<Block> Next(bool growing, uint64_t skip_before = 0);

  uint64_t offset() const { return offset_; }

 private:
  std::optional<Block> TakeAhead();
  bool ReadFileHeader(int fd, bool growing);
  bool SeekMagic(int fd);
  void Note(const std::string& what);
  void NoteSkipped();

  std::filesystem::path path_;
  std::vector<std::string>& damage_;
  std::string buffer_;
  size_t ahead_ = 0;  // So many bytes at the end of the buffer are those from offset_ on.
  uint64_t offset_ = 0;
  std::optional<uint64_t> bad_from_;
  uint64_t suspect_until_ = 0;  // The claimed end of the last block whose body was bad.
};

}  // namespace clwatch
