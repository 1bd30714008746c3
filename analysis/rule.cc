#include "analysis/rule.h"

#include <algorithm>

#include "analysis/engine.h"

namespace clwatch {

std::vector<RuleInfo>& RegisteredRules() {
  static std::vector<RuleInfo> rules;
  return rules;
}

Findings& Rule::findings() const { return engine_->findings_; }

const std::vector<const Process*>& Rule::processes() const { return engine_->processes(); }

bool Rule::Claimed(const Process& process, const Command& command) const {
  return std::ranges::any_of(
      engine_->rules_, [&](const auto& rule) { return rule->ClaimsCommand(process, command); });
}

bool Rule::Claimed(const Process& process, const Call& call) const {
  return std::ranges::any_of(engine_->rules_,
                             [&](const auto& rule) { return rule->ClaimsCall(process, call); });
}

}  // namespace clwatch
