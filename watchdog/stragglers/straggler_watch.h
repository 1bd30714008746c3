// Stragglers across hosts. The analysis itself compares the ranks that are all on this one.
#pragma once

#include <cstdint>
#include <map>

#include "watchdog/processes/process_set.h"
#include "watchdog/stragglers/communicator_exchange.h"
#include "watchdog/stragglers/slowdown_hold.h"

namespace clwatch {

class StragglerWatch {
 public:
  // Without a `meeting` it does nothing.
  StragglerWatch(Engine& engine, ProcessSet& processes, Meeting* meeting, SlowdownHold& hold);

  // Call each round.
  void Step();

 private:
  ProcessSet& processes_;
  Meeting* const meeting_;
  SlowdownHold& hold_;
  stragglers::SamplingListener<Listener> listener_;
  std::map<uint64_t, CommunicatorExchange> exchanges_;  // By the communicator's key.
  Nanos stepped_at_ = 0;
};

}  // namespace clwatch
