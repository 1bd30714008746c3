#include "trace/schema/api.h"

#include <algorithm>
#include <array>

namespace clwatch {
namespace {

constexpr uint16_t kIds[] = {
    0,
#define CLWATCH_API(id, ...) id,
#include "trace/schema/api_all.inc"
#undef CLWATCH_API
};

constexpr auto kRows = [] {
  auto ids = std::to_array(kIds);
  std::sort(ids.begin(), ids.end());
  std::array<ApiInfo, ids.size()> rows{};
  for (size_t row = 0; row < ids.size(); ++row) rows[row] = MakeApiInfo(Api{ids[row]});
  return rows;
}();

constexpr auto kRowOfId = [] {
  std::array<uint16_t, static_cast<size_t>(kRows.back().api) + 1> rows{};
  for (size_t row = 0; row < kRows.size(); ++row) rows[static_cast<size_t>(kRows[row].api)] = row;
  return rows;
}();

}  // namespace

constinit const std::span<const ApiInfo> kApiRows = kRows;
constinit const std::span<const uint16_t> kApiRowOfId = kRowOfId;

std::optional<Api> FindApi(std::string_view name) {
  const auto row = std::ranges::find(kRows.begin() + 1, kRows.end(), name, &ApiInfo::name);
  return row == kRows.end() ? std::nullopt : std::optional(row->api);
}

}  // namespace clwatch
