// zstd, opened privately at run time so that none of its symbols reach a watched program.
#pragma once

#include <string>
#include <string_view>

namespace clwatch {

// Done on first use otherwise. False if zstd is missing, or older than 1.4.
bool LoadCompression();

class Compressor {
 public:
  Compressor();
  ~Compressor();
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;

  // Appends `raw`, compressed, to `out`. Returns false, and appends nothing, if that would be no
  // smaller or zstd is missing.
  bool Compress(std::string_view raw, std::string& out);

 private:
  void* context_ = nullptr;
};

// Replaces `out`. Returns false unless `stored` holds exactly `raw_size` bytes.
bool Decompress(std::string_view stored, size_t raw_size, std::string& out);

// Compresses pieces as one zstd frame, so that each can refer to the 4 MiB before it.
class StreamCompressor {
 public:
  StreamCompressor() = default;
  ~StreamCompressor();
  StreamCompressor(const StreamCompressor&) = delete;
  StreamCompressor& operator=(const StreamCompressor&) = delete;

  // Appends all that is needed to decompress `raw` to `out`. With `restart` it begins a new frame,
  // as it must at first and after a failure. A failure appends nothing.
  bool Compress(std::string_view raw, bool restart, std::string& out);

 private:
  void* context_ = nullptr;
};

// Decompresses the pieces of a StreamCompressor, all of them and in order.
class StreamDecompressor {
 public:
  StreamDecompressor() = default;
  ~StreamDecompressor();
  StreamDecompressor(const StreamDecompressor&) = delete;
  StreamDecompressor& operator=(const StreamDecompressor&) = delete;

  // As the function Decompress. After a failure, only a `restart` can succeed.
  bool Decompress(std::string_view stored, size_t raw_size, bool restart, std::string& out);

 private:
  void* context_ = nullptr;
};

}  // namespace clwatch
