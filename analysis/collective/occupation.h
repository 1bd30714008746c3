// What the process of a rank is busy with, apart from its collectives. The model of a process
// gives this, and so does the snapshot of a rank on another host, which has no commands or threads.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "analysis/model/model.h"

namespace clwatch::collective {

struct Occupation {
  struct Work {
    uint64_t command = 0;
    std::string name;                        // Shape::Name()
    std::shared_ptr<const Variant> variant;  // Null unless it is a launch.
    bool may_have_partners = false;
    StackRef stack;
  };
  // The oldest kernel or copy that has run for half of --stall-after.
  std::optional<Work> long_work;
  // The oldest call that has lasted for a quarter of it. A briefer one says nothing of a late rank.
  Api long_call{};
  StackRef call_stack;
  Nanos last_progress = 0;  // When any of its queues last finished work.
};

// See Process::restored.
struct RestoredRank {
  int64_t rank = 0;  // In the job.
  Occupation occupation;
};

Occupation OccupationOf(const Process& process);

// Whether it is a launch that may wait for those of other ranks: see partners.h.
bool MayHavePartners(const Command& command);

}  // namespace clwatch::collective
