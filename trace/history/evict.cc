#include "trace/history/evict.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/clock.h"
#include "trace/schema/outside.h"
#include "trace/schema/records.h"
#include "trace/store/block_file.h"
#include "trace/store/notes.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

struct StoredProcess {
  std::string stem;
  std::vector<fs::path> paths;
  uint64_t size = 0;
  Nanos written = 0;  // Not counting its base: 0 if only that is left.
  bool captured = false;
  bool has_records = false;  // Otherwise only notes are left of it.
};

bool EndsInExit(const ProcessFiles& files) try {
  const std::vector<uint32_t> parts = files.Parts();
  std::vector<std::string> damage;
  BlockFile file(parts.empty() ? files.Base() : files.Part(parts.back()), damage);
  std::string last;
  while (const std::optional<Block> block = file.Next(/*growing=*/true)) last = block->bytes;
  const std::optional<Block> block = ParseBlock(last);
  BlockDecoder decoder;
  if (!block || !decoder.Open(*block)) return false;
  for (Record record; decoder.Next(record);) {
    if (record.type == RecordType::kEnd) return record.As<rec::End>().how == rec::End::How::kExited;
  }
  return false;
} catch (const TraceError&) {
  return false;  // A newer clwatch wrote it.
}

struct NoteSummary {
  bool routine = false;  // None tells of trouble.
  bool checked = false;  // By a watchdog, to the process's end.
};

NoteSummary SummariseNotes(const ProcessFiles& files) try {
  std::vector<std::string> damage;
  const std::deque<OwnedRecord> notes = ReadNotes(files, damage);
  const auto is_routine = [](const OwnedRecord& note) {
    return note.type == RecordType::kDriverMemory || note.type == RecordType::kSettings ||
           note.type == RecordType::kChecked || note.type == RecordType::kDroppedNotes;
  };
  const auto is_last_check = [](const OwnedRecord& note) {
    return note.type == RecordType::kChecked && note.View().As<rec::Checked>().to_end;
  };
  return {std::ranges::all_of(notes, is_routine), std::ranges::any_of(notes, is_last_check)};
} catch (const TraceError&) {
  return {};  // A newer clwatch wrote it.
}

// Oldest first. It also removes the drafts of trimmers that exited at their work.
std::vector<StoredProcess> ListStoredProcesses(const HostFiles& host) {
  std::map<std::string, StoredProcess> by_stem;
  for (const fs::path& path : host.List()) {
    const std::string name = path.filename();
    if (name.ends_with(".base.draft")) unlink(path.c_str());
    const bool captured = name.ends_with(".data") || name.ends_with(".spool");
    struct stat64 status {};
    if (!CountsTowardsLimit(path) || lstat64(path.c_str(), &status) != 0) continue;
    StoredProcess& process = by_stem[name.substr(0, name.find('.'))];
    process.paths.push_back(path);
    process.size += status.st_size;
    process.captured |= captured;
    process.has_records |= captured || (name.ends_with(".clw") && !name.ends_with(".notes.clw"));
    const Nanos written = status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec;
    if (!name.ends_with(".base.clw")) process.written = std::max(process.written, written);
  }
  std::vector<StoredProcess> processes;
  for (auto& [stem, process] : by_stem) processes.emplace_back(std::move(process)).stem = stem;
  std::ranges::stable_sort(processes, {}, &StoredProcess::written);
  return processes;
}

}  // namespace

bool CountsTowardsLimit(const fs::path& file) {
  const fs::path extension = file.extension();
  return extension == ".clw" || extension == ".checkpoint" || extension == ".draft" ||
         extension == ".data" || extension == ".spool";
}

void EvictProcesses(const HostFiles& host, uint64_t room, uint64_t largest, Nanos grace) {
  std::vector<StoredProcess> processes = ListStoredProcesses(host);
  uint64_t total = 0;
  for (const StoredProcess& process : processes) total += process.size;
  size_t count = processes.size();
  if (!processes.empty()) processes.pop_back();
  for (const StoredProcess& process : processes) {
    if ((total <= room && count <= kManyProcesses * 9 / 10) || process.size > largest) return;
    const bool unread =
        ParseStem(process.stem).launched() && ReadClock(CLOCK_REALTIME) - process.written < grace;
    if (unread || process.captured) continue;
    const ProcessFiles files{host.folder, process.stem};
    const NoteSummary notes = SummariseNotes(files);
    // Notes alone are left if an earlier eviction was cut short, or came before the last note.
    if (!notes.routine || !(process.has_records ? EndsInExit(files) : notes.checked)) continue;
    // A reader refuses a folder of 100,000.
    if (total <= room && !notes.checked && count <= 5 * kManyProcesses) continue;
    if (process.has_records) CountDroppedProcess(std::ranges::min(process.paths), notes.checked);
    for (const fs::path& path : process.paths) unlink(path.c_str());
    total -= process.size;
    --count;
  }
}

}  // namespace clwatch
