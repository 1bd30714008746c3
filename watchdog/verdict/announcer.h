// Tells of findings: on standard error, in the trace's notes, and to the --on-finding command.
// Every host of a job acts on its verdict, but only one prints it.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "base/clock.h"
#include "report/render.h"
#include "watchdog/processes/process_set.h"
#include "watchdog/verdict/hooks.h"

namespace clwatch {

class Announcer {
 public:
  Announcer(const WatchOptions& options, ProcessSet& processes, DiskWriter& disk)
      : options_(options), processes_(processes), disk_(disk), hooks_(options.on_finding) {}

  // Whether we answer for the finding's process, rather than another watchdog.
  bool IsOurs(const Finding& finding) const;
  bool IsIgnored(const Finding& finding);

  // For findings that are ours.
  void Announce(const Finding& finding);
  void CountIgnored(const Finding& finding);

  // Call each round: starts --on-finding for the findings whose evidence has reached the disk.
  void RunHooks();
  // Whether an announcement has yet to be stored, or its command to end.
  bool Busy() const { return !unstored_.empty() || !hooks_.idle(); }
  // Whether another host may yet have to print a hang. A launcher ends all hosts when one ends.
  bool AwaitsOtherHost() const { return MonotonicNow() < other_host_due_; }

  // Whether a finding that we announced, this bad or worse, has not been resolved.
  bool Stands(Severity severity) const;
  size_t announced() const { return announced_; }
  bool has_printed() const { return has_printed_; }
  size_t ignored() const { return ignored_.size(); }

  FindingRenderer& renderer() { return renderer_; }
  Hooks& hooks() { return hooks_; }

 private:
  struct Unstored {
    DiskWriter::Barrier stored;
    std::string json, trace;  // For the hook.
  };

  const WatchOptions& options_;
  ProcessSet& processes_;
  DiskWriter& disk_;
  FindingRenderer renderer_;
  Hooks hooks_;
  std::deque<Unstored> unstored_;
  std::map<uint64_t, Severity> standing_;  // By Finding::id, as are the two below.
  std::set<uint64_t> ignored_, of_ranks_;
  PerProcess<std::map<FindingKind, size_t>> shown_in_full_;
  size_t announced_ = 0;
  bool has_printed_ = false;
  Nanos other_host_due_ = 0;
};

}  // namespace clwatch
