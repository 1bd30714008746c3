// Follows, from tick to tick, how long each runnable head has had its device without finishing.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "analysis/stalls/stall.h"

namespace clwatch {

// What a stall that is first seen now is taken to have lasted already: the interval of ticks.
inline constexpr Nanos kUnseenAge = 50 * kMillisecond;

// Since when something that this look is the first to find stuck may count as stuck. Thinned
// history has had no looks, but tells since when nothing has moved.
inline Nanos FirstSeenSince(const Process& process) {
  const Nanos last_look = process.now - kUnseenAge;
  if (process.still_since == 0 || process.last_call > process.dropped_until) return last_look;
  Nanos since = process.still_since;
  for (const auto& queue : process.queues) since = std::max(since, queue->last_progress);
  return std::min(since, last_look);
}

class HeadWatch {
 public:
  // A kCommand or kCompile for each head that a device is working on, however young, with `since`,
  // `limit` and `rivals`; not `proven` if a rival may have started first. A head that is waiting
  // its turn gets none.
  std::vector<Stall> Look(const Process& process, const std::vector<Waiter>& waiters);

 private:
  struct Clock {
    Nanos runnable = 0;  // When it could first have started.
    Nanos since = 0;     // When it last had a good reason not to have finished.
    int32_t status = 0;
    bool seen = false;  // The observer has told its status.
    bool compiling = false;
    // Of its graph or batch. It is worked out again each second, and when the batch grows.
    std::optional<Expectation> expected;
    size_t expected_size = 0;
    Nanos expected_at = 0;
    size_t modules = 0;
    Nanos behind_until = 0;  // When an older batch last had the device.
  };
  struct Watched {
    Head head;
    Clock* clock;
  };

  Clock Update(const Process& process, const Head& head) const;
  static void WatchBatches(const Process& process, std::vector<Watched>& heads,
                           std::vector<Stall>& stalls);
  static void WatchOneByOne(const Process& process, std::vector<Watched>& heads,
                            std::vector<Stall>& stalls);

  std::map<uint64_t, Clock> clocks_;  // By the id of the head.
};

}  // namespace clwatch
