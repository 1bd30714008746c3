#include "base/flat_map.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <string>

namespace clwatch {
namespace {

TEST(FlatMap, AgreesWithAnOrdinaryMap) {
  for (uint32_t seed = 0; seed < 8; ++seed) {
    std::mt19937_64 random(seed);
    FlatMap<std::string> map;
    std::map<uint64_t, std::string> expected;
    // Small numbers, aligned addresses, and both ends of the range.
    const auto any_key = [&] { return (random() % (4 << seed) << 7 * seed) - random() % 2; };
    for (int step = 0; step < 5000; ++step) {
      const uint64_t key = any_key();
      if (random() % 2 == 0) {
        ASSERT_EQ(map[key] += 'x', expected[key] += 'x') << "seed " << seed;
      } else {
        map.Erase(key);
        expected.erase(key);
      }
      const uint64_t asked = any_key();
      ASSERT_EQ(map.Find(asked) != nullptr, expected.contains(asked)) << "seed " << seed;
      ASSERT_EQ(map.size(), expected.size());
    }
    for (const auto& [key, value] : expected) EXPECT_EQ(map[key], value);
    map.clear();
    EXPECT_EQ(map.Find(expected.begin()->first), nullptr);
  }
}

}  // namespace
}  // namespace clwatch
