// Places each command in the script that drives its process: at which line, and in which step.
//
// A thread that enqueues without a script works for one that runs the script, as the thread of a
// backward pass does. Its commands take their line and step from the script's last command.
//
// The step is how often the script has come back to the outermost of the command's lines that it
// has come back to at all. Lines inside a model's layers do not count: they repeat within a step.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "analysis/model/model.h"
#include "base/flat_map.h"
#include "trace/schema/history.h"

namespace clwatch {

class ScriptSites {
 public:
  // Sets Command::after_script and Command::step.
  void Place(const Process& process, Command& command);
  // Counts the steps of thinned history, in place of all that has been counted.
  void Restore(const Process& process, const rec::SiteChanges& changes);

 private:
  // One of the program's lines, reached through certain callers.
  struct Line {
    uint32_t* visits = nullptr;
    uint32_t frame = 0;  // In Stack::script.
  };
  using Path = std::vector<Line>;  // Outermost first.

  const Path& PathOf(const Process& process, StackId site);
  ScriptStep Visit(const Process& process, StackId site, uint64_t times = 1);

  std::unordered_set<uint32_t> workers_;  // Threads that have enqueued without a script.
  uint32_t leader_ = 0;                   // The thread whose commands are followed.
  StackId last_site_ = 0;
  ScriptStep last_step_;
  const Path* last_path_ = nullptr;
  FlatMap<std::unique_ptr<Path>> paths_;           // By site.
  std::unordered_map<uint64_t, uint32_t> visits_;  // By a hash of the line and its callers.
};

}  // namespace clwatch
