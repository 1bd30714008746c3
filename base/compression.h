// zstd, opened privately at run time so that none of its symbols reach a watched program.
#pragma once

#include <string>
#include <string_view>

namespace clwatch {

// Done on first use otherwise. False if zstd is missing.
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

}  // namespace clwatch
