// Before a stall is announced, finds out where everyone else is: the other threads of its process,
// and the other ranks of its job, also on hosts that share our trace folder.
#pragma once

#include <list>

#include "watchdog/processes/discovery.h"
#include "watchdog/threads/look.h"

namespace clwatch {

class StallSurvey {
 public:
  // `folder` may be empty.
  StallSurvey(Engine& engine, Discovery& discovery, Symbolizer& symbolizer,
              std::filesystem::path folder);

  // Call each round. True while the news should wait for what is being found out.
  bool Step(std::list<WatchedProcess>& watched, bool caught_up);

 private:
  struct Pending {
    size_t process = 0;
    Nanos taken = 0;
    std::future<Look> look;
  };

  void LookAt(WatchedProcess& watched);
  void LookAtRanks(std::list<WatchedProcess>& watched);
  void Collect(std::list<WatchedProcess>& watched);
  void Begin(const Finding& finding, std::list<WatchedProcess>& watched);
  std::string Request() const;

  Engine& engine_;
  Discovery& discovery_;
  Symbolizer& symbolizer_;
  const std::filesystem::path folder_;
  std::list<Pending> pending_;
  PerProcess<size_t> looks_;
  std::set<uint64_t> surveyed_;  // Findings that have yet to be announced.
  Nanos began_ = 0, looked_at_ = 0, asked_at_ = 0, request_read_at_ = 0;
  std::string request_;  // The last that we have answered.
};

}  // namespace clwatch
