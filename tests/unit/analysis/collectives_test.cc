// What the four processes of the end-to-end tests cannot show: clocks, pauses and damage.
#include <gmock/gmock.h>

#include <random>
#include <utility>

#include "tests/unit/analysis/script.h"
#include "trace/schema/collective.h"
#include "trace/schema/host.h"
#include "trace/schema/tensors.h"

namespace clwatch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class ScriptedJob {
 public:
  // Rank 1 is on a host of its own, whose clock is `lead` ahead. Ranks from `traced` on are unseen.
  explicit ScriptedJob(uint32_t size, uint32_t traced, Nanos lead = 0) : size_(size) {
    for (uint32_t rank = 0; rank < traced; ++rank) AddRank(rank == 1 ? lead : 0);
  }

  // With `trimmed`, --max-trace has dropped the call that made its communicator.
  void AddRank(Nanos lead = 0, bool trimmed = false) {
    const auto rank = static_cast<uint32_t>(ranks_.size());
    const ScriptOptions options{.pid = 100 + rank};
    ranks_.push_back(rank == 0 ? std::make_unique<Script>(options)
                               : std::make_unique<Script>(*ranks_[0], options));
    Script& script = *ranks_.back();
    script.Advance(lead);
    script.Emit(rec::Process{.pid = 100 + rank, .host = rank == 1 ? "far" : "near"});
    if (!trimmed) script.Begin(Api::ncclCommInitRank);
    script.Emit(rec::Communicator{.key = 77, .rank = rank, .size = size_}, 1);
    if (trimmed) return;
    script.Emit(rec::Collective{.communicator = 1, .sequence = 1, .count = size_});
    script.Return();
  }

  // As torchrun would, on one host.
  void NumberRanks() {
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      const std::string number = "RANK=" + std::to_string(rank);
      const Packer<std::string_view> variables{number};
      ranks_[rank]->Emit(rec::Process{.pid = 100 + rank, .environment = variables});
    }
  }

  Script& operator[](size_t rank) { return *ranks_[rank]; }

  // Enqueues an all-reduce that the stream reaches at once.
  uint64_t AllReduce(size_t rank, uint64_t sequence, uint64_t count = 8, int32_t op = 0) {
    const uint64_t id = Enqueue(rank, {1, sequence, count, kFloat32, op}, /*unfollowed=*/false);
    ranks_[rank]->Status(id, rec::kRunning);
    return id;
  }

  // One that has no status yet.
  uint64_t QueuedAllReduce(size_t rank, uint64_t sequence) {
    return Enqueue(rank, {1, sequence, /*count=*/8, kFloat32, /*op=*/0}, /*unfollowed=*/false);
  }

  // What trimming keeps of the rank's last all-reduce.
  void KeptPosition(size_t rank, uint64_t sequence) {
    Script& script = *ranks_[rank];
    const uint32_t thread = std::exchange(script.thread, 0);
    script.Emit(rec::Collective{1, sequence}, static_cast<uint64_t>(Api::ncclAllReduce));
    script.thread = thread;
  }

  // As with no GPU runtime: nothing shows whether it begins or ends.
  void UnseenAllReduce(size_t rank, uint64_t sequence) {
    Enqueue(rank, {1, sequence, /*count=*/8, kFloat32}, /*unfollowed=*/true);
  }

  void Pass(Nanos duration) {
    for (Nanos passed = 0; passed < duration; passed += Script::kTickInterval) {
      for (const auto& script : ranks_) {
        if (!script->process().end) script->Pass(Script::kTickInterval);
      }
    }
  }

 private:
  static constexpr int32_t kFloat32 = 7;

  uint64_t Enqueue(size_t rank, const rec::Collective& detail, bool unfollowed) {
    Script& script = *ranks_[rank];
    const uint64_t id = script.Enqueue(
        {.api = Api::ncclAllReduce, .queue = script.queue, .kind = rec::CommandKind::kCollective},
        {.unfollowed = unfollowed, .returns = false});
    script.Emit(detail);
    script.Return();
    return id;
  }

  uint32_t size_;
  std::vector<std::unique_ptr<Script>> ranks_;
};

TEST(Collectives, AJobThatIsStoppedAndContinuedHasNotHung) {
  ScriptedJob job(2, 2);
  job.AllReduce(0, 1);
  job.Pass(kSecond);
  job[0].Pause(60 * kSecond);
  job[1].Pause(60 * kSecond);
  job.Pass(kSecond);
  EXPECT_THAT(job[0].All(), IsEmpty());
  job.Pass(4 * kSecond);
  EXPECT_THAT(job[0].Only().ranks, ElementsAre(1));
}

TEST(Collectives, ALateRankIsANoteUntilTheWaitLimit) {
  ScriptedJob job(2, 2);
  job.AllReduce(0, 1);
  job.Pass(290 * kSecond);
  EXPECT_EQ(job[0].Only().severity, Severity::kNote);
  job.Pass(11 * kSecond);
  EXPECT_TRUE(job[0].Only().IsLiveStall());
}

TEST(Collectives, ATraceWithoutAWaitLimitKeepsItsVerdict) {
  ScriptedJob job(2, 2);
  job[0].Feed(RecordType::kSettings, Encode(5 * kSecond), 0);
  job.AllReduce(0, 1);
  job.Pass(6 * kSecond);
  EXPECT_TRUE(job[0].Only().IsLiveStall());
}

TEST(Collectives, ALateRankThatDiesEndsThePatience) {
  ScriptedJob job(2, 2);
  job.AllReduce(0, 1);
  job.Pass(20 * kSecond);
  job[1].End(rec::End::How::kSignal, 9);
  job.Pass(3 * kSecond);
  EXPECT_TRUE(job[0].Only().IsLiveStall());
  EXPECT_THAT(SummaryOf(job[0].Only()), HasSubstr("dead"));
}

TEST(Collectives, AHangRefersToARecentRefusalOfTheLateRank) {
  for (const Nanos since : {kSecond, 100 * kSecond}) {
    ScriptedJob job(2, 2);
    job.NumberRanks();
    job[1].Emit(rec::TensorRefused{.size = 20 << 20});
    job.Pass(since);
    job.AllReduce(0, 1);
    job.Pass(6 * kSecond);
    const std::string text = TextOf(job[0].OfKind("collective-hang").at(0));
    EXPECT_EQ(text.find("(rank 1) ran out of memory for 20.0 MiB") != text.npos, since == kSecond)
        << text;
  }
}

void RaiseKeyError(Script& rank, bool caught) {
  const Packer<rec::ScriptFrame> frames{{"load", "/job/data.py", 88}};
  rank.Emit(rec::Exception{"KeyError", "scale", frames, caught});
}

TEST(Collectives, ADeadRankGivesItsException) {
  ScriptedJob job(2, 2);
  job.AllReduce(0, 1);
  RaiseKeyError(job[1], /*caught=*/false);
  job[1].End(rec::End::How::kExited, 1);
  job.Pass(6 * kSecond);
  EXPECT_THAT(SummaryOf(job[0].Only()), HasSubstr("it is dead of KeyError at data.py:88"));
}

// Rank 1 leaves out a kernel before some of its collectives, and never comes to the last.
std::string HangAfterSkipping(bool regularly) {
  ScriptedJob job(2, 2);
  job.NumberRanks();
  const Handle kernels[] = {job[0].Kernel("step"), job[1].Kernel("step")};
  for (uint64_t sequence = 1; sequence <= 12; ++sequence) {
    for (size_t rank = 0; rank < 2; ++rank) {
      if (rank == 1 && (regularly ? sequence % 4 == 0 : sequence == 7)) {
        RaiseKeyError(job[1], /*caught=*/true);
      } else {
        job[rank].Run(job[rank].queue, kernels[rank], 0);
      }
      job[rank].Done(job.AllReduce(rank, sequence));
    }
  }
  job.AllReduce(0, 13);
  job.Pass(6 * kSecond);
  return TextOf(job[0].Only());
}

TEST(Collectives, ALateRankShowsWhereItFirstParted) {
  const std::string text = HangAfterSkipping(/*regularly=*/false);
  EXPECT_THAT(text, HasSubstr("rank 1 first differed from the others before its collective 7"));
  EXPECT_THAT(text, HasSubstr("it caught KeyError (scale) at data.py:88"));
  EXPECT_THAT(HangAfterSkipping(/*regularly=*/true), testing::Not(HasSubstr("differed from")));
}

TEST(Collectives, ARankThatIsStuckOnTheHostIsTheOneFinding) {
  ScriptedJob job(2, 2);
  job.NumberRanks();
  job.AllReduce(0, 1);
  job.Pass(6 * kSecond);
  job[1].Emit(rec::HostThread{101, 101, rec::HostWait::kMutex, 0, 6 * kSecond, /*holder=*/101});
  job[1].Emit(rec::HostLook{101, 6 * kSecond});
  EXPECT_EQ(job[0].Only().kind, FindingKind::kHostStall);
}

TEST(Collectives, AJobThatIsEndedWhileARankIsLateHasHung) {
  ScriptedJob job(2, 2);
  job.AllReduce(0, 1);
  job.Pass(20 * kSecond);
  job[0].End(rec::End::How::kSignal, 15);
  EXPECT_THAT(job[0].Alarms(), IsEmpty());
  job[1].End(rec::End::How::kSignal, 15);
  const Finding hang = job[0].Only();
  EXPECT_EQ(hang.severity, Severity::kError);
  EXPECT_THAT(SummaryOf(hang), HasSubstr("in other code"));
}

TEST(Collectives, AWaitThatFailsIsAnErrorButNothingToKill) {
  ScriptedJob job(2, 2);
  const uint64_t id = job.AllReduce(0, 1);
  job.Pass(20 * kSecond);
  job[0].Done(id, -1, /*status=*/-1);
  job.Pass(kSecond);
  const Finding hang = job[0].OfKind("collective-hang").at(0);
  EXPECT_EQ(hang.severity, Severity::kError);
  EXPECT_FALSE(hang.IsLiveStall());
}

TEST(Collectives, ACallThatWaitsBehindALateRankIsNoHang) {
  ScriptedJob job(2, 2);
  job.UnseenAllReduce(0, 1);
  job[0].Begin(Api::cuMemFree);
  job.Pass(100 * kSecond);
  EXPECT_THAT(job[0].Alarms(), IsEmpty());
}

TEST(Collectives, AKernelGetsTheWaitLimitWhileAnotherRankCanStillLaunchItsOwn) {
  ScriptedJob job(2, 2);
  const uint64_t id = job[0].Enqueue({.api = Api::cuLaunchKernel,
                                      .queue = job[0].queue,
                                      .kind = rec::CommandKind::kKernel,
                                      .kernel = job[0].Kernel("reduce")});
  job[0].Status(id, rec::kRunning);
  job.Pass(6 * kSecond);
  const Finding hang = job[0].Only();
  EXPECT_EQ(hang.severity, Severity::kWarning);
  EXPECT_EQ(hang.confidence, Confidence::kLikely);
  EXPECT_THAT(TextOf(hang), HasSubstr("Rank 1: in other code"));
  job.Pass(300 * kSecond);
  EXPECT_TRUE(job[0].Only().IsLiveStall());
}

TEST(Collectives, TrimmedHistoryBlamesOnlyTheRankThatIsKnownToBeLate) {
  ScriptedJob job(4, 1);
  for (int rank = 1; rank < 4; ++rank) job.AddRank(0, /*trimmed=*/true);
  job.AllReduce(0, 9);
  // Rank 1 waits too, rank 2 is late, and an older release has trimmed the calls of rank 3.
  const uint64_t waiting = job.QueuedAllReduce(1, 9);
  job.KeptPosition(2, 8);
  job.Pass(6 * kSecond);
  EXPECT_THAT(job[0].Only().ranks, IsEmpty());
  job[1].Status(waiting, rec::kRunning);
  for (const size_t rank : {1, 2, 3}) job[rank].Emit(rec::Dropped{});
  job.Pass(kSecond);
  EXPECT_THAT(job[0].Only().ranks, ElementsAre(2));
}

TEST(Collectives, ARankWhoseTraceIsStillBeingReadIsNotBlamed) {
  ScriptedJob job(2, 2);
  job[0].Done(job.AllReduce(0, 1));
  job.AllReduce(0, 2);
  job[0].Pass(6 * kSecond);
  EXPECT_THAT(job[0].Only().ranks, IsEmpty());
  job[1].Done(job.AllReduce(1, 1));
  job[0].Pass(kSecond);
  EXPECT_THAT(job[0].Only().ranks, ElementsAre(1));
}

TEST(Collectives, WithEveryRankThereNobodyIsBlamed) {
  ScriptedJob job(2, 2);
  for (const size_t rank : {0, 1}) job[rank].Done(job.AllReduce(rank, 1), kMillisecond);
  for (const size_t rank : {0, 1}) job.AllReduce(rank, 2);
  job.Pass(6 * kSecond);
  const Finding hang = job[0].Only();
  EXPECT_THAT(SummaryOf(hang), HasSubstr("every rank has come"));
  EXPECT_THAT(hang.ranks, IsEmpty());
}

TEST(Collectives, AHostWhoseClockIsAheadIsNotTakenForLate) {
  ScriptedJob job(3, 3, 60 * kSecond);
  job.AllReduce(0, 1);
  job[0].Pass(6 * kSecond);
  job[0].End(rec::End::How::kKilled);
  job[2].Advance(6 * kSecond);
  job[2].End(rec::End::How::kKilled);
  job.AllReduce(1, 1);
  job[1].Pass(6 * kSecond);
  job[1].End(rec::End::How::kKilled);
  job[0].engine().Finish();
  EXPECT_THAT(job[0].Only().ranks, ElementsAre(2));
}

TEST(Collectives, ALateRankIsNamedThoughItsTraceIsFoundLast) {
  ScriptedJob job(3, 2);
  for (const size_t rank : {0, 1}) job.UnseenAllReduce(rank, 1);
  job.Pass(200 * kMillisecond);
  job.AddRank();
  job.Pass(6 * kSecond);
  EXPECT_THAT(job[0].Only().ranks, ElementsAre(2));
}

TEST(Collectives, ARankWithNoTraceIsNotBlamedAndHidesNoOther) {
  ScriptedJob job(3, 2);
  for (const size_t rank : {0, 1}) job.UnseenAllReduce(rank, 1);
  job.Pass(10 * kSecond);
  EXPECT_THAT(job[0].All(), IsEmpty());
  job.UnseenAllReduce(0, 2);
  job.Pass(6 * kSecond);
  EXPECT_THAT(job[0].Only().ranks, ElementsAre(1));
}

TEST(Collectives, TwoRanksThatDifferAreBothListed) {
  ScriptedJob job(2, 2);
  job[0].Done(job.AllReduce(0, 1, 8));
  job[1].Done(job.AllReduce(1, 1, 9));
  job.Pass(kSecond);
  const Finding mismatch = job[0].Only();
  EXPECT_EQ(NameOf(mismatch.kind), "collective-mismatch");
  EXPECT_FALSE(mismatch.stall);
  EXPECT_THAT(mismatch.ranks, ElementsAre(0, 1));
}

TEST(Collectives, AMajorityThatMissingTracesCouldOverturnIsOnlyLikely) {
  ScriptedJob job(8, 3);
  for (const size_t rank : {0, 1, 2}) job.AllReduce(rank, 1, rank == 2 ? 9 : 8);
  job[0].engine().Finish();
  EXPECT_EQ(job[0].Only().confidence, Confidence::kLikely);
}

TEST(Collectives, EachRankNumbersItsOwnReductions) {
  ScriptedJob job(2, 2);
  job[0].Done(job.AllReduce(0, 1, 8, 1234));
  job[1].Done(job.AllReduce(1, 1, 8, 5678));
  job[0].engine().Finish();
  EXPECT_THAT(job[0].All(), IsEmpty());
}

TEST(Collectives, AnyRecordsGiveFewAndWellFormedFindings) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937_64 random(seed);
    const auto any = [&](uint64_t usual) {
      return random() % 16 == 0 ? random() : random() % usual;
    };
    ScriptedJob job(3, 3);
    for (int step = 0; step < 400; ++step) {
      Script& script = job[random() % 3];
      const auto api = static_cast<Api>(340 + random() % 33);
      const bool enqueues = InfoOf(api).role == Role::kEnqueue;
      uint64_t id = 0;
      if (enqueues) {
        id = script.Enqueue(
            {.api = api, .queue = script.queue, .kind = rec::CommandKind::kCollective},
            {.unfollowed = random() % 4 == 0, .returns = false});
      } else {
        script.Begin(api);
      }
      if (random() % 8 == 0) {
        script.Emit(rec::Communicator{any(3), static_cast<uint32_t>(any(3)),
                                      static_cast<uint32_t>(any(4)), any(3)},
                    any(4));
      }
      script.Emit(rec::Collective{any(3), any(4), any(2), static_cast<int32_t>(any(2)),
                                  static_cast<int32_t>(any(8)), static_cast<int32_t>(any(3)),
                                  random() % 4 == 0, random() % 8 == 0});
      if (random() % 8 != 0) script.Return(random() % 8 == 0 ? any(8) : 0, 0, any(8));
      if (id != 0 && random() % 2 == 0) script.Status(id, static_cast<int32_t>(any(4)));
      if (id != 0 && random() % 2 == 0) script.Done(id, static_cast<Nanos>(any(1000) / 2));
      if (random() % 100 == 0) script.Emit(rec::Loss{1});
      if (random() % 50 == 0) job.Pass(3 * kSecond);
      if (random() % 300 == 0) script.End(rec::End::How::kDied);
    }
    job[0].engine().Finish();
    for (const Finding& finding : job[0].All()) EXPECT_FALSE(SummaryOf(finding).empty()) << seed;
    std::vector<Finding> standing = job[0].OfKind("collective-mismatch");
    std::erase_if(standing, [](const Finding& each) { return each.withdrawn(); });
    EXPECT_LE(standing.size(), 1U) << seed;
  }
}

}  // namespace
}  // namespace clwatch
