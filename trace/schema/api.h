// The calls that clwatch knows. The api_*.inc tables are the only list of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace clwatch {

// What a call means to the analysis. Indices are into the call's values.
enum class Role : uint8_t {
  kOther,
  kQuery,
  kPoll,  // clGetEventInfo: [0] event, [1] what is asked.
  kCreate,
  kAllocate,
  kRetain,   // [0]
  kRelease,  // [0]
  kFree,     // [0] context, [1] address: it goes at once, whatever is queued.
  kSetArg,
  kEnqueue,
  kFlush,         // [0] queue
  kFinish,        // [0] queue
  kWaitEvents,    // [1] events
  kBuild,         // [0] program (a context for clLinkProgram), [3] options
  kSetUserEvent,  // [0] event, [1] status
  kSetCallback,   // [0] object; for an event, [1] status
};

enum class Api : uint16_t {
  kNone = 0,
#define CLWATCH_API(id, name, arity, role, parameters) name = id,
#include "trace/schema/api_all.inc"
#undef CLWATCH_API
};

// Every id is below this.
inline constexpr size_t kApiLimit = 512;

struct ApiInfo {
  std::string_view name;
  Role role;
  std::string_view parameters;  // Names, separated by spaces.

  // Empty past the last one.
  constexpr std::string_view Parameter(size_t index) const {
    std::string_view rest = parameters;
    for (; index > 0; --index) {
      const size_t space = rest.find(' ');
      if (space == std::string_view::npos) return {};
      rest.remove_prefix(space + 1);
    }
    return rest.substr(0, rest.find(' '));
  }

  // The index of the parameter with this name, or -1.
  constexpr int IndexOf(std::string_view parameter) const {
    for (int index = 0; !Parameter(index).empty(); ++index) {
      if (Parameter(index) == parameter) return index;
    }
    return -1;
  }
};

constexpr ApiInfo MakeApiInfo(Api api) {
  switch (api) {
#define CLWATCH_API(id, name, arity, role, parameters) \
  case Api::name:                                      \
    return {#name, Role::role, parameters};
#include "trace/schema/api_all.inc"
#undef CLWATCH_API
    default:
      return {"unknown", Role::kOther, ""};
  }
}

// Safe for any number that a damaged trace may hold.
const ApiInfo& InfoOf(Api api);

std::optional<Api> FindApi(std::string_view name);

inline bool IsOpenCl(Api api) { return InfoOf(api).name.starts_with("cl"); }

}  // namespace clwatch
