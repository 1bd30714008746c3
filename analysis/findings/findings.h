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

  // Removes a finding that a better one replaces.
  void Withdraw(const Process& process, const std::string& key);
  void WithdrawIf(const Process& process, const std::function<bool(const Finding&)>& condition);

  // Those of one process, oldest first.
  std::vector<Finding*> Of(const Process& process);

  // Worst first.
  std::vector<Finding> All() const;
  std::vector<News> TakeNews();

 private:
  using Key = std::pair<size_t, std::string>;

  auto RangeOf(const Process& process);
  bool MakeRoom(const Process& process, FindingKind kind);
  void Announce(const Key& key, News::What what);

  Review review_;
  std::map<Key, Finding> findings_;
  std::map<Key, News::What> news_;
  uint64_t next_id_ = 1;
};

}  // namespace clwatch
