// The talk between watchdogs about stragglers, with a fake clock and a real folder.
#include <gmock/gmock.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "base/temporary.h"
#include "watchdog/meeting/folder_store.h"
#include "watchdog/stragglers/communicator_exchange.h"
#include "watchdog/stragglers/slowdown_hold.h"

namespace clwatch {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Four hosts with one rank each. A step takes 100 ms.
class StragglerExchange : public testing::Test {
 protected:
  static constexpr uint64_t kKey = 0xabc;
  static constexpr const char* kBoard = "straggler-0000000000000abc";
  static constexpr const char* kAnswers = "lateness-0000000000000abc";

  struct Host {
    Host(Meeting& meeting, uint32_t rank)
        : samples(process, {kKey, rank, 4}), exchange(meeting, kKey, std::to_string(rank)) {
      process.index = rank;
      process.host = "node" + std::to_string(rank);
    }
    Process process;
    stragglers::SampledRank samples;
    CommunicatorExchange exchange;
    Nanos waited = 0;
    // In each step, in milliseconds: in this communicator's collective, and in another's.
    int waits_here = 30, waits_elsewhere = 0;
    bool watched = true;
  };

  StragglerExchange() {
    for (uint32_t rank = 0; rank < 4; ++rank) hosts_.emplace_back(meeting_, rank);
  }

  void Run(int seconds) {
    for (int step = 0; step < seconds * 10; ++step) {
      now_ += 100 * kMillisecond;
      ++sequence_;
      for (Host& host : hosts_) {
        host.waited += (host.waits_here + host.waits_elsewhere) * kMillisecond;
        host.samples.Add({.sequence = sequence_,
                          .ended = now_,
                          .duration = host.waits_here * kMillisecond,
                          .waited = host.waited});
        if (!host.watched || step % 5 != 0) continue;
        const auto rank = static_cast<int64_t>(host.process.index);
        if (auto note = host.exchange.Step({{&host.samples, rank}}, now_)) {
          notes_.push_back(std::move(*note));
        }
        meeting_.Get({"all", "done"}).get();
      }
    }
  }

  std::vector<int64_t> RanksIn(size_t note) const {
    return Decode<rec::Straggler>(notes_.at(note).payload).ranks.ToVector();
  }

  const TemporaryFolder folder_{"straggler-test"};
  Meeting meeting_{std::make_unique<FolderStore>(folder_.path() / "meeting")};
  std::deque<Host> hosts_;
  std::vector<CommunicatorExchange::Note> notes_;
  Nanos now_ = 1000 * kSecond;
  uint64_t sequence_ = 0;
};

TEST_F(StragglerExchange, AHealthyJobWritesOnlyItsReference) {
  Run(60);
  EXPECT_THAT(notes_, IsEmpty());
  EXPECT_EQ(meeting_.List(kBoard).get().entries.size(), 1U);
  EXPECT_FALSE(std::filesystem::exists(folder_.path() / "meeting" / kAnswers));
}

TEST_F(StragglerExchange, OneThatKeepsThePaceIsFoundAndThenCleared) {
  Run(60);
  hosts_[3].waits_here = 1;
  Run(60);
  ASSERT_EQ(notes_.size(), 1U);
  EXPECT_THAT(RanksIn(0), ElementsAre(3));
  EXPECT_TRUE(
      std::ranges::all_of(hosts_, [](const Host& host) { return host.exchange.announced(); }));
  hosts_[3].waits_here = 30;
  Run(60);
  ASSERT_EQ(notes_.size(), 2U);
  EXPECT_TRUE(Decode<rec::Straggler>(notes_[1].payload).over);
}

TEST_F(StragglerExchange, TheCulpritsWatchdogTellsOfItAndNotThatOfARankItHoldsUp) {
  hosts_[0].waits_here = hosts_[2].waits_here = 1;
  hosts_[0].waits_elsewhere = 29;
  Run(40);
  ASSERT_EQ(notes_.size(), 1U);
  EXPECT_THAT(RanksIn(0), ElementsAre(2));
  EXPECT_EQ(notes_[0].process, 2U);
}

TEST_F(StragglerExchange, NobodyIsBlamedWhileARankIsUnheard) {
  hosts_[1].waits_here = 1;
  hosts_[3].watched = false;
  Run(40);
  EXPECT_THAT(notes_, IsEmpty());
}

TEST_F(StragglerExchange, RandomBytesInTheStoreMakeNoStraggler) {
  std::mt19937 random(3);
  for (int round = 0; round < 100; ++round) {
    std::string bytes(random() % 400, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random() % (round % 2 == 0 ? 256 : 5));
    meeting_.Put({kBoard, "judge"}, "0", 60 * kSecond);
    for (const char* name : {"reference", "state"})
      meeting_.Put({kBoard, name}, bytes, 60 * kSecond);
    meeting_.Put({kAnswers, "-planted"}, bytes, 60 * kSecond);
    Run(2);
  }
  EXPECT_THAT(notes_, IsEmpty());
}

TEST(HeldSlowdowns, OneIsDroppedForAStragglerOfItsTimeAndOtherwiseAnnounced) {
  const auto slowdown = [](uint64_t id, Nanos time) {
    News news{News::What::kNew, {FindingKind::kSlowdown, "slowdown.step-slowed"_phrase}};
    news.finding.id = id;
    news.finding.time = news.finding.began = time;
    return news;
  };
  SlowdownHold hold;
  EXPECT_TRUE(hold.Hold(slowdown(1, 100 * kSecond), 0));
  EXPECT_THAT(hold.Release(kSecond, /*all=*/false), IsEmpty());
  hold.StragglerAnnounced(108 * kSecond);
  EXPECT_THAT(hold.Release(20 * kSecond, /*all=*/false), IsEmpty());
  EXPECT_TRUE(hold.Hold(slowdown(2, 500 * kSecond), 400 * kSecond));
  EXPECT_EQ(hold.Release(420 * kSecond, /*all=*/false).size(), 1U);
}

}  // namespace
}  // namespace clwatch
