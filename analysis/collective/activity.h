// What a rank is doing while others wait for it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/collective/waits.h"
#include "analysis/findings/finding.h"

namespace clwatch::collective {

struct Activity {
  // What the headline says of it. Ranks that agree in this are told of together.
  struct Brief {
    Phrase doing;
    std::string name;  // Of the place, call or kernel that it is in.
    std::string phase;

    auto operator<=>(const Brief&) const = default;
    void AddTo(Statement& statement) const;
  };
  Brief brief;
  FigureValue detail;
  StackRef last_call;
  StackRef seen;  // Where a look at its threads has found it.
};

// A look at its threads counts only if it was taken at `since` or later, by the rank's own clock.
Activity ActivityOf(const MissingRank& rank, Nanos since);

// Adds lines of evidence and places for `ranks`, each of which has its entry in `activities`. Those
// that do the same are told of together, and the fewest first, so that the odd rank stands out.
// Returns what they do, if they all do the same.
std::optional<Activity::Brief> ShowActivities(const std::vector<MissingRank>& ranks,
                                              const std::vector<Activity>& activities,
                                              Finding& finding);

}  // namespace clwatch::collective
