// Which of several launches is likeliest to be at fault, by what is new about each and by its
// source.
#pragma once

#include <unordered_map>
#include <vector>

#include "analysis/findings/finding.h"
#include "analysis/model/model.h"

namespace clwatch {

// Compares commands with those that have completed, from whichever call site.
class Precedents {
 public:
  explicit Precedents(const Process& process);

  struct Match {
    bool kernel_has_run = false;
    bool at_this_size = false;
    uint64_t changed = 0;  // A bit for each argument that had always had one value, until now.
    const Shape* equal = nullptr;  // Set if none has: this one's times apply.
  };
  Match Of(const Command& command) const;

 private:
  std::unordered_map<const Variant*, std::vector<const Shape*>> completed_;
};

// Snapshots with their grounds, the likeliest first. Equals keep their order. At most 1,000.
std::vector<CommandRef> RankCandidates(const Process& process,
                                       const std::vector<const Command*>& candidates);

}  // namespace clwatch
