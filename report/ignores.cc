#include "report/ignores.h"

#include <stdexcept>

#include "base/text.h"

namespace clwatch {

Ignores::Ignores(const std::vector<std::string>& given) {
  for (const std::string& list : given) {
    for (const std::string& item : list.empty() ? std::vector{list} : Split(list, ",")) {
      const size_t colon = std::min(item.find(':'), item.size());
      const std::string name(Trimmed(item.substr(0, colon)));
      const std::optional<FindingKind> kind = FindKind(name);
      if (!kind) {
#define CLWATCH_KIND(kind, name, traits) " " name
        throw std::runtime_error(
            "--ignore (CLWATCH_IGNORE): '" + name +
            "' is not a kind of finding; the kinds are" CLWATCH_FINDING_KINDS(CLWATCH_KIND));
#undef CLWATCH_KIND
      }
      patterns_.emplace_back(*kind, Trimmed(item.substr(std::min(colon + 1, item.size()))));
    }
  }
}

bool Ignores::Match(const Finding& finding, Symbolizer& symbolizer) const {
  return std::ranges::any_of(patterns_, [&](const auto& pattern) {
    if (pattern.first != finding.kind) return false;
    const std::string& text = pattern.second;
    const auto in_stack = [&](const StackRef& stack) {
      return std::ranges::any_of(symbolizer.Resolve(stack, finding.time), [&](const Frame& frame) {
        return frame.owner != Frame::Owner::kPlumbing &&
               (Contains(frame.function, text) || Contains(frame.file, text));
      });
    };
    const auto in_command = [&](const CommandRef& command) {
      return command && (Contains(command->name, text) || in_stack(command->stack));
    };
    // One candidate that is known to be harmless does not vouch for the others.
    if (!finding.candidates.empty()) return std::ranges::all_of(finding.candidates, in_command);
    return text.empty() || in_command(finding.command) || in_stack(finding.stack);
  });
}

}  // namespace clwatch
