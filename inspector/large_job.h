// Chooses which traces the report of a large job must read, from what the watchdogs have left in
// the notes of its ranks: their snapshots, the job's verdict, and how far each was checked.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "report/report.h"
#include "trace/store/folder.h"

namespace clwatch {

struct ChosenTraces {
  std::vector<ProcessFiles> processes;
  SkippedTraces skipped;
  // If the hosts did not meet, the verdict that their last snapshots give. It is an encoded
  // rec::JobVerdict for each of `processes` that it concerns, by stem.
  std::map<std::string, std::string> verdicts;
};

// All of them, unless they are many and their notes show what the rest would.
ChosenTraces ChooseTraces(std::vector<ProcessFiles> all);

}  // namespace clwatch
