// Wherever history is thinned, or skipped by a watchdog, the verdict is the one of the whole run.
#include <gmock/gmock.h>

#include <deque>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tests/unit/analysis/script.h"
#include "trace/history/thinner.h"
#include "trace/schema/announcement.h"
#include "trace/schema/labels.h"

namespace clwatch {
namespace {

class Tape : public Listener {
 public:
  void OnRecord(const Process&, const Record& record) override { Add(record); }

  void Add(Record record) {
    record.payload = payloads_.emplace_back(record.payload);
    records.push_back(record);
  }

  std::vector<Record> records;

 private:
  std::deque<std::string> payloads_;
};

using Story = std::function<void(Script&)>;

Tape Taped(const Story& story, const ScriptOptions& options = {}) {
  Tape tape;
  Script host;
  host.engine().Attach(tape);
  Script script(host, options);
  story(script);
  return tape;
}

// In two passes, so that the second reads what the first has written.
void Thin(const Tape& tape, size_t until, Thinner& thinner) {
  Thinner first;
  for (size_t i = 0; i < until / 2; ++i) first.Add(tape.records[i]);
  first.Emit([&](const Record& record) { thinner.Add(record); });
  for (size_t i = until / 2; i < until; ++i) thinner.Add(tape.records[i]);
}

// Reads the records before `seen`, then what stands for those before `cut`, and then the rest.
std::string VerdictOf(const Tape& tape, size_t seen, size_t cut) {
  Engine engine;
  const auto feed = [&](const Record& record) { engine.Feed(0, record); };
  for (size_t i = 0; i < seen; ++i) feed(tape.records[i]);
  if (cut > seen) {
    Thinner thinner;
    Thin(tape, cut, thinner);
    seen == 0 ? thinner.Emit(feed) : thinner.EmitSkip(tape.records[seen - 1].time, feed);
  }
  for (size_t i = cut; i < tape.records.size(); ++i) feed(tape.records[i]);
  engine.Finish();

  const Process& process = engine.process(0);
  std::string verdict = std::to_string(process.calls.Total()) + " calls, " +
                        std::to_string(process.memory.size()) + " buffers";
  for (const Finding& finding : engine.AllFindings()) {
    if (finding.severity == Severity::kNote) continue;
    verdict += "; " + std::string(NameOf(finding.severity)) + " " + SummaryOf(finding);
    if (finding.command && finding.command->step != 0)
      verdict += " in step " + std::to_string(finding.command->step);
  }
  return verdict;
}

// The verdict of the whole run, after checking that no cut before the last tick changes it.
std::string VerdictAtEveryCut(const Story& story, const ScriptOptions& options = {}) {
  const Tape tape = Taped(story, options);
  std::string whole = VerdictOf(tape, 0, 0);
  for (size_t cut = 4; cut < tape.records.size() && !testing::Test::HasFailure(); cut += 3) {
    EXPECT_EQ(VerdictOf(tape, 0, cut), whole) << "thinned up to record " << cut;
    // What a shape gains during a skip is not added to a history that the reader has of it.
    const auto without_history = [](const std::string& text) {
      return text.substr(0, text.find('('));
    };
    EXPECT_EQ(without_history(VerdictOf(tape, cut / 2, cut)), without_history(whole))
        << "skipped from record " << cut / 2 << " to " << cut;
  }
  return whole;
}

void Hang(Script& s, Handle kernel, Nanos duration, StackId site = 0) {
  const uint64_t stuck = s.Launch(s.queue, kernel, {.stack = site});
  s.BeginFinish(s.queue);
  s.Status(stuck, rec::kRunning);
  s.Pass(duration);
}

TEST(ThinnedHistory, AHangKeepsItsAgeAndItsUsualTime) {
  const std::string verdict = VerdictAtEveryCut([](Script& s) {
    const Handle gemm = s.Kernel("sgemm");
    const StackId site = s.NewStack();
    for (int i = 0; i < 40; ++i) s.Run(s.queue, gemm, 3 * kMillisecond, {.stack = site});
    Hang(s, gemm, 6 * kSecond, site);
  });
  EXPECT_THAT(verdict, testing::HasSubstr("error kernel sgemm"));
  EXPECT_THAT(verdict, testing::HasSubstr("3.0 ms"));
}

TEST(ThinnedHistory, AKernelThatIsAlwaysSlowDoesNotHang) {
  for (const bool timed : {true, false}) {
    const std::string verdict = VerdictAtEveryCut([=](Script& s) {
      const Handle slow = s.Kernel("slow"), quick = s.Kernel("quick");
      s.Run(s.queue, slow, 4 * kSecond, {}, timed);
      for (int i = 0; i < 10; ++i) s.Run(s.queue, quick, kMillisecond);
      Hang(s, slow, 6 * kSecond);
    });
    EXPECT_THAT(verdict, testing::Not(testing::HasSubstr("error")));
  }
}

TEST(ThinnedHistory, AKernelKeepsItsHistoryThroughNewObjects) {
  const std::string verdict = VerdictAtEveryCut([](Script& s) {
    const Handle program = s.Program("kernel void f() {}");
    for (int i = 0; i < 5; ++i) {
      const Handle kernel = s.KernelOf(program, "f");
      s.Run(s.queue, kernel, 7 * kMillisecond);
      s.Call(Api::clReleaseKernel, kernel);
    }
    Hang(s, s.KernelOf(program, "f"), 6 * kSecond);
  });
  EXPECT_THAT(verdict, testing::HasSubstr("7.0 ms"));
}

TEST(ThinnedHistory, AnEarlierPauseDoesNotHideAHangAndALaterOneIsNoHang) {
  const auto story = [](Nanos awake) {
    return [=](Script& s) {
      const Handle kernel = s.Kernel("f");
      s.Tick();
      s.Pause(60 * kSecond);
      s.Pass(2 * kSecond);
      Hang(s, kernel, kSecond);
      s.Pause(20 * kSecond);
      s.Pass(awake);
    };
  };
  EXPECT_THAT(VerdictAtEveryCut(story(5 * kSecond)), testing::HasSubstr("error"));
  EXPECT_THAT(VerdictAtEveryCut(story(kSecond)), testing::Not(testing::HasSubstr("error")));
}

TEST(ThinnedHistory, WaitingForAnotherQueueIsNoHang) {
  const std::string verdict = VerdictAtEveryCut([](Script& s) {
    const Handle kernel = s.Kernel("f"), other = s.Queue(), gate = s.UserEvent();
    s.Launch(s.queue, kernel, {.waits = {gate}});
    s.Flush(s.queue);
    for (int i = 0; i < 8; ++i) s.Run(other, kernel, kSecond);
    s.SetUserEvent(gate);
    s.Pass(kSecond);
  });
  EXPECT_THAT(verdict, testing::Not(testing::HasSubstr("error")));
}

TEST(ThinnedHistory, BuffersThatCameAndWentAreNeitherLeaksNorInvalid) {
  const std::string verdict = VerdictAtEveryCut([](Script& s) {
    const Handle kernel = s.Kernel("f");
    Handle previous = s.Buffer(1 << 20);
    for (int i = 0; i < 30; ++i) {
      const Handle buffer = s.Buffer(1 << 20);
      s.SetArg(kernel, 0, buffer);
      s.Run(s.queue, kernel, kMillisecond);
      s.Call(Api::clReleaseMemObject, std::exchange(previous, buffer));
    }
    s.Pass(kSecond);
  });
  EXPECT_THAT(verdict, testing::EndsWith("calls, 1 buffers"));
}

TEST(ThinnedHistory, StepsAreCountedFromTheStart) {
  const Tape tape = Taped([](Script& s) {
    for (const uint32_t line : {10, 11}) {
      const Packer<rec::ScriptFrame> frames{{"<module>", "/home/train.py", line}};
      s.Emit(rec::Stack{.script = frames}, line);
    }
    const Handle kernel = s.Kernel("f");
    const auto launch = [&](StackId line) {
      return s.Enqueue({.api = Api::cuLaunchKernel, .queue = s.queue, .kernel = kernel},
                       {.stack = line});
    };
    for (int step = 0; step < 50; ++step) {
      for (const StackId line : {10, 11, 11}) s.Done(launch(line), kMillisecond);
    }
    s.Status(launch(10), rec::kRunning);
    s.Pass(6 * kSecond);
  });
  for (const size_t cut : {0, 100, 205, 410})
    EXPECT_THAT(VerdictOf(tape, 0, cut), testing::EndsWith("in step 51")) << cut;
}

size_t SizeOfBase(int steps) {
  const Tape tape = Taped([=](Script& s) {
    for (int step = 1; step <= steps; ++step) {
      s.thread = 1000 + step;
      const std::string label = "step " + std::to_string(step);
      s.Emit(rec::Phase{label});
      const Handle queue = s.Queue(), program = s.Program("// " + label);
      const Handle kernel = s.KernelOf(program, "f");
      for (uint64_t size = 1; size <= 8; ++size)
        s.Done(s.Launch(queue, kernel, {.global = {size}}), kMicrosecond);
      s.Call(Api::clReleaseKernel, kernel);
      s.Call(Api::clReleaseProgram, program);
      s.Call(Api::clReleaseCommandQueue, queue);
    }
  });
  Thinner thinner;
  Thin(tape, tape.records.size(), thinner);
  size_t records = 0;
  uint64_t launches = 0;
  thinner.Emit([&](const Record& record) {
    ++records;
    if (record.type == RecordType::kCommandTotals)
      launches += record.As<rec::CommandTotals>().completed;
  });
  EXPECT_EQ(launches, 8U * steps);
  return records;
}

TEST(ThinnedHistory, DoesNotGrowThoughNothingIsUsedTwiceAndStillCountsAll) {
  EXPECT_EQ(SizeOfBase(4000), SizeOfBase(1500));
}

// As one of a step that never ends, which shows only beside the steps before it.
TEST(ThinnedHistory, AStallThatNoRuleFindsAgainIsRecalledIfItsWatchdogAnswersForIt) {
  for (const bool checked : {true, false}) {
    Script s;
    s.Emit(rec::Announcement{.id = 1, .kind = "kernel-hang", .began = s.now, .summary = "stuck"});
    s.Emit(rec::Thinned{});
    s.Emit(rec::Dropped{});
    if (checked) s.Emit(rec::Checked{s.now + kSecond});
    s.engine().Finish();
    EXPECT_EQ(s.Alarms().size(), checked ? 1U : 0U);
  }
}

TEST(Engine, UsesTheRoomOfProcessesThatEndedLongAgo) {
  Script first;
  for (uint32_t pid = 200; pid < 1200; ++pid) {
    Script each(first, {.pid = pid});
    EXPECT_EQ(each.process().calls.Of(Api::clCreateBuffer), 0U);
    each.Buffer(1 << 20);
    each.End();
    first.engine().Forget(each.process().index);
  }
  EXPECT_LT(first.engine().processes().size(), 300U);
  EXPECT_EQ(first.process().pid, 100U);
}

}  // namespace
}  // namespace clwatch
