#include "watchdog/processes/discovery.h"

#include <algorithm>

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

Discovery Discovery::OfUserAsPeers(pid_t pid) {
  Discovery discovery = OfUser(pid);
  discovery.all_peers_ = true;
  return discovery;
}

bool Discovery::IsOwn(const std::string& stem) const {
  const StemParts parts = ParseStem(stem);
  return parts.nonce.starts_with(token_) && (pid_ == 0 || parts.pid == pid_);
}

bool Discovery::IsOfOtherHost(const ProcessFiles& files) const {
  // Ranks start a little apart, and clocks differ. A rank of an older job would do no harm.
  constexpr auto kMargin = std::chrono::minutes(10);
  if (files.stem.starts_with(HostInStems() + "-") || IsOwn(files.stem) ||
      segments_.contains(files.stem))
    return false;
  std::error_code trimmed;
  return std::filesystem::last_write_time(files.Part(1), trimmed) > began_ - kMargin || trimmed;
}

bool Discovery::FollowOtherHosts() {
  other_hosts_ = other_hosts_ ||
                 (!folder_.empty() &&
                  std::ranges::any_of(ListProcesses(folder_), [this](const ProcessFiles& files) {
                    return IsOfOtherHost(files);
                  }));
  return other_hosts_;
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
    if (own_.contains(files.stem)) continue;
    if (other_hosts_ && IsOfOtherHost(files)) {
      own_.insert(files.stem);
      found.push_back({.files = std::move(files), .peer = true, .remote = true});
      continue;
    }
    if (!IsOwn(files.stem)) continue;
    own_.insert(files.stem);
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
