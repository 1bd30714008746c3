// What the merger reads in the meeting place is untrusted. analysis/job_merge_test.cc has more.
#include "watchdog/job/conclusion.h"

#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <string>

#include "watchdog/job/messages.h"

namespace clwatch::exchange {
namespace {

TEST(HostMessages, RanksThatUnpackPastTheLimitAreRefused) {
  const std::string ranks(size_t{1} << 20, 'x'), huge(size_t{9} << 20, 'x');
  const std::string bytes = EncodeHostMessage({.ranks = ranks});
  EXPECT_EQ(RanksIn(Decode<HostMessage>(bytes), SIZE_MAX), ranks);
  EXPECT_FALSE(RanksIn(Decode<HostMessage>(bytes), ranks.size() - 1));
  EXPECT_FALSE(RanksIn(Decode<HostMessage>(EncodeHostMessage({.ranks = huge})), SIZE_MAX));
  EXPECT_FALSE(RanksIn({.raw_size = 100, .ranks = "not compressed"}, SIZE_MAX));
}

TEST(Conclusions, NoiseGivesNoVerdict) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto noise = [&random] {
      std::string bytes(random() % 2000, '\0');
      for (char& byte : bytes)
        byte = static_cast<char>(random() % 4 == 0 ? random() : random() % 8);
      return bytes;
    };
    ConclusionInput input{.inquiry = 7, .previous = noise()};
    for (const char* id : {"a", "b", "c"}) {
      const auto presence = static_cast<job::HostReport::Presence>(random() % 3);
      input.answers[id] = std::make_shared<Answer>(Answer{presence, id, kSecond, kSecond, noise()});
    }
    const Conclusion conclusion = Conclude(input);
    EXPECT_FALSE(conclusion.any_stands) << seed;
    EXPECT_EQ(Decode<Verdicts>(conclusion.verdicts).inquiry, 7U) << seed;
  }
}

}  // namespace
}  // namespace clwatch::exchange
