#include "watchdog/meeting/meeting.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <future>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/temporary.h"
#include "watchdog/background.h"
#include "watchdog/meeting/folder_store.h"
#include "watchdog/meeting/redis_store.h"

namespace clwatch {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class FolderMeeting : public testing::Test {
 protected:
  static constexpr Nanos kMinute = 60 * kSecond;

  Meeting Host() const { return Meeting(std::make_unique<FolderStore>(root_)); }

  // As if that much time had passed for the file server.
  void Age(const std::string& file, std::chrono::seconds by) const {
    std::filesystem::last_write_time(root_ / file,
                                     std::filesystem::last_write_time(root_ / file) - by);
  }

  const TemporaryFolder folder_{"meeting-test"};
  const std::filesystem::path root_ = folder_.path() / "meeting";
  Meeting a_ = Host(), b_ = Host();
};

TEST_F(FolderMeeting, ReadingWritesNothing) {
  EXPECT_FALSE(a_.Get({"job", "x"}).get().value);
  EXPECT_THAT(a_.List("job").get().entries, IsEmpty());
  EXPECT_FALSE(a_.Trouble());
  EXPECT_FALSE(std::filesystem::exists(root_));
}

TEST_F(FolderMeeting, HostsSeeEachOthersEntriesUntilTheyExpire) {
  const std::string binary("\0\n\xff", 3);
  a_.Put({"job", "a"}, "old", kMinute);
  a_.Put({"job", "a"}, binary, kMinute);
  a_.Put({"other-job", "c"}, "3", kMinute).get();
  b_.Put({"job", "b"}, "", kMinute);
  EXPECT_EQ(b_.Get({"job", "a"}).get().value, binary);
  EXPECT_THAT(b_.List("job").get().entries, ElementsAre(Pair("a", binary), Pair("b", "")));
  EXPECT_THAT(b_.List("job", {"a"}).get().entries, ElementsAre(Pair("b", "")));
  Age("job/a", std::chrono::seconds(61));
  b_.Remove({"job", "b"});
  EXPECT_FALSE(b_.Get({"job", "a"}).get().value);
  EXPECT_THAT(b_.List("job").get().entries, IsEmpty());
  Age("job/a", std::chrono::seconds(600));
  b_.List("job").get();
  EXPECT_TRUE(std::filesystem::is_empty(root_ / "job"));
}

TEST_F(FolderMeeting, AClaimLastsWhileItIsRenewed) {
  EXPECT_EQ(a_.Claim({"job", "merger"}, "a", kMinute).get().value, "a");
  Age("job/merger", std::chrono::seconds(40));
  EXPECT_EQ(a_.Claim({"job", "merger"}, "a", kMinute).get().value, "a");
  Age("job/merger", std::chrono::seconds(40));
  EXPECT_EQ(b_.Claim({"job", "merger"}, "b", kMinute).get().value, "a");
  Age("job/merger", std::chrono::seconds(40));
  EXPECT_EQ(b_.Claim({"job", "merger"}, "b", kMinute).get().value, "b");
  EXPECT_EQ(a_.Claim({"job", "merger"}, "a", kMinute).get().value, "b");
}

TEST_F(FolderMeeting, OneOfManyTakesOverAnExpiredClaim) {
  for (int round = 0; round < 20; ++round) {
    std::vector<Meeting::Pending> claims;
    claims.reserve(8);
    for (int host = 0; host < 8; ++host) {
      claims.push_back(Host().Claim({"job", "merger"}, std::to_string(round * 8 + host), kMinute));
    }
    std::set<std::string> holders;
    for (Meeting::Pending& claim : claims) holders.insert(claim.get().value.value_or("failed"));
    ASSERT_THAT(holders, ElementsAre(a_.Get({"job", "merger"}).get().value.value_or("none")));
    ASSERT_EQ(std::stoi(*holders.begin()) / 8, round);
    // The winner's link is the same file, so it ages too.
    Age("job/merger", std::chrono::seconds(61));
  }
}

TEST_F(FolderMeeting, WhatIsNoEntryIsPassedOver) {
  a_.Put({"job", "good"}, "1", kMinute).get();
  WriteFile(root_ / "job/short", "x");
  WriteFile(root_ / "job/garbled", std::string(100, '/'));
  WriteFile(root_ / "job/large", ReadSmallFile(root_ / "job/good") + std::string(2 << 20, 'x'));
  mkfifo((root_ / "job/fifo").c_str(), 0600);
  std::filesystem::create_symlink("good", root_ / "job/link");
  EXPECT_THAT(b_.List("job").get().entries, ElementsAre(Pair("good", "1")));
  EXPECT_TRUE(b_.Claim({"job", "garbled"}, "b", kMinute).get().failed);
}

TEST_F(FolderMeeting, BadRequestsFail) {
  EXPECT_TRUE(a_.Put({"..", "x"}, "", kMinute).get().failed);
  EXPECT_TRUE(a_.Put({"job", "a/b"}, "", kMinute).get().failed);
  EXPECT_TRUE(a_.Put({"job", "a"}, std::string(2 << 20, 'x'), kMinute).get().failed);
  EXPECT_FALSE(std::filesystem::exists(root_));
}

TEST_F(FolderMeeting, AFolderThatHasGoneIsTrouble) {
  std::filesystem::remove_all(folder_.path());
  EXPECT_TRUE(a_.Put({"job", "a"}, "", kMinute).get().failed);
  const std::optional<StoreError> trouble = a_.Trouble();
  EXPECT_TRUE(trouble && trouble->kind() == StoreError::Kind::kUnreachable);
}

// tests/e2e/test_meet.py runs these, with a server of its own in which it has planted bad entries.
class RedisMeeting : public testing::Test {
 protected:
  static constexpr Nanos kMinute = 60 * kSecond;

  void SetUp() override {
    if (Variable("TEST_REDIS").empty()) GTEST_SKIP() << "no server";
  }
  static Meeting Host(const std::string& job = "job") {
    const RedisAddress address = RedisAddress::Parse(Variable("TEST_REDIS") + "/" + job);
    return Meeting(std::make_unique<RedisStore>(address, RedisCredentials{}));
  }
};

TEST_F(RedisMeeting, HostsOfOneJobSeeEachOthersEntries) {
  const std::string binary("\0\n\xff", 3), largest(KeyValueStore::kMaxValueBytes, 'x');
  Meeting a = Host(), b = Host();
  a.Put({"seen", "a"}, binary, kMinute);
  a.Put({"seen", "removed"}, "", kMinute);
  a.Remove({"seen", "removed"});
  a.Put({"other", "largest"}, largest, kMinute).get();
  Host("other-job").Put({"seen", "c"}, "", kMinute).get();
  b.Put({"seen", "b"}, "", kMinute);
  EXPECT_THAT(b.List("seen").get().entries, ElementsAre(Pair("a", binary), Pair("b", "")));
  EXPECT_THAT(b.List("seen", {"a"}).get().entries, ElementsAre(Pair("b", "")));
  EXPECT_TRUE(b.Get({"other", "largest"}).get().value == largest);
  for (int i = 0; i < 100; ++i) b.Put({"many", std::to_string(i)}, "", kMinute);
  EXPECT_EQ(b.List("many").get().entries.size(), 100U);
}

TEST_F(RedisMeeting, AClaimPassesOnWhenItExpires) {
  Meeting a = Host(), b = Host();
  EXPECT_EQ(a.Claim({"claim", "merger"}, "a", kMinute).get().value, "a");
  EXPECT_EQ(b.Claim({"claim", "merger"}, "b", kMinute).get().value, "a");
  EXPECT_EQ(a.Claim({"claim", "merger"}, "a", kMillisecond).get().value, "a");
  SleepFor(5 * kMillisecond);
  EXPECT_THAT(b.List("claim").get().entries, IsEmpty());
  EXPECT_EQ(b.Claim({"claim", "merger"}, "b", kMinute).get().value, "b");
}

TEST_F(RedisMeeting, WhatIsNoEntryIsPassedOver) {
  Meeting a = Host();
  EXPECT_THAT(a.List("planted").get().entries, ElementsAre(Pair("good", "value")));
  EXPECT_TRUE(a.Claim({"planted", "garbled"}, "a", kMinute).get().failed);
  EXPECT_TRUE(a.List("crowded").get().failed);
}

TEST(FrozenMeeting, BlocksNobodyAndBoundsItsBacklog) {
  struct FrozenStore : FolderStore {
    explicit FrozenStore(std::future<void> thaw) : FolderStore("frozen"), thaw(std::move(thaw)) {}
    std::optional<std::string> Get(const StoreKey& /*key*/) override {
      thaw.wait();
      return "late";
    }
    std::future<void> thaw;
  };
  std::promise<void> thaw;
  Meeting meeting(std::make_unique<FrozenStore>(thaw.get_future()));
  Meeting::Pending first = meeting.Get({"job", "a"}), last;
  for (int i = 0; i < 1000; ++i) last = meeting.Get({"job", "a"});
  EXPECT_FALSE(IsReady(first));
  EXPECT_TRUE(last.get().failed);
  thaw.set_value();
  EXPECT_EQ(first.get().value, "late");
}

}  // namespace
}  // namespace clwatch
