// The findings of one engine, as its rules publish them.
#pragma once

#include <functional>
#include <map>
#include <string>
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
  bool doubts =
      false;  // It might have found a fault in this very run, which is then not called OK.
};

class Findings {
 public:
  // A process keeps at most this many of a kind. Resolved ones make way for new ones.
  static constexpr size_t kMaxOfKind = 20;

  // Lets the rules overrule a finding and add to it. False if it is withheld.
  using Review = std::function<bool(const Process&, Finding&)>;
  explicit Findings(Review review) : review_(std::move(review)) {}

  // Adds a finding, or replaces the one that this process has under `key`. Keys are shared by all
  // rules, so start them with your rule's name: "event-leak/17". Every rule has its say first.
  void Publish(const Process& process, const std::string& key, Finding finding);

  // Null if there is none. It may be edited in place, which makes no news.
  Finding* Find(const Process& process, const std::string& key);

  // The trouble ended by itself: the finding becomes a resolved note, which tells of `outcome`.
  void Resolve(const Process& process, const std::string& key, Statement outcome);

  // The finding was wrong, or a better one replaces it. Its key is free again. One that has stood
  // since an earlier record may have been announced, so it stays as a resolved note.
  void Withdraw(const Process& process, const std::string& key);
  using Condition = std::function<bool(const Finding&)>;
  void WithdrawIf(const Process& process, const Condition& condition);
  // Leaves no note and makes no news.
  void EraseIf(const Process& process, const Condition& condition);

  // Adds a finding as it once was, with no say for any rule.
  void Restore(const Process& process, Finding finding);

  // A process keeps the first with each label.
  void AddCaveat(const Process& process, Caveat caveat);
  std::vector<Caveat> CaveatsOf(size_t process) const;

  // Frees all that is kept of the process.
  void Forget(const Process& process);

  void OnNextRecord() { first_fresh_ = next_id_; }

  // Those of one process, oldest first.
  std::vector<Finding*> Of(const Process& process);

  // Worst first.
  std::vector<Finding> All() const;
  std::vector<News> TakeNews();
  std::vector<const Finding*> PeekNews() const;

 private:
  using Key = std::pair<size_t, std::string>;

  auto RangeOf(const Process& process);
  bool MakeRoom(const Process& process, FindingKind kind);
  void Announce(const Key& key, News::What what);

  Review review_;
  std::map<Key, Finding> findings_;
  std::map<Key, News::What> news_;
  std::map<Key, Caveat> caveats_;
  uint64_t next_id_ = 1;
  uint64_t first_fresh_ = 1;  // The first id that the current record gave.
};

}  // namespace clwatch
