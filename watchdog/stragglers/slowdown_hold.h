// A straggler that appears slows the whole job, and every host sees that sooner than its cause. So
// the news of a rank's slowdown is held for a while, and dropped if a straggler is announced.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "analysis/findings/findings.h"

namespace clwatch {

// `now` is by the watchdog's monotonic clock.
class SlowdownHold {
 public:
  // Any watchdog of the job has announced one, at this time of our traces.
  void StragglerAnnounced(Nanos time) { straggler_time_ = time; }

  // For the news of each slowdown in a rank. Returns true if it must not be announced now.
  bool Hold(const News& news, Nanos now);

  // The news whose time is up, or `all` of it when a rank has ended.
  std::vector<News> Release(Nanos now, bool all);

 private:
  struct Held {
    News news;
    Nanos since = 0;
  };

  bool IsExplained(const Finding& slowdown, bool at_end) const;

  Nanos straggler_time_ = 0;
  std::vector<Held> held_;
  std::set<uint64_t> dropped_;  // Findings that were never announced, and have yet to be resolved.
};

}  // namespace clwatch
