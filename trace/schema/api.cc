#include "trace/schema/api.h"

#include <array>

namespace clwatch {
namespace {

constexpr auto kTable = [] {
  std::array<ApiInfo, kApiLimit> table{};
  for (size_t id = 0; id < kApiLimit; ++id) table[id] = MakeApiInfo(static_cast<Api>(id));
  return table;
}();

}  // namespace

const ApiInfo& InfoOf(Api api) {
  const auto id = static_cast<size_t>(api);
  return kTable[id < kApiLimit ? id : 0];
}

std::optional<Api> FindApi(std::string_view name) {
  if (name == kTable[0].name) return std::nullopt;
  for (size_t id = 1; id < kApiLimit; ++id) {
    if (kTable[id].name == name) return static_cast<Api>(id);
  }
  return std::nullopt;
}

}  // namespace clwatch
