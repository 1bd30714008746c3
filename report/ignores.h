// --ignore: findings that the user knows of, and does not want to hear about.
#pragma once

#include "analysis/findings/finding.h"
#include "report/symbolizer.h"

namespace clwatch {

class Ignores {
 public:
  static constexpr const char* kHelp =
      "only count such findings: those of KIND whose kernel, function or file contains TEXT; may "
      "be repeated, or a list with commas";

  Ignores() = default;
  // Each is KIND[:TEXT], or several with commas. Throws for an unknown kind.
  explicit Ignores(const std::vector<std::string>& given);

  bool Match(const Finding& finding, Symbolizer& symbolizer) const;

 private:
  std::vector<std::pair<FindingKind, std::string>> patterns_;
};

}  // namespace clwatch
