// Ranks that are steadily last, and what only looks like that.
#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "tests/unit/analysis/script.h"
#include "trace/schema/collective.h"

namespace clwatch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Ranks in lockstep, two on each host. The hosts' clocks are an hour apart.
class LockstepJob {
 public:
  // What a rank does before a collective.
  struct Work {
    Nanos host = kMillisecond, kernel = 20 * kMillisecond;
    Nanos unseen = 0;  // On its GPU.
  };
  using Plan = std::function<Work(size_t rank, uint64_t step)>;
  static constexpr uint64_t kWorld = 1, kPair = 2;

  // Besides the world, the ranks of each host have a communicator.
  explicit LockstepJob(uint32_t size) : ranks_(size) {
    for (uint32_t number = 0; number < size; ++number) {
      Rank& rank = ranks_[number];
      const ScriptOptions options{.pid = 100 + number};
      rank.script = number == 0 ? std::make_unique<Script>(options)
                                : std::make_unique<Script>(*ranks_[0].script, options);
      const std::string host = "node" + std::to_string(number / 2);
      rank.script->Emit(rec::Process{.pid = 100 + number, .host = host});
      rank.script->Emit(rec::Communicator{.key = 7, .rank = number, .size = size}, kWorld);
      rank.script->Emit(rec::Communicator{.key = 8 + number / 2, .rank = number % 2, .size = 2},
                        kPair);
      rank.kernel = rank.script->Kernel("step");
      rank.script->now = Script::kStart + kSecond + Lead(number);
    }
  }

  void Run(Nanos duration, const Plan& plan) {
    for (const Nanos end = Now(0) + duration; Now(0) < end;) Collective(plan);
  }

  void Collective(const Plan& plan, uint64_t communicator = kWorld, uint64_t count = 8) {
    const uint64_t sequence = ++sequences_[communicator];
    std::vector<uint64_t> ids;
    std::vector<Work> works;
    std::vector<Nanos> arrivals;
    for (size_t number = 0; number < ranks_.size(); ++number) {
      Script& script = *ranks_[number].script;
      const Work work = works.emplace_back(plan(number, sequence));
      script.Advance(work.host);
      script.Run(script.queue, ranks_[number].kernel, work.kernel);
      ids.push_back(script.Enqueue(
          {.api = Api::ncclAllReduce, .queue = script.queue, .kind = rec::CommandKind::kCollective},
          {.returns = false}));
      script.Emit(rec::Collective{communicator, sequence, count, /*type=*/7, /*op=*/0});
      script.Return();
      arrivals.push_back(Now(number) + work.unseen);
    }
    for (size_t number = 0; number < ranks_.size(); ++number) {
      const Nanos last = communicator == kWorld ? std::ranges::max(arrivals)
                                                : std::max(arrivals[number], arrivals[number ^ 1]);
      Script& script = *ranks_[number].script;
      script.now = last + kMillisecond + Lead(number);
      script.Done(ids[number], last + kMillisecond - arrivals[number], rec::kComplete,
                  works[number].unseen);
    }
    for (const Rank& rank : ranks_) rank.script->Tick();
  }

  Script& script() { return *ranks_[0].script; }

 private:
  struct Rank {
    std::unique_ptr<Script> script;
    Handle kernel = 0;
  };

  static Nanos Lead(size_t rank) { return static_cast<Nanos>(rank / 2) * 3600 * kSecond; }
  Nanos Now(size_t rank) const { return ranks_[rank].script->now - Lead(rank); }

  std::vector<Rank> ranks_;
  uint64_t sequences_[3] = {};
};

using Work = LockstepJob::Work;

constexpr Work kSlowHost{.host = 21 * kMillisecond}, kSlowKernel{.kernel = 40 * kMillisecond};

Work Punctual(size_t /*rank*/, uint64_t /*step*/) { return {}; }

LockstepJob::Plan RanksDo(const std::vector<size_t>& ranks, Work work) {
  return
      [=](size_t rank, uint64_t) { return std::ranges::count(ranks, rank) != 0 ? work : Work(); };
}

TEST(Stragglers, SlowKernelsAreToldFromASlowHost) {
  const auto summary_for = [](Work work) {
    LockstepJob job(4);
    job.Run(12 * kSecond, RanksDo({2}, work));
    EXPECT_THAT(job.script().Only().ranks, ElementsAre(2));
    EXPECT_EQ(job.script().Only().pid, 102U);
    return SummaryOf(job.script().Only());
  };
  EXPECT_THAT(summary_for(kSlowKernel), HasSubstr("by 20.0 ms, because its kernels are slow"));
  EXPECT_THAT(summary_for(kSlowHost), HasSubstr("because its host code is slow"));
  EXPECT_THAT(summary_for({.unseen = 20 * kMillisecond}), Not(HasSubstr("because")));
}

TEST(Stragglers, AWholeHostIsNamed) {
  LockstepJob job(4);
  job.Run(12 * kSecond, RanksDo({2, 3}, kSlowKernel));
  EXPECT_THAT(SummaryOf(job.script().Only()), HasSubstr("host node1 is slow: ranks 2 and 3 come"));
}

TEST(Stragglers, OneThatAppearsIsOneFindingAndEndsAsANote) {
  LockstepJob job(2);
  job.Run(40 * kSecond, Punctual);
  job.Run(40 * kSecond, RanksDo({1}, kSlowHost));
  EXPECT_THAT(SummaryOf(job.script().Only()), HasSubstr("rank 1 comes late to collective after"));
  job.Run(30 * kSecond, Punctual);
  EXPECT_THAT(job.script().Alarms(), IsEmpty());
  EXPECT_THAT(SummaryOf(job.script().Only()), HasSubstr("caught up"));
}

TEST(Stragglers, ARankThatWaitsForTheStragglerElsewhereIsNotBlamed) {
  LockstepJob job(6);
  for (int step = 0; step < 200; ++step) {
    job.Collective(RanksDo({3}, kSlowKernel), LockstepJob::kPair);
    job.Collective(Punctual);
  }
  EXPECT_THAT(job.script().Only().ranks, ElementsAre(3));
}

TEST(Stragglers, ARankMayBeLateOnlyForTheFirstCollectiveOfEachStep) {
  LockstepJob job(4);
  for (int step = 0; step < 150; ++step) {
    job.Collective(RanksDo({1}, kSlowHost), LockstepJob::kWorld, 100);
    for (int bucket = 0; bucket < 2; ++bucket) job.Collective(Punctual);
  }
  EXPECT_THAT(job.script().Only().ranks, ElementsAre(1));
}

TEST(Stragglers, OneIsFoundAmongFastAndAmongRareCollectives) {
  for (const Nanos kernel : {kMillisecond, kSecond}) {
    LockstepJob job(2);
    job.Run(std::max(10 * kSecond, 250 * kernel), [&](size_t rank, uint64_t) {
      return Work{.host = 0, .kernel = rank == 1 ? 3 * kernel : kernel};
    });
    EXPECT_THAT(job.script().Only().ranks, ElementsAre(1)) << kernel;
  }
}

void ExpectNoStraggler(const LockstepJob::Plan& plan) {
  LockstepJob job(4);
  job.Run(40 * kSecond, plan);
  EXPECT_THAT(job.script().All(), IsEmpty());
}

TEST(Stragglers, RanksThatAreLastByTurnsAreNone) {
  for (const uint64_t turn : {1, 10, 100}) {
    ExpectNoStraggler(
        [=](size_t rank, uint64_t step) { return step / turn % 4 == rank ? kSlowHost : Work(); });
  }
}

TEST(Stragglers, RandomWorkMakesNone) {
  std::mt19937 random(5);
  ExpectNoStraggler([&](size_t, uint64_t) {
    return Work{.kernel = static_cast<Nanos>(10 + random() % 40) * kMillisecond};
  });
}

TEST(Stragglers, ATrivialLagIsNone) {
  ExpectNoStraggler(RanksDo({2}, {.host = 5 * kMillisecond / 2}));
}

TEST(Stragglers, OneEarlyRankMakesNoneOfTheRest) {
  ExpectNoStraggler(RanksDo({0}, {.kernel = kMillisecond}));
}

TEST(Stragglers, ARankThatLogsNowAndThenIsNone) {
  const Work logs{.host = 200 * kMillisecond};
  ExpectNoStraggler(
      [&](size_t rank, uint64_t step) { return rank == 0 && step % 5 == 0 ? logs : Work(); });

  LockstepJob with_barrier(4);
  for (int step = 0; step < 1000; ++step) {
    with_barrier.Collective(Punctual);
    if (step % 10 == 0) with_barrier.Collective(RanksDo({0}, logs), LockstepJob::kWorld, 1);
  }
  EXPECT_THAT(with_barrier.script().All(), IsEmpty());
}

}  // namespace
}  // namespace clwatch
