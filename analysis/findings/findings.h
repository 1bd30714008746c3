// The findings of one engine. A rule publishes what it found, under keys of its own, and never
// touches another rule's. All are kept; which of them a reader sees follows from Explains.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/findings/finding.h"

namespace clwatch {

// A change that someone who is watching should hear of.
struct News {
  enum class What : uint8_t {
    kNew,
    kChanged,  // Its kind, severity, confidence or command; not its mere figures.
    kResolved,
  };
  What what{};
  Finding finding;
};

// A check that could not be made.
struct Caveat {
  Evidence line;
  // It might have found a fault in this very run, which is then not called OK.
  bool doubts = false;
};

class Findings {
 public:
  // A process keeps at most this many of a kind, and the worst ones. The rest are counted.
  static constexpr size_t kMaxOfKind = 100;

  // How the rules get their say: see Rule::AddEvidence and Rule::Annotate.
  struct Hooks {
    std::function<void(const Process&, Finding&)> on_publish, on_read;
  };
  explicit Findings(Hooks hooks) : hooks_(std::move(hooks)) {}

  // For rules.

  // Adds a finding, or replaces the one that this process has under `key`. Keys are shared by all
  // rules, so start them with your rule's name: "event-leak/17".
  void Publish(const Process& process, const std::string& key, Finding finding);

  // Null if there is none.
  const Finding* Find(const Process& process, const std::string& key) const;
  // Those of one process, oldest first, whether or not a reader sees them.
  std::vector<const Finding*> Of(const Process& process);

  // The trouble ended by itself: the finding becomes a resolved note, which tells of `outcome`.
  void Resolve(const Process& process, const std::string& key, Statement outcome);

  // The finding was wrong, and its key is free again. One that has stood since an earlier record
  // may have been announced, so it stays as a resolved note.
  void Withdraw(const Process& process, const std::string& key);

  // Leaves no note and makes no news.
  void Erase(const Process& process, const std::string& key);

  // For a rule that knows the deeper cause of other rules' findings. `restate` gets each one that
  // is new or renewed. What it returns is published, explains the original, and ends with it.
  // Call this in Rule::OnFindingsChanged, with a `name` of the rule's own.
  using Restatement = std::function<std::optional<Finding>(const Finding&)>;
  void Restate(const Process& process, std::string_view name, const Restatement& restate);

  // Adds a finding as it once was, with no evidence from any rule.
  void Restore(const Process& process, Finding finding);

  // For the verdict of a whole job. Adopt publishes it as it has come, with no evidence from any
  // rule. Supersede hides a finding that was made with less knowledge, or shows it again.
  void Adopt(const Process& process, const std::string& key, Finding finding);
  void Supersede(const Process& process, uint64_t id, bool superseded);

  // A bounded table had no room for a fault. A finding of that kind and severity gives the count.
  void CountDropped(const Process& process, FindingKind kind, Severity severity);
  // A bounded table forgot `entries`, on which such a finding might have rested. A caveat says so.
  void CountForgotten(const Process& process, FindingKind kind, uint64_t entries);

  // A process keeps the first with each phrase.
  void AddCaveat(const Process& process, Caveat caveat);

  // For the engine.

  bool changed() const { return !changed_.empty(); }
  std::vector<const Process*> ChangedProcesses() const;
  // After a record that changed findings: works out which are explained, and what is news.
  void Choose();
  // Frees all that is kept of the process.
  void Forget(const Process& process);

  // For readers.

  // Worst first.
  std::vector<Finding> All() const;
  std::vector<Caveat> CaveatsOf(size_t process) const;

  std::vector<News> TakeNews();

 private:
  using Key = std::pair<size_t, std::string>;
  // What makes a change worth announcing.
  using Verdict = std::tuple<FindingKind, Severity, Confidence, bool, bool, uint64_t, bool, bool>;
  struct Entry {
    const Process* process = nullptr;
    Finding finding;
    uint64_t revision = 0;  // Of the latest Publish; for a restatement, that of its original.
    bool explained = false, superseded = false;
    std::optional<Verdict> shown;  // As a reader would last have seen it; empty if never.
  };
  using Entries = std::map<Key, Entry>;

  auto RangeOf(size_t process);
  void Store(const Process& process, const std::string& key, Finding finding, uint64_t revision);
  bool MakeRoom(const Process& process, const Finding& finding);
  void Choose(const Key& key, Entry& entry, const std::vector<const Finding*>& causes);
  static bool IsVisible(const Entry& entry) { return entry.shown.has_value(); }
  Finding Read(const Entry& entry) const;

  Hooks hooks_;
  Entries entries_;
  std::set<Key> of_many_;  // The entries that speak for other processes.
  std::map<size_t, const Process*> changed_;
  bool many_changed_ = false;
  std::map<Key, News::What> news_;
  std::map<Key, Caveat> caveats_;
  uint64_t next_id_ = 1, next_revision_ = 1;
};

}  // namespace clwatch
