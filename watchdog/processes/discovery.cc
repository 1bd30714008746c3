#include "watchdog/processes/discovery.h"

#include "trace/shm/salvage.h"

namespace clwatch {

Discovery Discovery::OfRun(std::filesystem::path folder, std::string token) {
  Discovery discovery;
  discovery.folder_ = std::move(folder);
  discovery.token_ = std::move(token);
  return discovery;
}

Discovery Discovery::OfUser(pid_t pid) {
  Discovery discovery;
  discovery.pid_ = pid;
  return discovery;
}

Discovery Discovery::OfUserAsPeers() {
  Discovery discovery;
  discovery.all_peers_ = true;
  return discovery;
}

bool Discovery::IsOwn(const std::string& stem) const {
  const StemParts parts = ParseStem(stem);
  return parts.nonce.starts_with(token_) && (pid_ == 0 || parts.pid == pid_);
}

void Discovery::ScanSegments(std::vector<Sighting>& found) {
  std::set<std::string> judged;
  for (const std::string& stem : ListSegments()) {
    if (segments_.contains(stem) || own_.contains(stem)) {
      judged.insert(stem);
      continue;
    }
    std::optional<SegmentReader> segment = SegmentReader::Open(stem);
    std::optional<ProcessFiles> files = segment ? segment->Files() : std::nullopt;
    if (!files) {
      // Removes it if its maker died before setting it up.
      if (segment && !all_peers_) Salvage(*segment);
      continue;
    }
    judged.insert(stem);
    const bool own = IsOwn(stem);
    std::error_code error;
    if (!own &&
        !(std::filesystem::equivalent(files->folder, folder_, error) && segment->ProcessAlive())) {
      continue;
    }
    if (own && !token_.empty()) own_.insert(stem);
    found.push_back({std::move(*files), std::move(segment), !own || all_peers_,
                     token_.empty() && ParseStem(stem).launched()});
  }
  segments_.swap(judged);
}

// For processes that came and went between two scans, or that have no segment.
void Discovery::ScanFolder(std::vector<Sighting>& found) {
  for (ProcessFiles& files : ListProcesses(folder_)) {
    if (!IsOwn(files.stem) || !own_.insert(files.stem).second) continue;
    std::optional<SegmentReader> segment = SegmentReader::Open(files.stem);
    found.push_back({std::move(files), std::move(segment)});
  }
}

std::vector<Sighting> Discovery::Scan() {
  std::vector<Sighting> found;
  ScanSegments(found);
  if (!folder_.empty()) ScanFolder(found);
  return found;
}

}  // namespace clwatch
