#include "watchdog/processes/discovery.h"

#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "trace/shm/salvage.h"
#include "watchdog/background.h"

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

void Discovery::ScanSegments(std::vector<Sighting>& found) {
  std::set<std::string> seen;
  for (const std::string& stem : ListSegments()) {
    if (segments_.contains(stem) || found_.contains(stem)) {
      seen.insert(stem);
      continue;
    }
    std::optional<SegmentReader> segment = SegmentReader::Open(stem);
    std::optional<ProcessFiles> files = segment ? segment->Files() : std::nullopt;
    if (!files) {
      // Removes it if its maker died before setting it up.
      if (segment && !all_peers_) Salvage(*segment);
      continue;
    }
    seen.insert(stem);
    const bool own = IsOwn(stem);
    std::error_code error;
    if (!own &&
        !(std::filesystem::equivalent(files->folder, folder_, error) && segment->ProcessAlive())) {
      continue;
    }
    if (own && !token_.empty()) found_.insert(stem);
    found.push_back({std::move(*files), std::move(segment), !own || all_peers_,
                     token_.empty() && ParseStem(stem).launched()});
  }
  segments_.swap(seen);
}

void Discovery::ListFolder(Listing listing) {
  const bool is_final = listing == Listing::kFinal;
  Nanos timeout = 0;
  if (!is_final && !listing_.valid() && MonotonicNow() < next_listing_) return;
  if (!listing_.valid() || is_final) {
    listing_ = InBackgroundIfPossible([folder = folder_] { return ListProcesses(folder); });
    timeout = is_final ? 5 * kSecond : 50 * kMillisecond;
  }
  if (!IsReady(listing_, timeout)) return;
  listed_ = listing_.get();
  // All hosts of a job list its folder, so each does so more rarely the larger the job is.
  const auto others = std::ranges::count_if(
      listed_, [this](const ProcessFiles& files) { return !IsOwn(files.stem); });
  constexpr ptrdiff_t kFewOthers = 32;
  next_listing_ = others <= kFewOthers ? 0 : MonotonicNow() + others * 10 * kMillisecond;
}

// For processes that came and went between two scans, or that have no segment.
void Discovery::ScanFolder(std::vector<Sighting>& found) {
  for (const ProcessFiles& files : listed_) {
    if (found_.contains(files.stem) || !IsOwn(files.stem)) continue;
    found_.insert(files.stem);
    std::optional<SegmentReader> segment = SegmentReader::Open(files.stem);
    found.push_back({files, std::move(segment)});
  }
}

// --max-trace removes old processes whole, so this keeps our list from growing with the run.
void Discovery::ForgetRemoved() {
  constexpr size_t kSlack = 1024;
  if (found_.size() < 2 * listed_.size() + kSlack) return;
  std::erase_if(found_, [this](const std::string& stem) {
    return !segments_.contains(stem) &&
           !std::ranges::binary_search(listed_, stem, {}, &ProcessFiles::stem) &&
           access(ProcessFiles{folder_, stem}.Part(1).c_str(), F_OK) !=
               0;  // Newer than the listing.
  });
}

std::vector<Sighting> Discovery::Scan(Listing listing) {
  std::vector<Sighting> found;
  ScanSegments(found);
  if (folder_.empty()) return found;
  ListFolder(listing);
  ScanFolder(found);
  ForgetRemoved();
  return found;
}

}  // namespace clwatch
