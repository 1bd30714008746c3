// The program's own names for what it does.
#pragma once

#include "trace/schema/record.h"

namespace clwatch::rec {

// What the thread does from now on: all its open ranges, as in "epoch 2 / step 501", or nothing.
struct Phase {
  static constexpr auto kType = RecordType::kPhase;
  std::string_view text;
  CLWATCH_FIELDS(text)
};

struct Name {
  static constexpr auto kType = RecordType::kName;
  Handle memory = 0;
  std::string_view text;
  CLWATCH_FIELDS(memory, text)
};

}  // namespace clwatch::rec
