// Changes to a text, all given by offsets into the original.
#pragma once

#include "instrument/syntax.h"

namespace clwatch::instrument {

class Edits {
 public:
  // Ranges must nest. Of two equal ones, the first is the outer.
  void Wrap(Range range, std::string before, std::string after);
  // It is within all that wraps its range.
  void Replace(Range range, std::string text);

  std::string AppliedTo(std::string_view text) const;

 private:
  struct Edit {
    std::tuple<size_t, int, int64_t, int64_t> order;
    Range replaced;
    std::string text;
  };
  std::vector<Edit> edits_;
};

}  // namespace clwatch::instrument
