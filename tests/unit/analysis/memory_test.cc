#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "analysis/memory/holders.h"
#include "tests/unit/analysis/script.h"

namespace clwatch {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr uint64_t kMiB = 1 << 20;
const ScriptOptions kSmall{.device_memory = 100 * kMiB};

void Release(Script& s, Handle memory) { s.Call(Api::clReleaseMemObject, memory); }

// Makes a buffer, enqueues a kernel on it and releases it.
uint64_t UseTemporary(Script& s, Handle kernel, uint64_t size, StackId site) {
  const Handle buffer = s.Buffer(size, site);
  s.SetArg(kernel, 0, buffer);
  const uint64_t id = s.Launch(s.queue, kernel);
  Release(s, buffer);
  return id;
}

Handle Fill(Script& s) {
  return s.KernelOf(s.Program("kernel void fill(global int* a) { a[0] = 1; }"), "fill", 1);
}

TEST(Ledger, CountsStorageOnceAndUntilItsLastUserGoes) {
  Script s;
  MemoryLedger ledger;
  s.engine().Attach(ledger);
  const Handle parent = s.Buffer(8 * kMiB);
  const Handle part = s.SubBuffer(parent, 0, 4 * kMiB);
  Release(s, s.Allocate(Api::clCreateImage,
                        {.kind = rec::Memory::Kind::kImage, .size = kMiB, .parent = parent}));
  const MemoryAccount& account = ledger.accounts().at(0);
  EXPECT_EQ(account.peak, 8 * kMiB);
  Release(s, parent);
  const uint64_t read = s.Read(s.queue, part);
  Release(s, part);
  EXPECT_EQ(account.pinned, 8 * kMiB);
  s.Done(read);
  EXPECT_EQ(account.live, 0u);
  EXPECT_EQ(account.pinned, 0u);
}

TEST(Ledger, HoldersAtThePeakAddUpToThePeak) {
  Script s;
  MemoryLedger ledger;
  s.engine().Attach(ledger);
  const StackId sites[] = {s.NewStack(), s.NewStack(), s.NewStack()};
  std::mt19937 random(1);
  std::vector<Handle> live{s.Buffer(1)};
  for (int round = 0; round < 4000; ++round) {
    s.Advance(kMillisecond);
    if (live.empty() || random() % 2 == 0) {
      live.push_back(s.Buffer(1 + random() % 1000, sites[random() % 3]));
    } else {
      std::swap(live[random() % live.size()], live.back());
      Release(s, live.back());
      live.pop_back();
    }
    uint64_t sum = 0;
    for (const auto& held : BiggestHolders(ledger.accounts()[0], HeldWhen::kAtPeak)) {
      sum += held.second.bytes;
    }
    ASSERT_EQ(sum, ledger.accounts()[0].peak);
  }
  const auto& points = ledger.accounts()[0].history.points();
  EXPECT_LE(points.size(), Series::kUsualMaxPoints);
  EXPECT_EQ(std::ranges::max(points, {}, &Series::Point::highest).highest,
            ledger.accounts()[0].peak);
}

TEST(Overcommit, NamesTheCrossingOnceAndTiesALateFailureToIt) {
  Script s(kSmall);
  const StackId weights = s.NewStack(), scratch = s.NewStack();
  s.Buffer(80 * kMiB, weights);
  s.Buffer(30 * kMiB, scratch);
  for (int i = 0; i < 5; ++i) s.Buffer(kMiB, weights);
  s.Pass(kSecond);
  EXPECT_THAT(SummaryOf(s.Only()), HasSubstr("110.0 of 100.0 MiB"));
  s.Launch(s.queue, s.Kernel("k"), {.result = -4});
  s.End();
  const Finding finding = s.Only();
  EXPECT_EQ(finding.severity, Severity::kError);
  EXPECT_EQ(finding.stack->id, scratch);
  EXPECT_THAT(TextOf(finding), AllOf(HasSubstr("(-4)"), HasSubstr("6 buffers (85.0 MiB)")));
}

TEST(Overcommit, WarnsNearTheLimitAndNotBelow) {
  Script s({.settings = {.memory_limit = 100 * kMiB}});
  s.Buffer(85 * kMiB);
  s.Pass(kSecond);
  EXPECT_THAT(s.All(), IsEmpty());
  s.Buffer(10 * kMiB);
  s.Pass(kSecond);
  EXPECT_EQ(s.Only().severity, Severity::kWarning);
}

TEST(Overcommit, ReportsFailedAllocationsButNotInvalidOnes) {
  Script s(kSmall);
  s.Allocate(Api::clCreateBuffer, {.size = 0}, 0, -61);
  s.Allocate(Api::clCreateBuffer, {.size = kMiB}, 0, -30);
  EXPECT_THAT(s.All(), IsEmpty());
  for (int i = 0; i < 3; ++i) s.Allocate(Api::clCreateBuffer, {.size = kMiB}, 0, -4);
  EXPECT_THAT(TextOf(s.Only()), AllOf(HasSubstr("failed"), HasSubstr("not watched")));
}

TEST(Overcommit, SumsProcessesWhileTheyLive) {
  Script first(kSmall);
  Script second(first, {.pid = 101, .device_memory = 100 * kMiB});
  Script third(first, {.pid = 102, .device_memory = 100 * kMiB});
  first.Buffer(60 * kMiB);
  second.Advance(kSecond);
  second.Buffer(60 * kMiB);
  first.End();  // It is heard of late, but came first.
  second.Pass(kSecond);
  EXPECT_THAT(first.All(), IsEmpty());
  third.Advance(3 * kSecond);
  third.Buffer(60 * kMiB);
  third.Pass(kSecond);
  EXPECT_EQ(first.Only().pid, 102u);
  EXPECT_THAT(TextOf(first.Only()), HasSubstr("of process 101"));
}

TEST(Overcommit, HoldsEachProcessAgainstItsOwnLimit) {
  Script unlimited;
  unlimited.Buffer(11 * kMiB);
  Script limited(unlimited, {.pid = 101, .settings = {.memory_limit = 8 * kMiB}});
  limited.Pass(kSecond);
  EXPECT_THAT(limited.All(), IsEmpty());
  limited.Buffer(kMiB);
  limited.Pass(kSecond);
  EXPECT_EQ(limited.Only().pid, 101u);
}

TEST(Overcommit, BlamesWhoAllocatedLastAndNotWhoIsHeardLast) {
  Script early(kSmall);
  Script late(early, {.pid = 101, .device_memory = 100 * kMiB});
  late.Advance(10 * kMillisecond);
  late.Buffer(60 * kMiB);
  late.Pass(200 * kMillisecond);
  early.Buffer(60 * kMiB);
  early.Pass(kSecond);
  EXPECT_EQ(early.Only().pid, 101u);
}

TEST(Overcommit, IsSilentForMemoryThatWasFreedBeforeWeHeardOfIt) {
  Script early(kSmall);
  Script late(early, {.pid = 101, .device_memory = 100 * kMiB});
  late.Advance(10 * kMillisecond);
  late.Buffer(60 * kMiB);
  late.Pass(200 * kMillisecond);
  Release(early, early.Buffer(60 * kMiB));
  early.Pass(kSecond);
  EXPECT_THAT(early.All(), IsEmpty());
}

TEST(Overcommit, GivesOneVerdictInWhateverOrderProcessesAreHeard) {
  constexpr int kProcesses = 3, kSteps = 12;
  int verdicts = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    // In step i, process i % kProcesses allocates so many bytes, or with 0 frees its latest buffer.
    std::mt19937 random(seed);
    std::vector<uint64_t> steps(kSteps);
    for (uint64_t& size : steps) size = random() % 2 * (1 + random() % 60) * kMiB;
    const auto verdict = [&](const std::vector<int>& turns) {
      std::deque<Script> scripts;
      scripts.emplace_back(kSmall);
      for (uint32_t i = 1; i < kProcesses; ++i) {
        scripts.emplace_back(scripts[0],
                             ScriptOptions{.pid = 100 + i, .device_memory = 100 * kMiB});
      }
      std::vector<Handle> held[kProcesses];
      int rounds[kProcesses] = {};
      for (const int i : turns) {
        const int step = rounds[i]++ * kProcesses + i;
        scripts[i].now = Script::kStart + (1 + step) * 20 * kMillisecond;
        if (steps[step] != 0) {
          held[i].push_back(scripts[i].Buffer(steps[step]));
        } else if (!held[i].empty()) {
          Release(scripts[i], held[i].back());
          held[i].pop_back();
        }
        scripts[i].Tick();
      }
      scripts[0].Pass(2 * kSecond);
      std::string text;
      for (const Finding& finding : scripts[0].All()) {
        text += std::to_string(finding.pid) + " " + SummaryOf(finding);
      }
      return text;
    };
    std::vector<int> turns;
    for (int step = 0; step < kSteps; ++step) turns.push_back(step % kProcesses);
    const std::string in_time_order = verdict(turns);
    std::shuffle(turns.begin(), turns.end(), random);
    ASSERT_EQ(verdict(turns), in_time_order) << "seed " << seed;
    verdicts += !in_time_order.empty();
  }
  EXPECT_THAT(verdicts, AllOf(testing::Gt(20), testing::Lt(180)));
}

TEST(Overcommit, ChargesAContextOfTwoDevicesWhereKernelsRun) {
  Script s(kSmall);
  const Handle other = s.NewHandle();
  s.Emit(rec::Device{.handle = other, .name = "second", .memory = 100 * kMiB, .key = "2"}, 2);
  s.context = s.NewHandle();
  s.Emit(rec::Context{s.context, Packer<Handle>{s.device, other}}, 2);
  const Handle first_queue = s.Queue();
  s.device = other;
  const Handle second_queue = s.Queue();
  const Handle kernel = Fill(s), a = s.Buffer(70 * kMiB), b = s.Buffer(70 * kMiB);
  const auto run = [&](Handle queue, Handle buffer) {
    s.SetArg(kernel, 0, buffer);
    s.Run(queue, kernel, kMillisecond);
    s.Pass(kSecond);
  };
  run(first_queue, a);
  run(second_queue, b);
  EXPECT_THAT(s.All(), IsEmpty());
  run(second_queue, a);
  EXPECT_THAT(SummaryOf(s.Only()), HasSubstr("second"));
}

TEST(Overcommit, TellsAHangWhetherMemoryMayBeItsCause) {
  for (const uint64_t size : {50, 120}) {
    Script s(kSmall);
    s.Buffer(size * kMiB);
    const uint64_t id = s.Launch(s.queue, s.Kernel("spin"));
    s.BeginFinish(s.queue);
    for (int second = 0; second < 12; ++second) {
      s.Status(id, rec::kRunning);
      s.Pass(kSecond);
    }
    s.Emit(rec::KernelLog{"NVRM: Xid (PCI:0:1:0): 8, pid=100, name=app, Ch 1"});
    EXPECT_THAT(
        TextOf(s.OfKind("kernel-hang").at(0)),
        AllOf(HasSubstr(size == 50 ? "not the cause" : "over the limit"), HasSubstr("Xid 8")));
  }
}

TEST(QueueBacklog, ReportsPinnedBuffersAndThenTheOvercommit) {
  Script s(kSmall);
  const Handle kernel = Fill(s);
  const StackId site = s.NewStack();
  for (int i = 0; i < 60; ++i) UseTemporary(s, kernel, kMiB, site);
  s.Tick();
  EXPECT_THAT(SummaryOf(s.Only()), AllOf(HasSubstr("60 commands"), HasSubstr("60.0 MiB")));
  EXPECT_EQ(s.Only().stack->id, site);
  for (int i = 0; i < 60; ++i) UseTemporary(s, kernel, kMiB, site);
  s.Pass(kSecond);
  EXPECT_THAT(s.Alarms(), ElementsAre("overcommit", "queue-backlog"));
}

TEST(QueueBacklog, IsSilentWhenTheDeviceKeepsUpAndWeHearOfItLate) {
  Script s(kSmall);
  const Handle kernel = Fill(s);
  std::vector<uint64_t> ids;
  for (int i = 0; i < 200; ++i) {
    ids.push_back(UseTemporary(s, kernel, kMiB, 0));
    s.Advance(100 * kMicrosecond);
  }
  s.tick.observer_age = 30 * kMillisecond;
  s.Tick();
  for (const uint64_t id : ids) s.Done(id, 10 * kMicrosecond);
  s.tick.observer_age = 0;
  s.Pass(kSecond);
  EXPECT_THAT(s.Alarms(), IsEmpty());
}

TEST(QueueBacklog, IsSilentForALongQueueAndForParentsOfSubBuffers) {
  Script s;
  for (int i = 0; i < 100; ++i) {
    const Handle parent = s.Buffer(kMiB);
    s.SubBuffer(parent, 0, 64);
    Release(s, parent);
  }
  const Handle kernel = s.Kernel("k");
  for (int i = 0; i < 5000; ++i) s.Launch(s.queue, kernel);
  s.Tick();
  EXPECT_THAT(s.All(), IsEmpty());
}

std::vector<Handle> KeepEvents(Script& s, int count, Nanos each, StackId site = 0) {
  const Handle kernel = s.Kernel("k");
  std::vector<Handle> events(count);
  for (int i = 0; i < count; ++i) {
    s.Run(s.queue, kernel, each, {.event = &events[i], .stack = site});
    if (i % 50 == 0) s.Tick();
  }
  return events;
}

TEST(EventLeak, NamesTheSiteAtExit) {
  Script s;
  const StackId site = s.NewStack();
  KeepEvents(s, 300, kMicrosecond, site);
  s.End();
  EXPECT_EQ(NameOf(s.Only().kind), "event-leak");
  EXPECT_EQ(s.Only().stack->id, site);
}

TEST(EventLeak, IsSilentForEventsKeptForProfilingOrLostReleases) {
  Script s;
  for (const Handle event : KeepEvents(s, 6000, kMicrosecond)) s.Call(Api::clReleaseEvent, event);
  KeepEvents(s, 300, kMicrosecond);
  s.Emit(rec::Loss{600});
  s.End();
  EXPECT_THAT(s.All(), IsEmpty());
}

TEST(EventLeak, WarnsOfLongGrowthAndTakesItBack) {
  Script s;
  const std::vector<Handle> events = KeepEvents(s, 6000, 2 * kMillisecond);
  EXPECT_THAT(s.Alarms(), ElementsAre("event-leak"));
  for (const Handle event : events) s.Call(Api::clReleaseEvent, event);
  s.End();
  EXPECT_TRUE(s.Only().resolved);
}

class MemoryLeak : public testing::Test {
 protected:
  void Use(Handle buffer) {
    s.SetArg(kernel, 0, buffer);
    s.Run(s.queue, kernel, kMillisecond);
  }
  void MakeAndUse(int count) {
    for (int i = 0; i < count; ++i) Use(buffers.emplace_back(s.Buffer(kMiB, site)));
  }

  Script s;
  const Handle kernel = Fill(s);
  const StackId site = s.NewStack();
  std::vector<Handle> buffers;
};

TEST_F(MemoryLeak, NamesTheSiteThatGrowsWithTheWork) {
  MakeAndUse(100);
  s.End();
  EXPECT_EQ(NameOf(s.Only().kind), "memory-leak");
  EXPECT_EQ(s.Only().stack->id, site);
}

TEST_F(MemoryLeak, IsSilentForSetUpThatIsNeverReleased) {
  MakeAndUse(100);
  for (int i = 0; i < 100; ++i) Use(buffers[0]);
  s.End();
  EXPECT_THAT(s.All(), IsEmpty());
}

TEST_F(MemoryLeak, IsSilentForUploadsBeforeOneLaunch) {
  for (int i = 0; i < 100; ++i)
    s.Done(s.Write(s.queue, buffers.emplace_back(s.Buffer(kMiB, site))));
  Use(buffers[0]);
  s.End();
  EXPECT_THAT(s.All(), IsEmpty());
}

TEST_F(MemoryLeak, IsSilentForAGrowingCacheThatIsInUse) {
  for (int step = 0; step < 40; ++step) {
    MakeAndUse(1);
    for (const Handle buffer : buffers) Use(buffer);
  }
  s.End();
  EXPECT_THAT(s.OfKind("memory-leak"), IsEmpty());
}

TEST(AllocationChurn, IsANoteAndThenAWarningAsItGetsHeavier) {
  const auto churn = [](int cycles, uint64_t size_step) {
    Script s;
    for (int i = 0; i < cycles; ++i) Release(s, s.Buffer(4 * kMiB + i * size_step));
    s.End();
    return s.All();
  };
  EXPECT_THAT(churn(20, 0), IsEmpty());
  EXPECT_THAT(churn(2000, 1), IsEmpty());
  EXPECT_EQ(churn(200, 0).at(0).severity, Severity::kNote);
  EXPECT_EQ(churn(2000, 0).at(0).severity, Severity::kWarning);
}

TEST(RebuildChurn, ReportsEqualBuildsButNotVariants) {
  Script s;
  const auto build = [&](const std::string& options) {
    s.BeginBuild(s.Program("kernel void k() {}"), options);
    s.Advance(50 * kMillisecond);
    s.Return();
  };
  for (int i = 0; i < 50; ++i) build("-DN=" + std::to_string(i));
  EXPECT_THAT(s.All(), IsEmpty());
  for (int i = 0; i < 20; ++i) build("-DSAME");
  EXPECT_THAT(s.Alarms(), ElementsAre("rebuild-churn"));
  EXPECT_THAT(SummaryOf(s.Only()), HasSubstr("20 times"));
}

}  // namespace
}  // namespace clwatch
