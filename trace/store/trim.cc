#include "trace/store/trim.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "trace/shm/salvage.h"
#include "trace/store/evict.h"
#include "trace/store/needed_records.h"
#include "trace/store/part_writer.h"
#include "trace/store/record_stream.h"
#include "trace/store/stored_blocks.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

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

struct Part {
  Nanos modified;
  std::string stem;
  uint32_t number;
  uint64_t size;

  auto operator<=>(const Part&) const = default;
};

// Whether a process can still append to its last part.
bool MayGrow(const Part& last) {
  constexpr Nanos kQuiet = 2 * kSecond;  // A process without a segment writes more often.
  return SegmentReader::Open(last.stem) || ReadClock(CLOCK_REALTIME) - last.modified < kQuiet;
}

struct HostParts {
  uint64_t total = 0;           // The size of all the host's files.
  std::vector<Part> droppable;  // Oldest first.
};

HostParts ListParts(const HostFiles& host) {
  HostParts parts;
  std::map<std::string, std::map<uint32_t, Part>> by_stem;
  for (const fs::path& path : host.List()) {
    struct stat64 status {};
    const bool captured = path.extension() == ".data" || path.extension() == ".spool";
    if ((path.extension() != ".clw" && !captured) || lstat64(path.c_str(), &status) != 0) continue;
    parts.total += status.st_size;
    if (captured) continue;  // A capture is never dropped, but leaves less room for records.
    const std::string middle = path.stem().extension();
    const auto number = static_cast<uint32_t>(middle.empty() ? 0 : std::atoll(&middle[1]));
    const std::string stem = path.stem().stem();
    if (number == 0) continue;
    by_stem[stem][number] = {status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec, stem, number,
                             static_cast<uint64_t>(status.st_size)};
  }
  for (const auto& [stem, own] : by_stem) {
    for (const auto& [number, part] : own) parts.droppable.push_back(part);
    if (MayGrow(parts.droppable.back())) parts.droppable.pop_back();
  }
  std::sort(parts.droppable.begin(), parts.droppable.end());
  return parts;
}

// What one process must give up.
struct TrimShare {
  uint32_t last_part = 0;
  uint64_t size = 0;
};

// By stem.
std::map<std::string, TrimShare> PlanTrim(HostParts parts, uint64_t room) {
  std::map<std::string, TrimShare> shares;
  for (const Part& part : parts.droppable) {
    if (parts.total <= room) break;
    parts.total -= part.size;
    TrimShare& share = shares[part.stem];
    share.last_part = std::max(share.last_part, part.number);
    share.size += part.size;
  }
  return shares;
}

// False if that process has ended, or cannot be asked.
bool AskToTrim(const std::string& stem) {
  const std::optional<SegmentReader> segment = SegmentReader::Open(stem);
  return segment && segment->ProcessAlive() && segment->AskToTrim();
}

}  // namespace

bool ThinParts(const ProcessFiles& files, uint32_t last_part,
               const std::function<void()>& meanwhile) {
  NeededRecords needed;
  RecordStream stream;
  StoredBlocks blocks(files, last_part);
  while (const std::optional<Block> block = blocks.Next(/*growing=*/false)) {
    stream.Feed(*block);
    while (const Record* record = stream.Next()) needed.Add(*record);
    meanwhile();
  }

  const fs::path draft = files.File("base.draft");
  unlink(draft.c_str());
  BaseWriter writer(draft, stream.next_record());
  needed.Emit([&](const Record& record) { writer.Write(record, record.payload.size()); });
  for (const auto& [thread, partial] : stream.partials()) {
    Record start = partial.record;
    start.payload = partial.bytes;
    writer.Write(start, std::max<size_t>(partial.total, kMaxWholePayload + 1));
  }
  // The parts go only once their replacement would survive a power cut.
  const bool written = writer.Flush();
  if (written) SyncPath(draft);
  if (!written || rename(draft.c_str(), files.Base().c_str()) != 0) {
    unlink(draft.c_str());
    return false;
  }
  SyncPath(files.folder);
  for (const uint32_t part : files.Parts()) {
    if (part <= last_part) unlink(files.Part(part).c_str());
  }
  return true;
}

bool TrimHost(const HostFiles& host, uint64_t max_bytes, const TrimOptions& options) {
  const uint64_t room = max_bytes - std::min(max_bytes, PartSize(max_bytes));
  if (ListParts(host).total <= room) return true;
  // A full disk may refuse even an empty file, and then needs trimming most.
  const Descriptor lock = OpenRegular(host.TrimLock(), O_RDWR | O_CREAT);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;

  // Thinning a small process gains nothing, so those go first.
  constexpr uint64_t kSmall = 16 << 10;
  EvictProcesses(host, room, kSmall, options.grace);

  uint64_t left_to_others = 0;
  for (const auto& [stem, share] : PlanTrim(ListParts(host), room)) {
    if (!options.self.empty() && stem != options.self && AskToTrim(stem)) {
      left_to_others += share.size;
      continue;
    }
    try {
      ThinParts({host.folder, stem}, share.last_part, options.meanwhile);
    } catch (const TraceError&) {
      continue;  // A newer clwatch wrote it, and can trim it.
    }
  }
  EvictProcesses(host, max_bytes + left_to_others, UINT64_MAX, options.grace);
  // Explicitly: a child forked meanwhile would hold the lock through its copy of the descriptor.
  flock(lock.get(), LOCK_UN);
  return true;
}

}  // namespace clwatch
