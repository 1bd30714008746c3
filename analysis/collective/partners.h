// Serving engines have all-reduce kernels of their own. Each launch of one spins until every rank
// has launched its partner: its launch of that kernel with the same number. This lines those up.
#pragma once

#include <array>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/collective/occupation.h"
#include "analysis/collective/waits.h"
#include "analysis/findings/finding.h"
#include "analysis/listener.h"
#include "base/flat_map.h"

namespace clwatch::collective {

// The latest launches of each kernel of one process.
class LaunchHistory {
 public:
  static constexpr size_t kMaxScalars = 16;
  struct Launch {
    std::shared_ptr<const Shape> shape;
    uint64_t command = 0;
    std::array<uint64_t, kMaxScalars> scalars{};  // By argument; 0 for one that is no number.
  };
  struct OfKernel {
    uint64_t count = 0;
    std::vector<Launch> latest;  // Oldest first.

    // Counted from 1. Null if it is forgotten, or has not been made.
    const Launch* Find(uint64_t number) const;
  };

  // Call when it ends.
  void Add(const Command& command);
  // The name of the kernel that has ended last; empty if none has.
  std::string LatestKernel() const;
  // For a rank that comes from a snapshot: all that is known, with those in flight.
  void Restore(const std::string& kernel, OfKernel launches) {
    by_name_[kernel] = {std::move(launches)};
  }
  // With those that are in flight, as far as the command `last`.
  OfKernel Of(const Process& process, const std::string& kernel, uint64_t last = UINT64_MAX) const;

 private:
  // Its `latest` begins at `oldest`, and wraps round.
  struct Ring : OfKernel {
    size_t oldest = 0;
  };

  // Processes agree only in the names.
  std::map<std::string, Ring> by_name_;
  FlatMap<Ring*> by_variant_;
  const OfKernel* latest_ = nullptr;
};
using LaunchHistories = PerProcess<LaunchHistory>;

// If the launches of `peers` show why the kernel that `own` is stuck in cannot end, makes that the
// headline of its finding, which then speaks for all ranks that are stuck in it, and returns true.
bool LineUpLaunches(LaunchHistories& histories, const MissingRank& own,
                    const std::vector<MissingRank>& peers, Finding& finding);

}  // namespace clwatch::collective
