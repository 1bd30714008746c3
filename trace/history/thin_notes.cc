#include "trace/history/thin_notes.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "trace/schema/announcement.h"
#include "trace/schema/history.h"
#include "trace/schema/outside.h"
#include "trace/store/block_file.h"
#include "trace/store/notes.h"
#include "trace/store/part_writer.h"

namespace clwatch {
namespace {

// Decides for each note, from the newest to the oldest, whether it stays.
class NoteSieve {
 public:
  // Readings, kernel log lines and snapshots each keep about `room` bytes; snapshots at least
  // enough for all that was seen of one stall.
  explicit NoteSieve(uint64_t room)
      : readings_{room}, lines_{room}, others_{std::max<uint64_t>(room, 256 << 10)} {}

  bool Keeps(const OwnedRecord& note) {
    const Record record = note.View();
    switch (note.type) {
      case RecordType::kDroppedNotes:
        dropped_ += record.As<rec::DroppedNotes>().count;
        return false;
      case RecordType::kChecked:
        return IsLatest(note, Encode(record.As<rec::Checked>().to_end));
      case RecordType::kAnnouncement: {
        const auto said = record.As<rec::Announcement>();
        return IsLatest(note, Encode(said.watchdog) + Encode(said.id));
      }
      case RecordType::kDriverMemory:
        return IsPeak(record.As<rec::DriverMemory>()) || Fits(note, readings_);
      case RecordType::kKernelLog:
        return Fits(note, lines_) || Drop();
      case RecordType::kSettings:
      case RecordType::kEnd:
        return true;
      default:
        return Fits(note, others_) || Drop();
    }
  }

  uint64_t dropped() const { return dropped_; }

  // Call first, for each reading.
  void SeeReading(const rec::DriverMemory& reading) {
    uint64_t& peak = peaks_[KeyOf(reading)];
    peak = std::max(peak, reading.used);
  }

 private:
  // The notes of one snapshot follow each other closely, and stay or go together.
  struct Share {
    uint64_t room = 0, used = 0;
    Nanos oldest = 0;
    bool full = false;
  };

  static std::string KeyOf(rec::DriverMemory reading) {
    reading.used = 0;
    return Encode(reading);
  }

  bool IsLatest(const OwnedRecord& note, std::string key) {
    return seen_.emplace(note.type, std::move(key)).second;
  }

  bool IsPeak(const rec::DriverMemory& reading) {
    const auto peak = peaks_.find(KeyOf(reading));
    if (peak == peaks_.end() || peak->second != reading.used) return false;
    peaks_.erase(peak);
    return true;
  }

  static bool Fits(const OwnedRecord& note, Share& share) {
    const bool same_moment = share.oldest - note.time < kMicrosecond;
    share.full |=
        share.used >= share.room && (!same_moment || note.type == RecordType::kKernelLog ||
                                     note.type == RecordType::kDriverMemory);
    share.used += sizeof(BlockHeader) + note.payload.size();
    share.oldest = note.time;
    return !share.full;
  }

  bool Drop() {
    ++dropped_;
    return false;
  }

  Share readings_, lines_, others_;
  std::set<std::pair<RecordType, std::string>> seen_;
  std::map<std::string, uint64_t> peaks_;
  uint64_t dropped_ = 0;
};

std::string ThinnedNotes(const std::deque<OwnedRecord>& notes, uint64_t room) {
  NoteSieve sieve(room);
  for (const OwnedRecord& note : notes) {
    if (note.type == RecordType::kDriverMemory)
      sieve.SeeReading(note.View().As<rec::DriverMemory>());
  }
  std::vector<const OwnedRecord*> kept;
  for (size_t i = notes.size(); i-- > 0;) {
    if (sieve.Keeps(notes[i])) kept.push_back(&notes[i]);
  }
  std::string blocks;
  if (sieve.dropped() != 0)
    blocks = EncodeNote(OwnedRecord::Of(rec::DroppedNotes{sieve.dropped()}, notes.front().time));
  for (size_t i = kept.size(); i-- > 0;) blocks += EncodeNote(*kept[i]);
  return blocks;
}

}  // namespace

uint64_t NotesSize(uint64_t max_trace) {
  return std::max<uint64_t>(PartSize(max_trace) / 4, 16 << 10);
}

void ThinNotes(const ProcessFiles& files, uint64_t max_trace) {
  const Descriptor old = OpenRegular(files.Notes(), O_RDWR);
  struct stat64 status {};
  // Another watchdog may be at it, or have just replaced the file.
  if (!old || flock(old.get(), LOCK_EX | LOCK_NB) != 0 || fstat64(old.get(), &status) != 0 ||
      status.st_nlink == 0) {
    return;
  }
  std::vector<std::string> damage;
  const std::deque<OwnedRecord> notes = ReadNotes(files, damage);
  if (notes.empty() || !damage.empty()) return;

  const std::filesystem::path draft = files.File("notes.draft");
  unlink(draft.c_str());
  const bool written = AppendBlocks(draft, ThinnedNotes(notes, NotesSize(max_trace) / 4)) == 0;
  if (written) SyncPath(draft);
  if (!written || std::rename(draft.c_str(), files.Notes().c_str()) != 0) {
    unlink(draft.c_str());
    return;
  }
  constexpr size_t kMaxLate = size_t{1} << 20;
  std::string late;
  ReadAt(old.get(), status.st_size, kMaxLate, late);
  if (!late.empty()) AppendBlocks(files.Notes(), late);
}

}  // namespace clwatch
