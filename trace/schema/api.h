// The calls that clwatch knows. The api_*.inc tables are the only list of them, and the only place
// that says what each one means.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace clwatch {

// The table that a call is in. Each has a folder in shim/ and a dialect in analysis/apis/.
// Of several that one process works with, the last here is taken for its main one.
enum class ApiFamily : uint8_t { kNone, kMailbox, kNccl, kHip, kCuda, kOpenCl };
inline constexpr size_t kApiFamilies = static_cast<size_t>(ApiFamily::kOpenCl) + 1;

// What a call does to its `object`.
enum class Role : uint8_t {
  kOther,
  kQuery,
  kPoll,  // Asks for an event's status.
  kCreate,
  kAllocate,
  kRetain,
  kRelease,
  kFree,  // The memory goes at once, whatever is queued.
  kSetArg,
  kEnqueue,
  kFlush,
  kFinish,
  kWaitEvents,
  kBuild,         // `detail` holds the options.
  kSetUserEvent,  // `detail` holds the status.
  kSetCallback,
};

enum class ObjectType : uint8_t {
  kNone,
  kDevice,
  kContext,
  kQueue,
  kMemory,
  kProgram,
  kKernel,
  kEvent,
  kSampler,
  kCommandBuffer,
};

namespace rec {
// The numbers are stored.
enum class CommandKind : uint8_t {
  kKernel,    // Also native kernels, command buffers and QPU jobs.
  kTransfer,  // Reads, writes, copies, fills, maps, unmaps and migrations.
  kMarker,    // With no wait list, it waits for all earlier commands of its queue.
  kBarrier,   // A marker that later commands wait for.
  kCollective,
};
}  // namespace rec

enum class Api : uint16_t {
  kNone = 0,
#define CLWATCH_API(id, name, ...) name = id,
#include "trace/schema/api_all.inc"
#undef CLWATCH_API
};

// From names that are separated by spaces, or from a C parameter list in parentheses. Empty past
// the last one.
constexpr std::string_view ParameterName(std::string_view list, size_t index) {
  const bool typed = !list.empty() && list[0] == '(';
  const char separator = typed ? ',' : ' ';
  const char *const end = list.data() + list.size() - typed, *name = list.data(), *next = name;
  for (; next != end; ++next) {
    if (*next == separator && index-- == 0) return {name, next};
    if (*next == ' ' || *next == '(') name = next + 1;
  }
  return index == 0 ? std::string_view(name, end) : std::string_view();
}

// One row of a table. Operands are given by their place among the parameters; -1 is none.
struct ApiInfo {
  enum Trait : uint16_t {
    kCompiles = 1,       // Drivers are known to run their compiler inside it.
    kStartsDriver = 2,   // It may open a device, which can take many seconds.
    kTakesData = 4,      // Even when it blocks, its return promises only that the data was taken.
    kGated = 8,          // It, or its command, waits for something that no event stands for.
    kByAddress = 16,     // The argument that it sets is a pointer.
    kProvesEnd = 32,     // It succeeds only for an event whose command has ended.
    kFrees = 64,         // Its command frees the memory that it is given.
    kCallsBack = 128,    // Its command runs a function of the program.
    kPooled = 256,       // It allocates from a pool, which costs next to nothing.
    kFreesAtOnce = 512,  // It frees memory without waiting for the commands that use it.
    kMaps = 1 << 14,     // Its command gives the host the memory that it touches,
    kUnmaps = 1 << 15,   // until one like this is given that address, as its `detail`.
  };
  struct Condition {
    int8_t operand = -1;
    uint64_t value = 0;
  };

  Api api{};
  std::string_view name = "unknown";
  ApiFamily family{};
  Role role{};
  std::string_view parameters;  // See ParameterName.

  rec::CommandKind command = rec::CommandKind::kTransfer;  // What a kEnqueue makes,
  std::string_view verb;                                   // and its short name: "read".
  ObjectType object{};                                     // What the call works on,
  int8_t operand = 0;                                      // given as one handle or a list.
  int8_t detail = -1;                                      // See Role.
  int8_t devices = -1;                                     // Those that a build is for.
  Condition only_if;  // Unless that operand has that value, the call does nothing to `object`.
  uint16_t traits = 0;

  constexpr bool Has(Trait trait) const { return (traits & trait) != 0; }

  // Empty past the last one.
  constexpr std::string_view Parameter(size_t index) const {
    return ParameterName(parameters, index);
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
  using enum ApiInfo::Trait;
  using Kind = rec::CommandKind;
  using Type = ObjectType;
  switch (api) {
#define CLWATCH_API(id, call, arity, its_role, names, ...) \
  case Api::call:                                          \
    return {.api = api,                                    \
            .name = #call,                                 \
            .family = ApiFamily::CLWATCH_FAMILY,           \
            .role = Role::its_role,                        \
            .parameters = names,                           \
            __VA_ARGS__};
#include "trace/schema/api_all.inc"
#undef CLWATCH_API
    default:
      return {};
  }
}

// For the three functions below, which every record passes through.
extern const std::span<const ApiInfo> kApiRows;
extern const std::span<const uint16_t> kApiRowOfId;

// Every row in the order of the ids, after one that stands for all unknown calls.
inline std::span<const ApiInfo> AllApis() { return kApiRows; }

// These are safe for any number that a damaged trace may hold.
inline size_t RowOf(Api api) {
  const auto id = static_cast<size_t>(api);
  return id < kApiRowOfId.size() ? kApiRowOfId[id] : 0;
}
inline const ApiInfo& InfoOf(Api api) { return kApiRows[RowOf(api)]; }

std::optional<Api> FindApi(std::string_view name);

}  // namespace clwatch
