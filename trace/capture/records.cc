#include "trace/capture/records.h"

#include "base/hash.h"

namespace clwatch {

uint64_t ContentHash(std::string_view bytes) {
  uint64_t hash = 0;
  for (size_t start = 0; start < bytes.size(); start += kCaptureChunk) {
    hash = ExtendContentHash(hash, Hash(bytes.substr(start, kCaptureChunk)));
  }
  return hash;
}

}  // namespace clwatch
