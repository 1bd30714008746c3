#include "watchdog/job/messages.h"

#include <algorithm>

#include "base/compression.h"

namespace clwatch::exchange {

std::string EncodeHostMessage(HostMessage message) {
  std::string compressed;
  if (Compressor().Compress(message.ranks, compressed)) {
    message.raw_size = message.ranks.size();
    message.ranks = compressed;
  }
  return Encode(message);
}

std::optional<std::string> RanksIn(const HostMessage& message, size_t limit) {
  constexpr size_t kMaxRawSize = size_t{8} << 20;
  if (std::max<uint64_t>(message.raw_size, message.ranks.size()) > std::min(limit, kMaxRawSize))
    return std::nullopt;
  std::string raw(message.ranks);
  if (message.raw_size != 0 && !Decompress(message.ranks, message.raw_size, raw))
    return std::nullopt;
  return raw;
}

}  // namespace clwatch::exchange
