#include "trace/capture/files.h"

#include <fcntl.h>

#include "base/compression.h"
#include "base/file.h"
#include "base/hash.h"
#include "trace/capture/records.h"

namespace clwatch {

namespace fs = std::filesystem;

std::optional<ChunkHeader> ChunkHeader::Parse(std::string_view bytes) {
  ChunkHeader header;
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  const bool sound = header.magic == kMagic && header.raw_size <= kCaptureChunk &&
                     header.stored_size != 0 && header.stored_size <= header.raw_size;
  return sound ? std::optional(header) : std::nullopt;
}

fs::path DataFile(const ProcessFiles& files) { return files.File("data"); }

fs::path SpoolFile(const ProcessFiles& files, uint64_t number) {
  return files.File(std::to_string(number) + ".spool");
}

std::vector<fs::path> CaptureFiles(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const fs::path extension = entry->path().extension();
    if (extension == ".data" || extension == ".spool") paths.push_back(entry->path());
  }
  return paths;
}

bool ChunkReader::Read(uint64_t hash, std::string& out) {
  if (ReadKnown(hash, out)) return true;
  // A process that still runs moves chunks from its spool files, so those are scanned first.
  paths_.clear();
  places_.clear();
  for (const fs::path& path : CaptureFiles(files_.folder)) {
    if (path.extension() == ".spool" && path.stem().stem() == files_.stem) Scan(path);
  }
  Scan(DataFile(files_));
  return ReadKnown(hash, out);
}

bool ChunkReader::ReadKnown(uint64_t hash, std::string& out) {
  const auto found = places_.find(hash);
  if (found == places_.end()) return false;
  const auto& [index, offset, header] = found->second;
  const Descriptor file = OpenRegular(paths_[index], O_RDONLY);
  if (!file) return false;
  const bool compressed = header.stored_size != header.raw_size;
  ReadAt(file.get(), offset, header.stored_size, compressed ? stored_ : out);
  if (compressed && !Decompress(stored_, header.raw_size, out)) return false;
  return Hash(out) == hash;
}

void ChunkReader::Scan(const fs::path& path) {
  const Descriptor file = OpenRegular(path, O_RDONLY);
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  if (!file || error) return;
  paths_.push_back(path);
  for (uint64_t offset = 0;;) {
    ReadAt(file.get(), offset, sizeof(ChunkHeader), stored_);
    const std::optional<ChunkHeader> header = ChunkHeader::Parse(stored_);
    offset += sizeof(ChunkHeader);
    if (!header || offset + header->stored_size > size) return;
    places_.insert_or_assign(header->hash, Place{paths_.size() - 1, offset, *header});
    offset += header->stored_size;
  }
}

}  // namespace clwatch
