// Finds the processes that a watchdog should follow, each once.
#pragma once

#include <future>
#include <set>

#include "watchdog/processes/watched_process.h"

namespace clwatch {

class Discovery {
 public:
  // The processes that carry `token`, from their segments or else their files in `folder`. Other
  // live ones on this host that write to `folder`, as the ranks of one job do, are peers.
  static Discovery OfRun(std::filesystem::path folder, std::string token);
  // All of this user's that have a segment; only those with this pid, unless it is 0.
  static Discovery OfUser(pid_t pid = 0);
  // The same, but all as peers, to show them without acting on them.
  static Discovery OfUserAsPeers(pid_t pid = 0);

  // The folder is listed in the background, since its disk may be frozen.
  enum class Listing : uint8_t {
    kIfPrompt,  // A slow listing is left for a later scan.
    kFinal,     // Wait some seconds for a fresh one.
  };
  std::vector<Sighting> Scan(Listing listing);

 private:
  void ScanSegments(std::vector<Sighting>& found);
  void ListFolder(Listing listing);
  void ForgetRemoved();
  void ScanFolder(std::vector<Sighting>& found);
  bool IsOwn(const std::string& stem) const;

  std::filesystem::path folder_;
  std::string token_;
  pid_t pid_ = 0;
  bool all_peers_ = false;
  std::future<std::vector<ProcessFiles>> listing_;
  Nanos next_listing_ = 0;            // By our monotonic clock.
  std::vector<ProcessFiles> listed_;  // The latest listing that has come.
  std::set<std::string> segments_;    // The stems of existing segments that we have looked at.
  std::set<std::string> found_;       // Of a run: the stems of all that it found, but local peers.
};

}  // namespace clwatch
