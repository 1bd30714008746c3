// A rule turns what it sees of the model into findings. To add one, write a file in rules/:
//
//   class MyRule : public Rule {
//    public:
//     void OnTick(const Process& process) override { ... findings().Publish(process, key, f); }
//   };
//   const RegisterRule<MyRule> kRegistered("my-rule");
//
// Each engine has one instance, which sees all its processes. A rule does no I/O and reads no
// clock, so that the same records always give the same verdict, and it bounds all that it keeps.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "analysis/findings/findings.h"
#include "analysis/listener.h"

namespace clwatch {

class Engine;

class Rule : public Listener {
 public:
  // Asked before a command is blamed for a stall or a lost device, or a call for a stall. If any
  // rule says true, that rule answers for it and for all that waits behind it.
  virtual bool ClaimsCommand(const Process&, const Command&) { return false; }
  virtual bool ClaimsCall(const Process&, const Call&) { return false; }

  // Asked, in this order, of each finding that any rule publishes. None of them may publish.
  // The same trouble is this rule's to report, so the finding is dropped.
  virtual bool Withholds(const Process&, const Finding&) { return false; }
  // This rule knows its real cause: what it returns stands in its place, and is resolved with it.
  // At most one rule may answer for a finding.
  virtual std::optional<Finding> Replaces(const Process&, const Finding&) { return std::nullopt; }
  // `evidence` is the finding's own.
  virtual void AddEvidence(const Process&, const Finding&, std::vector<Evidence>& /*evidence*/) {}

 protected:
  // None of these is ready in a constructor.
  Findings& findings() const;
  const std::vector<const Process*>& processes() const;
  bool Claimed(const Process& process, const Command& command) const;
  bool Claimed(const Process& process, const Call& call) const;

 private:
  friend class Engine;
  Engine* engine_ = nullptr;
};

struct RuleInfo {
  std::string_view name;  // Only to make runs repeatable: no rule may count on the order.
  HookSet hooks;
  std::unique_ptr<Rule> (*make)();
};

std::vector<RuleInfo>& RegisteredRules();

template <typename T>
struct RegisterRule {
  explicit RegisterRule(std::string_view name) {
    const auto make = []() -> std::unique_ptr<Rule> { return std::make_unique<T>(); };
    RegisteredRules().push_back({name, HookSet::Of<T>(), make});
  }
};

}  // namespace clwatch
