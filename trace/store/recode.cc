#include "trace/store/recode.h"

namespace clwatch {

std::string Recode(const BlockHeader& header, BlockDecoder& decoder, BlockEncoder& encoder,
                   const std::function<void(Record&)>& edit) {
  const uint32_t flags = header.flags & BlockHeader::kThinned;
  // Any other block may be a repeat, which a reader would skip and so break the new chain.
  const bool chained = header.flags & BlockHeader::kChained;
  encoder.SkipTo(header.first_record);
  std::string blocks;
  for (Record record; decoder.Next(record);) {
    if (edit) edit(record);
    if (record.payload.size() > kMaxWholePayload) continue;  // No release writes one.
    if (encoder.full()) blocks += encoder.Finish(flags, chained).bytes;
    encoder.Add(record);
  }
  return blocks.append(encoder.Finish(flags, chained).bytes);
}

}  // namespace clwatch
