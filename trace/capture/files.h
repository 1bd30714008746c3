// The files that hold captured contents, beside a process's records:
//
//   STEM.N.spool   chunks as the program's threads wrote them, a few MiB in each file
//   STEM.data      the chunks of earlier spool files, compressed
//
// Both are a series of entries: a ChunkHeader and its bytes. A chunk is in a spool file before the
// call that brought it returns, and leaves it only once it is in STEM.data, so the files are whole
// however the process ends.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "trace/store/folder.h"

namespace clwatch {

struct ChunkHeader {
  static constexpr uint64_t kMagic = 0x3130'4b4e'4843'4c43;  // "CLCHNK01"
  uint64_t magic = kMagic;
  uint64_t hash = 0;  // Of the raw bytes: their name and their checksum.
  uint32_t raw_size = 0;
  uint32_t stored_size = 0;  // Equal to raw_size unless they are compressed.

  // Empty unless `bytes` begin with a sound header.
  static std::optional<ChunkHeader> Parse(std::string_view bytes);
  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }
};
static_assert(sizeof(ChunkHeader) == 24);

std::filesystem::path DataFile(const ProcessFiles& files);
std::filesystem::path SpoolFile(const ProcessFiles& files, uint64_t number);

// The capture files of every process in a folder.
std::vector<std::filesystem::path> CaptureFiles(const std::filesystem::path& folder);

class ChunkReader {
 public:
  explicit ChunkReader(ProcessFiles files) : files_(std::move(files)) {}

  // Replaces `out`. False if the chunk is missing or damaged.
  bool Read(uint64_t hash, std::string& out);

 private:
  struct Place {
    size_t file;
    uint64_t offset;
    ChunkHeader header;
  };

  bool ReadKnown(uint64_t hash, std::string& out);
  void Scan(const std::filesystem::path& path);

  ProcessFiles files_;
  std::vector<std::filesystem::path> paths_;
  std::unordered_map<uint64_t, Place> places_;
  std::string stored_;
};

}  // namespace clwatch
