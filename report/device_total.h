// The device time of a set of commands, of which only some may have been timed.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "analysis/model/model.h"
#include "analysis/model/past_commands.h"

namespace clwatch {

class DeviceTotal {
 public:
  struct Sum {
    Nanos time = 0;
    bool estimated = false;  // Some commands were not timed, or much of it is in short ones.
    bool partial = false;    // Nothing like some of those was timed, so they count as 0.
    // Over a quarter of it is in times that are upper bounds.
    bool upper_bound = false;

    // "measured", "estimate", "upper bound", "estimated upper bound" or "partial".
    std::string_view Accuracy() const;
  };

  // For a command that has completed.
  void Add(const Process& process, const Command& command);
  void Add(const Process& process, const PastCommands& past);

  // An untimed command counts with the usual time of those most like it, earlier or later: those
  // of its shape, or else of its kernel and sizes, or else of its kernel.
  Sum Result() const;

 private:
  // The commands of one shape.
  struct Group {
    uint64_t work = 0, work_and_sizes = 0;  // Hashes, which are the same in every process.
    uint64_t timed = 0, untimed = 0;
    double total = 0;            // Of the timed ones.
    std::vector<Nanos> samples;  // A few of their times, from the whole run.
    TimeAccuracy accuracy{};     // The worst.
  };

  Group& GroupOf(const Process& process, const Shape& shape);

  std::map<uint64_t, Group> groups_;
};

}  // namespace clwatch
