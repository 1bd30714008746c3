#include "trace/history/trim.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "trace/history/checkpoints.h"
#include "trace/history/evict.h"
#include "trace/shm/salvage.h"
#include "trace/store/part_writer.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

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
  size_t processes = 0;         // Those that have parts.
  std::vector<Part> droppable;  // Oldest first.
};

HostParts ListParts(const HostFiles& host) {
  HostParts parts;
  std::map<std::string, std::map<uint32_t, Part>> by_stem;
  for (const fs::path& path : host.List()) {
    struct stat64 status {};
    if (!CountsTowardsLimit(path) || lstat64(path.c_str(), &status) != 0) continue;
    parts.total += status.st_size;
    // A capture is never dropped, but leaves less room for records.
    if (path.extension() != ".clw") continue;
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
  parts.processes = by_stem.size();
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

bool TrimHost(const HostFiles& host, uint64_t max_bytes, const TrimOptions& options) {
  const uint64_t room = max_bytes - std::min(max_bytes, PartSize(max_bytes));
  // A crowd alone is left to watchdogs: without one, none of it is checked.
  const size_t most = options.self.empty() ? kManyProcesses : 6 * kManyProcesses;
  if (const HostParts parts = ListParts(host); parts.total <= room && parts.processes <= most)
    return true;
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
