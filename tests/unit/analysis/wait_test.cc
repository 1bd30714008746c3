// Stalls whose root is not a stuck command, and the programs that only look like them.
#include <gmock/gmock.h>

#include "tests/unit/analysis/script.h"

namespace clwatch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Nanos kPastStallLimit = 6 * kSecond;

TEST(UserEvent, IsTheRootOfAWaitUntilItIsSet) {
  Script s;
  const StackId site = s.NewStack();
  const Handle gate = s.UserEvent(site);
  s.Status(s.Launch(s.queue, s.Kernel("k"), {.waits = {gate}}), rec::kSubmitted);
  s.BeginFinish(s.queue);
  s.Pass(kPastStallLimit);
  EXPECT_EQ(NameOf(s.Only().kind), "unset-user-event");
  EXPECT_EQ(s.Only().stack->id, site);

  s.thread = 101;
  s.SetUserEvent(gate);
  s.Pass(4 * kSecond);
  EXPECT_TRUE(s.Only().resolved);
}

TEST(UserEvent, ThatNothingWaitsForIsNoFinding) {
  Script s;
  s.Launch(s.queue, s.Kernel("k"), {.waits = {s.UserEvent()}});
  s.Pass(kPastStallLimit);
  EXPECT_THAT(s.All(), IsEmpty());
}

TEST(UserEvent, ThatOnlyACommandWaitsForIsAWarningUntilItIsReleased) {
  Script s;
  const Handle gate = s.UserEvent();
  s.Launch(s.queue, s.Kernel("k"), {.waits = {gate}});
  s.Flush(s.queue);
  s.Pass(kPastStallLimit);
  EXPECT_EQ(s.Only().severity, Severity::kWarning);
  s.Call(Api::clReleaseEvent, gate);
  s.Tick();
  EXPECT_TRUE(s.Only().IsLiveStall());
}

TEST(UserEvent, IsNotBlamedForTheHungKernelWhoseCallbackWouldSetIt) {
  Script s;
  Handle event = 0;
  s.Status(s.Launch(s.queue, s.Kernel("k"), {.event = &event}), rec::kRunning);
  s.Call(Api::clSetEventCallback, event);
  s.BeginWait({s.UserEvent()});
  s.Pass(2 * kPastStallLimit);
  EXPECT_EQ(NameOf(s.Only().kind), "kernel-hang");
}

TEST(UserEvent, IsExcusedWhileAnotherThreadWaitsForADrainingQueue) {
  Script s;
  const Handle kernel = s.Kernel("k");
  for (int i = 0; i < 10; ++i) s.Launch(s.queue, kernel);
  s.BeginWait({s.UserEvent()});
  s.thread = 101;
  s.BeginFinish(s.queue);
  for (uint64_t id = 1; id <= 10; ++id) {
    s.Pass(kSecond);
    s.Done(id);
  }
  s.Return();
  s.Pass(kSecond);
  EXPECT_THAT(s.All(), IsEmpty());
  s.Pass(2 * kSecond);
  EXPECT_EQ(NameOf(s.Only().kind), "unset-user-event");
}

TEST(UserEvent, IsNotExcusedByAThreadThatKeepsWorking) {
  Script s;
  const Handle kernel = s.Kernel("k");
  s.BeginWait({s.UserEvent()});
  s.thread = 101;
  for (int i = 0; i < 26; ++i) {
    s.Launch(s.queue, kernel);
    s.BeginFinish(s.queue);
    s.Pass(200 * kMillisecond);
    s.Return();
  }
  EXPECT_THAT(s.Alarms(), ElementsAre("unset-user-event"));
}

TEST(UserEvent, MentionsTheUnflushedMarkerWhoseCallbackWouldSetIt) {
  Script s;
  const Handle gate = s.UserEvent();
  Handle marker = 0;
  s.Marker(s.queue, {.event = &marker});
  s.Call(Api::clSetEventCallback, marker);
  s.BeginWait({gate});
  s.Pass(kPastStallLimit);
  EXPECT_EQ(NameOf(s.Only().kind), "unset-user-event");
  EXPECT_THAT(TextOf(s.Only()), HasSubstr("#1 marker on queue 1 has a callback"));
}

TEST(Unflushed, QueueIsNamedWhenAnotherWaitsForIt) {
  Script s;
  const Handle second = s.Queue();
  const Handle kernel = s.Kernel("k");
  Handle event = 0;
  s.Status(s.Launch(s.queue, kernel, {.event = &event}), rec::kQueued);
  s.Launch(second, kernel, {.waits = {event}});
  s.Pass(kPastStallLimit);
  EXPECT_THAT(s.All(), IsEmpty());
  s.BeginFinish(second);
  s.Pass(kPastStallLimit);
  EXPECT_EQ(NameOf(s.Only().kind), "unflushed-queue");
  EXPECT_THAT(SummaryOf(s.Only()), HasSubstr("queue 1"));
}

TEST(Unflushed, PollingWaitsButOneQueryDoesNot) {
  Script s;
  Handle event = 0;
  s.Launch(s.queue, s.Kernel("k"), {.event = &event});
  s.Poll(event, rec::kQueued);
  s.Pass(kPastStallLimit);
  EXPECT_THAT(s.All(), IsEmpty());
  for (int i = 0; i < 60; ++i) {
    s.Poll(event, rec::kQueued);
    s.Pass(100 * kMillisecond);
  }
  EXPECT_EQ(NameOf(s.Only().kind), "unflushed-queue");

  // The kernel's own time begins at the flush.
  s.Flush(s.queue);
  s.Pass(4 * kSecond);
  EXPECT_THAT(s.Alarms(), IsEmpty());
}

TEST(Unflushed, PollingCountsHoweverManyEventsItGoesRound) {
  for (const bool out_of_order : {false, true}) {
    Script s;
    const Handle queue = s.Queue(out_of_order), kernel = s.Kernel("k");
    std::vector<Handle> events(40);
    for (Handle& event : events) s.Launch(queue, kernel, {.event = &event});
    for (int i = 0; i < 60; ++i) {
      for (const Handle event : events) s.Poll(event, rec::kQueued);
      s.Pass(100 * kMillisecond);
    }
    EXPECT_THAT(s.Alarms(), ElementsAre("unflushed-queue"));
  }
}

TEST(Unflushed, PollingCountsWithANewMarkerEachTime) {
  Script s;
  s.Launch(s.queue, s.Kernel("k"));
  for (int i = 0; i < 60; ++i) {
    Handle marker = 0;
    s.Marker(s.queue, {.event = &marker});
    s.Poll(marker, rec::kQueued);
    s.Pass(100 * kMillisecond);
  }
  EXPECT_EQ(NameOf(s.Only().kind), "unflushed-queue");
}

// The main thread waits for two launches, and the driver runs the callback of the first.
void EnterCallback(Script& s) {
  const Handle kernel = s.Kernel("k");
  Handle event = 0;
  s.Launch(s.queue, kernel, {.event = &event});
  s.Launch(s.queue, kernel);
  s.BeginFinish(s.queue);
  s.thread = 101;
  s.Done(1);
  s.Emit(rec::CallbackBegin{Api::clSetEventCallback, s.NewStack(), event});
}

TEST(Callback, ThatWaitsForItsOwnQueueIsOneDeadlock) {
  Script s;
  EnterCallback(s);
  s.BeginFinish(s.queue);
  s.Pass(kPastStallLimit);
  EXPECT_EQ(NameOf(s.Only().kind), "callback-deadlock");
  EXPECT_THAT(SummaryOf(s.Only()), HasSubstr("clFinish"));
}

TEST(Callback, WithNoFrameOfItsOwnIsPlacedWhereItWasRegistered) {
  constexpr uint64_t kProgram = 0x400000, kDriver = 0x900000;
  constexpr StackId kWaitSite = 1000;
  for (const uint64_t caller : {kProgram, kDriver}) {
    Script s;
    s.Emit(rec::Module{0, kProgram, kProgram + 0x1000, "program"});
    s.Emit(rec::Module{0, kDriver, kDriver + 0x1000, "driver"});
    EnterCallback(s);
    s.Emit(rec::Stack{Packer<uint64_t>{caller + 8, kDriver + 16}}, kWaitSite);
    s.BeginFinish(s.queue, kWaitSite);
    s.Pass(kPastStallLimit);
    EXPECT_EQ(s.Only().stack_role, caller == kProgram ? "called" : "registered");
  }
}

TEST(Callback, StuckInHostCodeIsBlamedForWhatDoesNotStart) {
  Script s;
  EnterCallback(s);
  s.Pass(kPastStallLimit);
  EXPECT_EQ(NameOf(s.Only().kind), "callback-deadlock");
}

TEST(Callback, IsNotBlamedForARunningKernel) {
  Script s;
  EnterCallback(s);
  s.BeginFinish(s.queue);
  s.Status(2, rec::kRunning);
  s.Pass(kPastStallLimit);
  EXPECT_EQ(NameOf(s.Only().kind), "kernel-hang");
}

TEST(Build, AnIdleCompilerGetsNoLeash) {
  Script s;
  s.BeginBuild(s.Program("source"), "-DX");
  s.thread = 101;
  s.Begin(Api::clCreateBuffer);
  s.Pass(kPastStallLimit);
  EXPECT_EQ(NameOf(s.Only().kind), "build-hang");
  EXPECT_THAT(TextOf(s.Only()), HasSubstr("-DX"));
}

TEST(Build, ABusyCompilerGetsTwelveTimesAsLong) {
  for (const bool in_child : {false, true}) {
    Script s;
    s.cpu_load = in_child ? 0 : 1;
    s.tick.has_children = in_child;
    s.BeginBuild(s.Program("source"));
    s.Pass(59 * kSecond);
    EXPECT_THAT(s.All(), IsEmpty());
    s.Pass(2 * kSecond);
    EXPECT_EQ(NameOf(s.Only().kind), "build-hang");
  }
}

TEST(Build, ABusyCompilerKeepsItsMinuteUnderALowThresholdAndIsKilledOnlyAfterTen) {
  Script s({.settings = {.stall_after = kSecond}});
  s.cpu_load = 1;
  s.BeginBuild(s.Program("source"));
  s.Pass(59 * kSecond);
  EXPECT_THAT(s.All(), IsEmpty());
  s.Pass(530 * kSecond);
  EXPECT_EQ(s.Only().severity, Severity::kWarning);
  s.Pass(20 * kSecond);
  EXPECT_TRUE(s.Only().IsLiveStall());
}

TEST(Build, TimeWithoutAProcessorDoesNotCountAgainstACompiler) {
  Script s;
  s.cpu_load = 0.25;
  s.BeginBuild(s.Program("source"));
  s.Pass(230 * kSecond);
  EXPECT_THAT(s.All(), IsEmpty());
  s.Pass(20 * kSecond);
  EXPECT_EQ(NameOf(s.Only().kind), "build-hang");
}

TEST(DriverCall, WithNothingToWaitForIsOneFindingForAllThreads) {
  Script s;
  s.Begin(Api::clCreateBuffer);
  s.thread = 101;
  s.BeginFinish(s.queue);
  s.Pass(kPastStallLimit);
  EXPECT_EQ(NameOf(s.Only().kind), "driver-call-hang");
  EXPECT_THAT(SummaryOf(s.Only()), HasSubstr("clCreateBuffer"));
}

TEST(DriverCall, ThatWaitsBesideAHungKernelIsPartOfThatHang) {
  Script s;
  s.Status(s.Launch(s.queue, s.Kernel("spin")), rec::kRunning);
  s.BeginFinish(s.Queue());
  s.Pass(kPastStallLimit);
  EXPECT_EQ(NameOf(s.Only().kind), "kernel-hang");
}

TEST(DriverCall, BehindADrainingQueueIsNone) {
  Script s;
  const Handle kernel = s.Kernel("k");
  for (int i = 0; i < 4; ++i) s.Launch(s.queue, kernel);
  s.Begin(Api::clReleaseCommandQueue, {Script::Number(s.queue)});
  for (uint64_t id = 1; id <= 4; ++id) {
    s.Pass(3 * kSecond);
    s.Done(id);
  }
  s.Pass(kSecond);
  EXPECT_THAT(s.All(), IsEmpty());
}

TEST(Exit, ThatStandsStillIsAHangAndANoteOnceItEnds) {
  Script s;
  s.Emit(rec::Exiting{});
  s.Pass(kPastStallLimit);
  EXPECT_THAT(s.Alarms(), ElementsAre("exit-hang"));
  s.End();
  EXPECT_TRUE(s.Only().resolved);
}

TEST(Exit, ThatWritesToASlowReaderIsNone) {
  Script s;
  s.Emit(rec::Exiting{});
  s.tick.exit_is_writing = true;
  s.Pass(kPastStallLimit);
  EXPECT_THAT(s.All(), IsEmpty());
}

TEST(Exit, ThatIsBusyIsAWarningForAsLongAsACompilerGets) {
  Script s;
  s.cpu_load = 1;
  s.Emit(rec::Exiting{});
  s.Pass(59 * kSecond);
  EXPECT_EQ(s.Only().severity, Severity::kWarning);
  s.Pass(2 * kSecond);
  EXPECT_TRUE(s.Only().IsLiveStall());
}

TEST(Exit, NamesTheCallThatItIsStuckIn) {
  Script s;
  s.Emit(rec::Exiting{});
  s.Begin(Api::clReleaseContext, {Script::Number(s.context)});
  s.Pass(kPastStallLimit);
  s.End(rec::End::How::kKilled);
  EXPECT_THAT(s.Alarms(), ElementsAre("exit-hang"));
  EXPECT_THAT(SummaryOf(s.Only()), HasSubstr("clReleaseContext"));
}

TEST(Fork, AChildThatUsesItsParentsQueueIsWarnedOfAndThenHangs) {
  Script s({.forked_after_init = true});
  s.Launch(0x1234, 0x5678);
  EXPECT_EQ(s.Only().severity, Severity::kWarning);
  s.BeginFinish(0x1234);
  s.Pass(kPastStallLimit);
  EXPECT_EQ(NameOf(s.Only().kind), "fork-after-init");
  EXPECT_TRUE(s.Only().IsLiveStall());
}

TEST(Fork, AChildThatOnlyReleasesIsInnocent) {
  Script s({.forked_after_init = true});
  s.Call(Api::clReleaseCommandQueue, 0x1234);
  s.End();
  EXPECT_THAT(s.All(), IsEmpty());
}

}  // namespace
}  // namespace clwatch
