// What waits show: which commands are over, and how long they took where no device timed them.
#pragma once

#include "analysis/tracking/audience.h"

namespace clwatch {

class WaitTracker : ModelWriter {
 public:
  explicit WaitTracker(const ModelWriter& writer) : ModelWriter(writer) {}

  void OnWaitSucceeded(const Call& call);
  void OnPolled(const Call& call, int64_t status);
  // The end of a command vouches for those that it had to wait for.
  void OnCompleted(Command& command);
  // Times a command whose end the observer saw, if it took long enough for that.
  void MeasureObserved(Command& command);

 private:
  void CoverOne(Command& command);
  void CoverThrough(Command& command);
  void CoverUsers(Command& read);
  void CoverDependencies();
  void MeasureWaitedFor(const Call& call);
  void MeasureBatch(const std::vector<Command*>& batch);

  std::vector<Command*> newly_covered_;  // By the wait that is being applied.
};

}  // namespace clwatch
