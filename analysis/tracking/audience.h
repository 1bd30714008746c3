// For each hook, the listeners that override it.
#pragma once

#include <array>
#include <vector>

#include "analysis/listener.h"

namespace clwatch {

struct Audience {
  using List = std::vector<Listener*>;
  static constexpr size_t kRoles = 32;

#define CLWATCH_HOOK(name) List name;
  CLWATCH_HOOKS(CLWATCH_HOOK)
#undef CLWATCH_HOOK

  // OnCallBegin and OnCallEnd, by Role.
  std::array<List, kRoles> call_begin, call_end;
};

}  // namespace clwatch
