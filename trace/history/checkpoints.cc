#include "trace/history/checkpoints.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>

#include "trace/history/thinner.h"
#include "trace/schema/outside.h"
#include "trace/store/notes.h"
#include "trace/store/record_stream.h"
#include "trace/store/stored_blocks.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

// The work of reading is counted in records. A process that only ticks writes few, but each in a
// block of its own, so bytes count too.
constexpr uint64_t kWorkBetweenCheckpoints = 1'000'000, kQuicklyRead = 6'000'000;

uint64_t SizeOfFile(const fs::path& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  return error ? 0 : size;
}

// Of the parts after `after`, up to `last`.
uint64_t SizeOfParts(const ProcessFiles& files, uint32_t after, uint32_t last) {
  uint64_t size = 0;
  for (uint32_t part = last; part > after; --part) {
    const uint64_t more = SizeOfFile(files.Part(part));
    if (more == 0) break;
    size += more;
  }
  return size;
}

// Of those, which are closed.
uint64_t WorkOfParts(const ProcessFiles& files, uint32_t after, uint32_t last) {
  const uint64_t first = FirstRecordOf(files, after + 1).value_or(0);
  const uint64_t end = std::max(first, FirstRecordOf(files, last + 1).value_or(0));
  return std::max(end - first, SizeOfParts(files, after, last) / 4);
}

// The latest of `numbers` that is at most `limit`, or 0.
uint32_t LatestUpTo(const std::vector<uint32_t>& numbers, uint32_t limit) {
  const auto later = std::ranges::upper_bound(numbers, limit);
  return later == numbers.begin() ? 0 : *(later - 1);
}

// One that is older than the base is of no use.
std::vector<uint32_t> UsableCheckpoints(const ProcessFiles& files, uint32_t first_part) {
  std::vector<uint32_t> checkpoints = files.Checkpoints();
  std::erase_if(checkpoints, [&](uint32_t each) { return each < first_part; });
  return checkpoints;
}

class BaseWriter {
 public:
  BaseWriter(fs::path path, uint64_t resume_at) : path_(std::move(path)), encoder_(resume_at) {}

  // `record` holds the start of a payload of `total` bytes.
  void Write(const Record& record, size_t total) {
    if (total <= kMaxWholePayload) return Add(record);
    SplitPayload(record.type, record.payload, total, [&](const Fragment& fragment) {
      Add({Fragment::kType, record.thread, record.time, record.id, Encode(fragment)});
    });
  }

  bool Flush() {
    ok_ = ok_ && AppendBlocks(path_, encoder_.Finish(BlockHeader::kThinned).bytes) == 0;
    return ok_;
  }

 private:
  void Add(const Record& record) {
    if (ok_ && (!encoder_.full() || Flush())) encoder_.Add(record);
  }

  fs::path path_;
  BlockEncoder encoder_;
  bool ok_ = true;
};

// Thins all from `files.checkpoint` up to `last_part` into `draft`, which then survives a power
// cut.
bool WriteThinned(const ProcessFiles& files, uint32_t last_part, const fs::path& draft,
                  const Meanwhile& meanwhile) {
  Thinner thinner;
  RecordStream stream;
  StoredBlocks blocks(files, last_part);
  while (const std::optional<Block> block = blocks.Next(/*growing=*/false)) {
    stream.Feed(*block);
    while (const Record* record = stream.Next()) thinner.Add(*record);
    meanwhile();
  }

  unlink(draft.c_str());
  BaseWriter writer(draft, stream.next_record());
  thinner.Emit([&](const Record& record) { writer.Write(record, record.payload.size()); });
  for (const auto& [thread, partial] : stream.partials()) {
    Record start = partial.record;
    start.payload = partial.bytes;
    writer.Write(start, std::max<size_t>(partial.total, kMaxWholePayload + 1));
  }
  if (!writer.Flush()) return false;
  SyncPath(draft);
  return true;
}

bool Exists(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

Nanos CheckedUntil(const ProcessFiles& files) {
  std::vector<std::string> damage;
  Nanos until = 0;
  for (const OwnedRecord& note : ReadNotes(files, damage)) {
    if (note.type == RecordType::kChecked)
      until = std::max(until, note.View().As<rec::Checked>().until);
  }
  return until;
}

// When the history after a checkpoint begins.
Nanos TimeOfCheckpoint(const ProcessFiles& files, uint32_t checkpoint) {
  std::vector<std::string> damage;
  BlockFile file(files.Part(checkpoint + 1), damage);
  const std::optional<Block> block = file.Next(/*growing=*/true);
  BlockDecoder decoder;
  Record first;
  return block && decoder.Open(*block) && decoder.Next(first) ? first.time : INT64_MAX;
}

// It leaves enough after it to show how the run ended. Of the two latest that do, one that a
// watchdog has checked up to is better. 0 if there is none.
uint32_t ChooseCheckpoint(const ProcessFiles& files, const std::vector<uint32_t>& parts) {
  constexpr uint64_t kLeastBytesAfter = 256 << 10;
  std::vector<uint32_t> checkpoints = UsableCheckpoints(files, parts.front());
  while (!checkpoints.empty() && checkpoints.back() + 2 > parts.back() &&
         SizeOfParts(files, checkpoints.back(), parts.back()) < kLeastBytesAfter) {
    checkpoints.pop_back();
  }
  if (checkpoints.size() < 2) return checkpoints.empty() ? 0 : checkpoints.back();
  const uint32_t latest = checkpoints.back(), earlier = *(checkpoints.end() - 2);
  const Nanos checked = CheckedUntil(files);
  const bool earlier_is_better = TimeOfCheckpoint(files, latest) > checked &&
                                 TimeOfCheckpoint(files, earlier) <= checked &&
                                 WorkOfParts(files, earlier, latest) <= kQuicklyRead;
  return earlier_is_better ? earlier : latest;
}

}  // namespace

bool CheckpointWriter::WriteIfDue(const Meanwhile& meanwhile) {
  if (Exists(files_.Part(open_part_)) && !Exists(files_.Part(open_part_ + 1))) return false;
  const std::vector<uint32_t> parts = files_.Parts();
  if (parts.empty()) return false;
  ProcessFiles from = files_;
  from.checkpoint = LatestUpTo(UsableCheckpoints(files_, parts.front()), parts.back());
  const uint32_t after = std::max(from.checkpoint, parts.front() - 1);
  // One that has fallen behind takes larger steps, and still leaves time for trimming.
  constexpr uint32_t kMaxPartsInStep = 2;
  uint32_t last = after;
  while (last + 1 < parts.back() && (last < after + kMaxPartsInStep ||
                                     WorkOfParts(files_, after, last) < kWorkBetweenCheckpoints)) {
    ++last;
  }
  open_part_ = parts.back();
  if (last == after || WorkOfParts(files_, after, last) < kWorkBetweenCheckpoints) return false;

  const fs::path draft = files_.File("checkpoint.draft");
  // If another process has trimmed these parts meanwhile, some were not read.
  if (!WriteThinned(from, last, draft, meanwhile) || !Exists(files_.Part(after + 1)) ||
      std::rename(draft.c_str(), files_.Checkpoint(last).c_str()) != 0) {
    unlink(draft.c_str());
    return false;
  }
  Prune();
  open_part_ = 0;
  return true;
}

// Readers want the latest ones. An older one only spares trimming a pass over its parts.
void CheckpointWriter::Prune() const {
  constexpr size_t kLatestKept = 3;
  constexpr uint64_t kPartBytesForEachByte = 16;
  const std::vector<uint32_t> checkpoints = files_.Checkpoints();
  if (checkpoints.size() <= kLatestKept) return;
  const uint32_t older = *(checkpoints.end() - kLatestKept - 1);
  const uint64_t spanned = SizeOfParts(files_, LatestUpTo(checkpoints, older - 1), older);
  if (spanned < kPartBytesForEachByte * SizeOfFile(files_.Checkpoint(older)))
    unlink(files_.Checkpoint(older).c_str());
}

bool ThinParts(const ProcessFiles& files, uint32_t last_part, const Meanwhile& meanwhile) {
  const std::vector<uint32_t> parts = files.Parts();
  if (parts.empty()) return true;
  const std::vector<uint32_t> checkpoints = UsableCheckpoints(files, parts.front());
  const auto next = std::ranges::lower_bound(checkpoints, last_part);
  fs::path base = files.File("base.draft");
  if (next != checkpoints.end() && *next - last_part <= parts.size() / 4) {
    last_part = *next;
    base = files.Checkpoint(last_part);
  } else {
    ProcessFiles from = files;
    from.checkpoint = LatestUpTo(checkpoints, last_part);
    if (!WriteThinned(from, last_part, base, meanwhile)) {
      unlink(base.c_str());
      return false;
    }
  }
  if (std::rename(base.c_str(), files.Base().c_str()) != 0) return false;
  // The parts go only once their replacement would survive a power cut.
  SyncPath(files.folder);
  for (const uint32_t part : parts) {
    if (part <= last_part) unlink(files.Part(part).c_str());
  }
  for (const uint32_t checkpoint : files.Checkpoints()) {
    if (checkpoint <= last_part) unlink(files.Checkpoint(checkpoint).c_str());
  }
  return true;
}

void StartFromCheckpoints(std::vector<ProcessFiles>& processes) {
  uint64_t spared = 0;
  for (ProcessFiles& files : processes) {
    if (files.listing && files.listing->checkpoints.empty()) continue;
    const std::vector<uint32_t> parts = files.listing ? files.listing->parts : files.Parts();
    files.checkpoint = parts.empty() ? 0 : ChooseCheckpoint(files, parts);
    if (files.checkpoint != 0) spared += WorkOfParts(files, parts.front() - 1, files.checkpoint);
  }
  if (spared > kQuicklyRead) return;
  for (ProcessFiles& files : processes) files.checkpoint = 0;
}

}  // namespace clwatch
