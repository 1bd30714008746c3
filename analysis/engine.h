// The analysis: records in, findings out. The watchdog and the inspector run the same one, and its
// only clock is the records, so their verdicts agree. It is not thread-safe.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "analysis/findings/findings.h"
#include "analysis/listener.h"
#include "analysis/rule.h"

namespace clwatch {

class Tracker;
struct Audience;

class Engine {
 public:
  enum class Rules : uint8_t { kAll, kNone /* keep the model alone, for listeners */ };

  explicit Engine(Rules rules = Rules::kAll);
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // `listener` is called after the rules, and must outlive the last Feed or Finish. Pass it as its
  // own class, not as a base: its type tells which hooks it wants.
  template <typename T>
  void Attach(T& listener) {
    Attach(listener, HookSet::Of<T>());
  }
  void Attach(Listener& listener, const HookSet& hooks);

  // Returns its index, counted from 0. That of a process forgotten long ago may be used again.
  size_t AddProcess();

  // Feed each process's records in their order, and those of different processes roughly by time.
  // An index that is new adds processes up to it. Any bytes are safe.
  void Feed(size_t process, const Record& record);

  // Call once after the last record, also when stopping early: it brings findings up to date.
  void Finish();

  // Frees the objects, commands and findings of a process that has ended and been reported.
  void Forget(size_t process);

  // By index. The pointers last as long as the engine.
  const std::vector<const Process*>& processes() const { return processes_; }
  const Process& process(size_t index) const { return *processes_[index]; }

  // The rule that has this interface, or null.
  template <typename Interface>
  Interface* FindRule() const {
    for (const auto& rule : rules_) {
      if (auto* found = dynamic_cast<Interface*>(rule.get())) return found;
    }
    return nullptr;
  }

  // Worst first.
  std::vector<Finding> AllFindings() const { return findings_.All(); }
  std::vector<Caveat> CaveatsOf(size_t process) const { return findings_.CaveatsOf(process); }
  // What has happened since the last call, with each finding once and as it is now. Cheap if empty.
  std::vector<News> TakeNews() { return findings_.TakeNews(); }

 private:
  friend class Rule;

  void AddEvidence(const Process& process, Finding& finding);
  void Annotate(const Process& process, Finding& finding);
  void SettleFindings();
  void Shrink(size_t process);

  std::unique_ptr<Audience> audience_;
  std::deque<Process> models_;
  std::vector<std::unique_ptr<Tracker>> trackers_;
  std::vector<const Process*> processes_;
  std::deque<size_t> forgotten_;  // Those whose index may be used again, oldest first.
  std::vector<std::unique_ptr<Rule>> rules_;
  Findings findings_;
};

}  // namespace clwatch
