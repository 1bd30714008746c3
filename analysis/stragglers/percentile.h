#pragma once

#include <algorithm>
#include <functional>
#include <type_traits>
#include <vector>

namespace clwatch::stragglers {

// The value of `field` that `percent` of `items` fall below. There must be some. Of two values,
// 50 gives the greater and 49 the lesser.
template <typename Item, typename Field>
auto Percentile(const std::vector<Item>& items, size_t percent, Field field) {
  std::vector<std::decay_t<std::invoke_result_t<Field, const Item&>>> values(items.size());
  std::ranges::transform(items, values.begin(), field);
  const auto wanted = values.begin() + values.size() * percent / 100;
  std::ranges::nth_element(values, wanted);
  return *wanted;
}

}  // namespace clwatch::stragglers
