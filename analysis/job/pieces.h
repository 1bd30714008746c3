// Splits a record into notes, and joins them again. See rec::NotePiece.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/schema/job.h"
#include "trace/store/block.h"

namespace clwatch::job {

inline std::vector<std::string> SplitIntoPieces(std::string_view whole) {
  constexpr size_t kPieceSize = kMaxWholePayload - 3 * kMaxVarintSize;
  std::vector<std::string> pieces;
  for (size_t offset = 0; offset < whole.size(); offset += kPieceSize) {
    pieces.push_back(
        Encode(rec::NotePiece{static_cast<uint32_t>(offset), static_cast<uint32_t>(whole.size()),
                              whole.substr(offset, kPieceSize)}));
  }
  return pieces;
}

class PieceJoiner {
 public:
  // The whole record, if this is its last piece and none is missing.
  std::optional<std::string> Add(const rec::NotePiece& piece) {
    constexpr size_t kMaxWhole = size_t{1} << 20;
    if (piece.offset == 0) whole_.clear();
    if (piece.offset != whole_.size() || piece.total > kMaxWhole) return std::nullopt;
    whole_ += piece.bytes;
    if (whole_.size() < piece.total) return std::nullopt;
    return std::exchange(whole_, {});
  }

 private:
  std::string whole_;
};

}  // namespace clwatch::job
