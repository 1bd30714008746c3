// How the time of a round divides into communication and waiting, and how that changes over a run.
#pragma once

#include <optional>

#include "analysis/collective/job.h"
#include "analysis/findings/finding.h"

namespace clwatch::collective {

// All ranks leave a collective together, so the one that spent least time in it came last, and
// that time is the communication. No clocks are compared, so this holds across hosts. Without
// device times the moments of the calls stand in.
struct RoundTime {
  std::optional<Nanos> communication;
  bool by_host = false;
  const Member* last = nullptr;  // Null if the ranks need not wait for each other.
  Nanos waiting = 0;             // For `last`: the mean of the others.
};
RoundTime TimeOf(const Round& round);

// The rounds of one job, summed over at most a few hundred stretches of time.
class Pace {
 public:
  void Add(const Round& round);

  // Makes a slowdown of one of the job's ranks say what grew for the job as a whole.
  void Explain(Finding& slowdown) const;

 private:
  struct Stretch {
    Nanos begin = 0, end = 0;
    double rounds = 0, communication = 0, waiting = 0;
    std::map<int64_t, double> waiting_for;  // By rank.

    void Merge(const Stretch& later);
  };
  Stretch Sum(Nanos from, Nanos to) const;

  std::vector<Stretch> stretches_;
  Nanos length_ = 10 * kMillisecond;
};

}  // namespace clwatch::collective
