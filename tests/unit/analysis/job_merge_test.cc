// The merge of snapshots must find what one engine finds in all the traces, whatever it is given.
#include <gmock/gmock.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "analysis/findings/recall.h"
#include "analysis/job/capture.h"
#include "analysis/job/merge.h"
#include "analysis/job/pieces.h"
#include "report/announcement.h"
#include "report/words/wording.h"
#include "tests/unit/analysis/script.h"
#include "trace/schema/collective.h"

namespace clwatch::job {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Presence = HostReport::Presence;

// Each rank is in the world, and in one of its halves. Each host has an engine.
class JobOnHosts {
 public:
  static constexpr uint32_t kSize = 6;
  static constexpr uint64_t kWorld = 1, kHalf = 2;

  // The clock of each host is `skew` ahead of that of the one before.
  explicit JobOnHosts(uint32_t ranks_a_host, Nanos skew = 0) : ranks_a_host_(ranks_a_host) {
    for (uint32_t rank = 0; rank < kSize; ++rank) {
      const ScriptOptions options{.pid = 100 + rank};
      ranks_.push_back(rank % ranks_a_host == 0
                           ? std::make_unique<Script>(options)
                           : std::make_unique<Script>(*ranks_.back(), options));
      names_.push_back("node" + std::to_string(rank / ranks_a_host));
      if (rank % ranks_a_host == 0) ranks_.back()->Advance(skew * (rank / ranks_a_host));
      ranks_.back()->Emit(rec::Process{.pid = 100 + rank, .host = names_.back()});
      Join(rank, kWorld, {77, rank, kSize});
      Join(rank, kHalf, {80 + rank % 2, rank / 2, kSize / 2, kWorld});
    }
  }

  Script& operator[](size_t rank) { return *ranks_[rank]; }

  // Its stream reaches it at once.
  uint64_t Call(uint32_t rank, Api api, const rec::Collective& detail) {
    Script& script = *ranks_[rank];
    const uint64_t id =
        script.Enqueue({.api = api, .queue = script.queue, .kind = rec::CommandKind::kCollective},
                       {.returns = false});
    script.Emit(detail);
    script.Return();
    script.Status(id, rec::kRunning);
    return id;
  }
  uint64_t AllReduce(uint32_t rank, uint64_t sequence, uint64_t on = kWorld, uint64_t count = 8) {
    return Call(rank, Api::ncclAllReduce, {on, sequence, count, /*type=*/7, /*op=*/0});
  }
  void RunSteps(uint64_t count) {
    for (uint64_t step = 1; step <= count; ++step) {
      for (uint32_t rank = 0; rank < kSize; ++rank) ranks_[rank]->Done(AllReduce(rank, step));
    }
  }
  void AllWaitFor(uint32_t late, uint64_t sequence) {
    for (uint32_t rank = 0; rank < kSize; ++rank) {
      if (rank != late) AllReduce(rank, sequence);
    }
    Pass(6 * kSecond);
  }

  void Pass(Nanos duration) {
    for (Nanos passed = 0; passed < duration; passed += Script::kTickInterval) {
      for (const auto& script : ranks_) {
        if (!script->process().end) script->Pass(Script::kTickInterval);
      }
    }
  }

  // They point into `snapshots`.
  std::vector<HostReport> Reports() {
    snapshots.assign(kSize / ranks_a_host_, "");
    std::vector<HostReport> reports(snapshots.size());
    Nanos elapsed = 0;
    for (const auto& script : ranks_)
      elapsed = std::max(elapsed, script->process().now - script->process().started);
    for (uint32_t rank = 0; rank < kSize; ++rank) {
      const Process& process = ranks_[rank]->process();
      const LocalRank local = ranks_[rank]->engine().FindRule<RankSource>()->RankOf(process);
      std::string& list = snapshots[rank / ranks_a_host_];
      list += Encode(std::string_view(CaptureRank(local, {})));
      reports[rank / ranks_a_host_] = {
          Presence::kAnswered, names_[rank], process.started + elapsed, Script::kStart, {list}};
    }
    return reports;
  }

  std::vector<std::string> snapshots;

 private:
  void Join(uint32_t rank, uint64_t id, const rec::Communicator& communicator) {
    Script& script = *ranks_[rank];
    script.Begin(Api::ncclCommInitRank);
    script.Emit(communicator, id);
    script.Emit(rec::Collective{.communicator = id, .sequence = 1, .count = communicator.size});
    script.Return();
  }

  const uint32_t ranks_a_host_;
  std::vector<std::unique_ptr<Script>> ranks_;
  std::vector<std::string> names_;
};

MergedJob MergeOne(const std::vector<HostReport>& reports, Nanos spread = 0) {
  const std::vector<Roster> jobs = SortIntoJobs(reports);
  EXPECT_EQ(jobs.size(), 1U);
  return Merge(reports, jobs.at(0), {.spread = spread});
}

void Deliver(Script& rank, const std::string& verdict) {
  for (const std::string& piece : SplitIntoPieces(verdict))
    rank.Feed(RecordType::kJobVerdict, piece, 0);
}

void GoAstray(JobOnHosts& job, unsigned seed) {
  std::mt19937 random(seed);
  job.RunSteps(3);
  for (uint32_t rank = 0; rank < JobOnHosts::kSize; ++rank) {
    const auto peer = static_cast<int32_t>((rank + 1 + random() % 2) % JobOnHosts::kSize);
    const unsigned choice = random() % (6 + seed % 12);
    if (choice == 1) job[rank].End(rec::End::How::kSignal, 9);
    if (choice == 2) job.AllReduce(rank, 1, JobOnHosts::kHalf);
    if (choice == 3) job.AllReduce(rank, 4, JobOnHosts::kWorld, /*count=*/9);
    if (choice == 4) job.Call(rank, Api::ncclSend, {JobOnHosts::kWorld, 1, 8, 7, -1, peer});
    if (choice >= 5) job.AllReduce(rank, 4);
    job.Pass(Script::kTickInterval);
  }
  job.Pass(12 * kSecond);
}

TEST(JobMerge, FindsWhatOneEngineFindsInAllTraces) {
  for (unsigned seed = 0; seed < 36; ++seed) {
    JobOnHosts whole(JobOnHosts::kSize), split(1 + seed % 3, 100 * kSecond);
    GoAstray(whole, seed);
    GoAstray(split, seed);
    std::vector<Finding> stalls = whole[0].All();
    std::erase_if(stalls, [](const Finding& each) { return !each.stall || each.resolved; });
    const std::optional<Finding> merged = MergeOne(split.Reports()).finding;
    ASSERT_EQ(stalls.size(), merged ? 1U : 0U) << seed;
    if (!merged) continue;
    SCOPED_TRACE(TextOf(*merged) + "\n" + TextOf(stalls[0]));
    EXPECT_EQ(merged->statement.phrase.id, stalls[0].statement.phrase.id) << seed;
    EXPECT_EQ(merged->ranks, stalls[0].ranks) << seed;
    EXPECT_EQ(merged->severity, stalls[0].severity) << seed;
    EXPECT_EQ(merged->confidence, stalls[0].confidence) << seed;
  }
}

TEST(JobMerge, ASnapshotDoesNotGrowWithTheRun) {
  std::vector<size_t> sizes;
  for (const uint64_t steps : {200, 1000}) {
    JobOnHosts job(2);
    job.RunSteps(steps);
    job.AllWaitFor(2, steps + 1);
    EXPECT_THAT(MergeOne(job.Reports()).finding->ranks, ElementsAre(2));
    sizes.push_back(job.snapshots[0].size());
  }
  EXPECT_LT(sizes[1], sizes[0] + 50);
  EXPECT_LT(sizes[1], 2000U);
}

TEST(JobMerge, AWaitThatMayHaveBegunAfterAnotherSnapshotBlamesNobody) {
  JobOnHosts job(2);
  job.AllWaitFor(2, 1);
  EXPECT_TRUE(MergeOne(job.Reports(), 5 * kSecond).finding);
  EXPECT_FALSE(MergeOne(job.Reports(), 7 * kSecond).finding);
}

std::string SummaryWithSilent(uint32_t late, const std::vector<size_t>& silent) {
  JobOnHosts job(2);
  job.RunSteps(1);
  job.AllWaitFor(late, 2);
  std::vector<HostReport> reports = job.Reports();
  for (const size_t host : silent) reports[host].presence = Presence::kSilent;
  return SummaryOf(*MergeOne(reports).finding);
}

TEST(JobMerge, ASilentHostIsBlamedOnlyIfNothingElseCanBe) {
  EXPECT_THAT(SummaryWithSilent(2, {1}),
              HasSubstr("host node1, with ranks 2 and 3, does not answer"));
  EXPECT_THAT(SummaryWithSilent(2, {2}), HasSubstr("rank 2 has not come"));
  EXPECT_THAT(SummaryWithSilent(2, {1, 2}), HasSubstr("undecided"));
}

TEST(JobMerge, ASilentHostIsNoFindingWhileNoRankWaits) {
  JobOnHosts job(2);
  job.RunSteps(3);
  job.Pass(20 * kSecond);
  std::vector<HostReport> reports = job.Reports();
  reports[1].presence = Presence::kSilent;
  EXPECT_FALSE(MergeOne(reports).finding);
}

TEST(JobMerge, AHostThatHasDoneItsPartAndFinishedIsNotBlamed) {
  JobOnHosts job(2);
  job.RunSteps(1);
  for (const uint32_t rank : {4, 5}) {
    job[rank].Done(job.AllReduce(rank, 2));
    job[rank].End();
  }
  for (const uint32_t rank : {0, 1, 3}) job.AllReduce(rank, 2);
  job.Pass(6 * kSecond);
  std::vector<HostReport> reports = job.Reports();
  reports[2].presence = Presence::kFinished;
  EXPECT_THAT(MergeOne(reports).finding->ranks, ElementsAre(2));
}

TEST(JobMerge, TheOddOneOfTheLateRanksComesFirst) {
  JobOnHosts job(3);
  job.AllReduce(0, 1);
  job.Pass(kSecond);
  for (uint32_t rank = 1; rank < JobOnHosts::kSize; ++rank) {
    const Packer<uint32_t> ids{100 + rank};
    job[rank].Emit(rec::Threads{job[rank].now, ids, 1, rank == 4 ? "save" : "barrier"});
  }
  job.Pass(5 * kSecond);
  const Finding hang = *MergeOne(job.Reports()).finding;
  EXPECT_THAT(TextOf(hang, hang.evidence.at(0)), HasSubstr("in save: "));
  EXPECT_EQ(TextOf(hang, hang.evidence.at(2)), "ranks 2, 3 and 5 are in barrier");
}

TEST(JobMerge, CallsAgreeOnlyIfAllRanksHaveMadeTheSame) {
  for (const uint64_t odd_count : {8, 9}) {
    JobOnHosts job(1);
    for (uint32_t rank = 0; rank < JobOnHosts::kSize; ++rank) {
      job[rank].Done(job.AllReduce(rank, 1, JobOnHosts::kWorld, rank == 3 ? odd_count : 8));
      for (uint64_t step = 2; step < 40; ++step) job[rank].Done(job.AllReduce(rank, step));
      job[rank].End();
    }
    const std::vector<HostReport> reports = job.Reports();
    EXPECT_EQ(CallsAgree(SortIntoJobs(reports).at(0)), odd_count == 8);
  }
}

TEST(JobVerdict, StandsInForTheFindingOfOneHostAndEndsWithItsWait) {
  JobOnHosts job(2);
  job.RunSteps(1);
  const uint64_t first = job.AllReduce(0, 2), second = job.AllReduce(1, 2);
  for (const uint32_t rank : {3, 4, 5}) job.AllReduce(rank, 2);
  job.Pass(6 * kSecond);
  EXPECT_THAT(job[0].Only().ranks, IsEmpty());

  const std::string encoded = EncodeVerdict(MergeOne(job.Reports()), 1, "node1");
  auto verdict = Decode<rec::JobVerdict>(encoded);
  verdict.since = job[0].now;
  Deliver(job[0], Encode(verdict));
  EXPECT_THAT(job[0].Only().ranks, ElementsAre(2));
  EXPECT_EQ(OriginalPhraseOf(job[0].Only().statement), "collective.not-arrived");

  Deliver(job[0], Encode(rec::JobVerdict{verdict.job, 1, rec::JobVerdict::State::kLapsed}));
  EXPECT_THAT(SummaryOf(job[0].Only()), HasSubstr("undecided"));

  job.Pass(kSecond);
  verdict.since = job[0].now;
  Deliver(job[0], Encode(verdict));
  job[0].Done(first);
  job[1].Done(second);
  job.Pass(kSecond);
  EXPECT_THAT(SummaryOf(job[0].Only()), HasSubstr("rank 2 came"));
}

void Garble(std::string& bytes, std::mt19937& random) {
  for (unsigned edits = 1 + random() % 6; edits > 0 && !bytes.empty(); --edits) {
    const size_t at = random() % bytes.size(), span = std::min<size_t>(bytes.size() - at, 9);
    const unsigned how = random() % 8;
    if (how == 0) bytes.replace(at, span, span, '\xff');
    if (how == 1) bytes[at] = static_cast<char>(random());
    if (how >= 2) bytes[at] = static_cast<char>(bytes[at] ^ (1 << random() % 7));
  }
}

TEST(JobMerge, AnyBytesGiveAWellFormedVerdictOrNone) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    JobOnHosts job(2);
    GoAstray(job, seed);
    const std::vector<HostReport> sound = job.Reports();
    std::mt19937 random(seed);
    for (int attempt = 0; attempt < 150; ++attempt) {
      std::vector<HostReport> reports = sound;
      const size_t host = random() % reports.size();
      std::string garbled = job.snapshots[host];
      Garble(garbled, random);
      reports[host].ranks = {garbled};
      reports[host].presence = static_cast<Presence>(random() % 4 % 3);
      for (const Roster& roster : SortIntoJobs(reports)) {
        const MergedJob merged = Merge(reports, roster, {.stored = attempt % 4 == 0});
        std::string verdict = EncodeVerdict(merged, attempt, "node0");
        EXPECT_THAT(verdict, Not(HasSubstr(kMissingWords))) << seed << " " << attempt;
        Garble(verdict, random);
        Deliver(job[0], verdict);
      }
    }
    for (const Finding& finding : job[0].All())
      EXPECT_THAT(SummaryOf(finding), Not(HasSubstr(kMissingWords)));
  }
}

}  // namespace
}  // namespace clwatch::job
