// Finds the processes that a watchdog should follow, each once.
#pragma once

#include <set>

#include "watchdog/processes/watched_process.h"

namespace clwatch {

class Discovery {
 public:
  // The processes that carry `token`, from their segments or else their files in `folder`. Other
  // live ones that write to `folder`, as the ranks of one job do, are peers.
  static Discovery OfRun(std::filesystem::path folder, std::string token);
  // All of this user's that have a segment; only those with this pid, unless it is 0.
  static Discovery OfUser(pid_t pid = 0);
  // The same, but all as peers: for looking on without acting.
  static Discovery OfUserAsPeers(pid_t pid = 0);

  std::vector<Sighting> Scan();

  // From now on, what other hosts have written to a run's folder during it is found too, as peers.
  // Returns whether there is any.
  bool FollowOtherHosts();

 private:
  void ScanSegments(std::vector<Sighting>& found);
  void ScanFolder(std::vector<Sighting>& found);
  bool IsOwn(const std::string& stem) const;
  bool IsOfOtherHost(const ProcessFiles& files) const;

  std::filesystem::path folder_;
  std::string token_;
  pid_t pid_ = 0;
  bool all_peers_ = false;
  bool other_hosts_ = false;
  std::filesystem::file_time_type began_ = std::filesystem::file_time_type::clock::now();
  std::set<std::string> segments_;  // Judged already, and still there.
  std::set<std::string> own_;       // Of a run: all that it has ever found, but for local peers.
};

}  // namespace clwatch
