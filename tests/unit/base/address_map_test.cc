#include "base/address_map.h"

#include <gtest/gtest.h>

#include <iterator>
#include <map>
#include <random>
#include <vector>

namespace clwatch {
namespace {

using ValuesByAddress = std::map<uint64_t, const int*>;

void CheckAround(const AddressMap<int>& map, const ValuesByAddress& expected, uint64_t address) {
  const auto check = [](AddressMap<int>::Entry entry, const ValuesByAddress::value_type* wanted) {
    ASSERT_EQ(entry.value, wanted != nullptr ? wanted->second : nullptr);
    ASSERT_EQ(entry.address, wanted != nullptr ? wanted->first : 0);
  };
  const auto next = expected.upper_bound(address);
  check(map.Around(address).at_or_before, next != expected.begin() ? &*std::prev(next) : nullptr);
  check(map.Around(address).after, next != expected.end() ? &*next : nullptr);
  ASSERT_EQ(map.Find(address) != nullptr, expected.contains(address));
}

TEST(AddressMap, AgreesWithAnOrdinaryMapAsItGrowsAndShrinks) {
  for (uint32_t seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    AddressMap<int> map;
    ValuesByAddress expected;
    // Among them are 0 and UINT64_MAX.
    const auto any_address = [&] { return random() % (10 << seed) - 3; };
    for (int step = 1; step <= 10000; ++step) {
      const uint64_t address = any_address();
      const bool growing = step / 2000 % 2 == 0;
      if (random() % 10 < (growing ? 8U : 1U)) {
        int& value = map[address];
        ASSERT_EQ(value != 0, expected.contains(address));
        ASSERT_EQ(&value, expected.try_emplace(address, &value).first->second);
        value = step;
      } else {
        const auto next = expected.lower_bound(address);
        const uint64_t erased = growing || next == expected.end() ? address : next->first;
        map.Erase(erased);
        expected.erase(erased);
      }
      ASSERT_EQ(map.size(), expected.size());
      ASSERT_NO_FATAL_FAILURE(CheckAround(map, expected, any_address()));
    }
    std::vector<const int*> values;
    for (const auto& [address, value] : expected) values.push_back(value);
    EXPECT_EQ(map.Values(), values);
  }
}

TEST(AddressMap, AnErasedValueReadsAsBlank) {
  AddressMap<int> map;
  const int& value = map[8] = 5;
  map.Erase(8);
  EXPECT_EQ(value, 0);
}

}  // namespace
}  // namespace clwatch
