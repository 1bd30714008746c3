// For each hook, the listeners that override it; and how they are told.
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

  // For enqueue calls and their commands, these stand in for the lists above.
  struct OfApi {
    List call_begin, call_end, enqueue, command_end;
  };
  std::array<OfApi, kApiFamilies> by_family;
  const OfApi& Of(Api api) const { return by_family[static_cast<size_t>(InfoOf(api).family)]; }

  const List& AtBeginOf(const Call& call) const {
    return call.role == Role::kEnqueue ? Of(call.api).call_begin
                                       : call_begin[static_cast<size_t>(call.role)];
  }
  const List& AtEndOf(const Call& call) const {
    return call.role == Role::kEnqueue ? Of(call.api).call_end
                                       : call_end[static_cast<size_t>(call.role)];
  }
};

// No time or duration in the model is negative or above this (the year 2115), so that the sum or
// difference of two cannot overflow.
inline constexpr Nanos kMaxTime = INT64_MAX / 2 - 1;
// The same for spans, which rules multiply: about 100 days.
inline constexpr Nanos kMaxSpan = Nanos{1} << 53;

// What each class that changes a model has: that model, and a way to tell the listeners.
class ModelWriter {
 public:
  ModelWriter(Process& process, const Audience& audience)
      : process_(process), audience_(audience) {}

 protected:
  template <typename Hook, typename... Args>
  void Tell(const Audience::List& list, Hook hook, const Args&... args) {
    for (Listener* listener : list) (listener->*hook)(process_, args...);
  }

  Process& process_;
  const Audience& audience_;
};

}  // namespace clwatch
