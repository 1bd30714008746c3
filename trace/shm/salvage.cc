#include "trace/shm/salvage.h"

#include "trace/schema/records.h"
#include "trace/shm/drain.h"
#include "trace/shm/outbox.h"
#include "trace/store/block_file.h"
#include "trace/store/recode.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

bool SameFolder(const fs::path& a, const fs::path& b) {
  std::error_code error;
  return fs::equivalent(a, b, error);
}

}  // namespace

std::string RemainingBlocks(Segment& copy) {
  const SegmentHeader& header = copy.header;
  std::string outbox;
  CopyOutbox(copy, header.outbox.tail, header.outbox.head, outbox);

  std::string remaining;
  uint64_t published = 0;
  Record record{.time = static_cast<Nanos>(static_cast<uint64_t>(header.last_drain.monotonic) +
                                           header.epoch)};
  BlockDecoder decoder;
  BlockEncoder encoder;
  std::string_view rest = outbox;
  while (const std::optional<Block> block = ParseBlock(rest)) {
    rest.remove_prefix(block->bytes.size());
    published = block->header.end_record();
    const bool opened = decoder.Open(*block);
    if (header.outbox.head - rest.size() <= header.stored_until) {
      while (rest.empty() && decoder.Next(record)) continue;
    } else if (opened) {
      // Out of its chain, since these begin a part.
      remaining += Recode(block->header, decoder, encoder, [&](Record& last) { record = last; });
    } else {
      remaining += block->bytes;  // The start of its chain may be in the files.
    }
  }
  if (record.type == RecordType::kEnd) return remaining;

  Drain drain(copy, published, /*chain_size=*/0,
              [&](const Block& block) { remaining += block.bytes; });
  drain.Collect(ClockReading::Take(header.cycle_counter != 0));
  drain.Add(rec::End{rec::End::How::kDied}, std::max(record.time, drain.last_time()));
  drain.Flush();
  return remaining;
}

std::string Salvage(const SegmentReader& segment) {
  // Without a header it is being made right now, unless its maker died at that.
  constexpr Nanos kSetUpTime = 10 * kSecond;
  const std::optional<ProcessFiles> files = segment.Files();
  if ((!files && segment.Age() < kSetUpTime) || !segment.LockForSalvage()) return {};

  std::string remaining;
  if (const std::unique_ptr<Segment> copy = segment.Copy()) remaining = RemainingBlocks(*copy);
  if (files && !remaining.empty()) {
    // A part of its own, since the last one may end in half a block.
    const std::vector<uint32_t> parts = files->Parts();
    const fs::path part = files->Part(parts.empty() ? 1 : parts.back() + 1);
    if (AppendBlocks(part, remaining) == 0) {
      SyncPath(part);
      SyncPath(files->folder);
    }
  }
  segment.Remove();
  return remaining;
}

void SalvageInto(const fs::path& path) {
  const fs::path folder = path.extension() == ".clw" ? fs::absolute(path).parent_path() : path;
  for (const std::string& stem : ListSegments()) {
    const std::optional<SegmentReader> segment = SegmentReader::Open(stem);
    const std::optional<ProcessFiles> files = segment ? segment->Files() : std::nullopt;
    if (files && SameFolder(files->folder, folder)) Salvage(*segment);
  }
}

void SalvageAll() {
  for (const std::string& stem : ListSegments()) {
    if (const std::optional<SegmentReader> segment = SegmentReader::Open(stem)) Salvage(*segment);
  }
}

bool IsBeingWritten(const ProcessFiles& files) {
  const std::optional<SegmentReader> segment = SegmentReader::Open(files.stem);
  const std::optional<ProcessFiles> own = segment ? segment->Files() : std::nullopt;
  return own && SameFolder(own->folder, files.folder) && segment->ProcessAlive();
}

}  // namespace clwatch
