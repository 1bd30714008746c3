// early-return and unordered-access.
#include <gmock/gmock.h>

#include "tests/unit/analysis/script.h"

namespace clwatch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Nanos kSteady = 16264 * kMicrosecond;
constexpr Nanos kQuick = 548 * kMicrosecond;

void RunAll(Script& s, Handle kernel, int count, Nanos duration, bool timed = true) {
  for (int i = 0; i < count; ++i) s.Run(s.queue, kernel, duration, {}, timed);
}

TEST(EarlyReturn, IsProvenByAStatusAfterTheWait) {
  Script s;
  const Handle kernel = s.Kernel("fir");
  s.Launch(s.queue, kernel);
  s.Launch(s.queue, kernel);
  s.Call(Api::clFinish, s.queue);
  s.Status(1, rec::kRunning, /*after_wait=*/true);
  s.Status(2, rec::kQueued, /*after_wait=*/true);
  EXPECT_EQ(s.Only().confidence, Confidence::kProven);
  EXPECT_EQ(SummaryOf(s.Only()), "clFinish reported success while kernel fir was still running");
  EXPECT_EQ(s.Only().command->id, 1);
}

TEST(EarlyReturn, IsLikelyForAFractionOfTheSteadyTimeWithOrWithoutDeviceTimes) {
  for (const bool timed : {true, false}) {
    Script s;
    const Handle kernel = s.Kernel("fir");
    RunAll(s, kernel, 20, kSteady, timed);
    const uint64_t early = s.Run(s.queue, kernel, kQuick, {}, timed);
    RunAll(s, kernel, 2, kSteady, timed);
    s.Pass(kSecond);
    ASSERT_THAT(s.Alarms(), ElementsAre("early-return"));
    EXPECT_EQ(s.Only().confidence, Confidence::kLikely);
    EXPECT_EQ(s.Only().command->id, early);
  }
}

TEST(EarlyReturn, OnACpuDeviceLaunchesThatWaitedForACoreSetNoStandard) {
  for (const bool crowded : {false, true}) {
    Script s({.device_type = rec::Device::kCpu});
    const Handle kernel = s.Kernel("fir");
    RunAll(s, kernel, 20, 100 * kMillisecond);
    s.tick.cpu += crowded ? 200 * kMillisecond : 4 * kSecond;
    s.Tick();
    RunAll(s, kernel, 1, 8 * kMillisecond);
    s.Pass(kSecond);
    EXPECT_EQ(s.Alarms().size(), crowded ? 0 : 1);
  }
}

TEST(EarlyReturn, OtherArgumentsALastingChangeNoiseAndTinyKernelsAreNone) {
  Script s;
  const Handle by_argument = s.Kernel("by_argument");
  s.SetArg(by_argument, 0, 1000);
  RunAll(s, by_argument, 20, kSteady);
  s.SetArg(by_argument, 0, 1);
  RunAll(s, by_argument, 1, kQuick);

  const Handle converges = s.Kernel("converges");
  RunAll(s, converges, 20, kSteady);
  RunAll(s, converges, 20, kQuick);

  const Handle varies = s.Kernel("varies");
  for (Nanos i = 0; i < 20; ++i) RunAll(s, varies, 1, (1 + i % 5 * 4) * 5 * kMillisecond);
  RunAll(s, varies, 1, kQuick);

  const Handle tiny = s.Kernel("tiny");
  RunAll(s, tiny, 20, 900 * kMicrosecond);
  RunAll(s, tiny, 1, 5 * kMicrosecond);
  s.End();
  EXPECT_THAT(s.OfKind("early-return"), IsEmpty());
}

TEST(EarlyReturn, ASettingThatTheHostRewritesCountsAsAnArgument) {
  for (const bool rewritten : {false, true}) {
    Script s;
    const Handle setting = s.Buffer(4);
    const Handle kernel = s.KernelOf(s.Program("kernel void k(global const int* p) {}"), "k", 1);
    s.SetArg(kernel, 0, setting);
    s.Done(s.Write(s.queue, setting));
    RunAll(s, kernel, 20, kSteady);
    if (rewritten) s.Done(s.Write(s.queue, setting));
    RunAll(s, kernel, 1, kQuick);
    s.End();
    EXPECT_EQ(s.OfKind("early-return").empty(), rewritten);
  }
}

class Unordered : public testing::Test {
 protected:
  Handle KernelOn(std::string_view name, Handle memory) {
    const Handle kernel = s.KernelOf(program, name, 1);
    s.SetArg(kernel, 0, memory);
    return kernel;
  }
  bool Found() const { return !s.OfKind("unordered-access").empty(); }

  Script s;
  const Handle other = s.Queue();
  const Handle buffer = s.Buffer(4096);
  const Handle program = s.Program(
      "kernel void store(global int* p) { p[0] = 1; }"
      "kernel void add(global int* p) { atomic_inc(&p[0]); }"
      "kernel void load(global const int* p) { printf(\"%d\", p[0]); }");
  Handle event = 0;
};

TEST_F(Unordered, AWriteOnOneQueueAndAReadOnAnotherOnceHoweverOften) {
  const Handle store = KernelOn("store", buffer);
  for (int i = 0; i < 5; ++i) {
    s.Done(s.Launch(s.queue, store));
    s.Read(other, buffer, {.blocking = true});
  }
  EXPECT_THAT(SummaryOf(s.Only()), HasSubstr("#1 store on queue 1 writes it, and #2 read"));
}

TEST_F(Unordered, ABlockingWriteIsNotCompletion) {
  s.Write(s.queue, buffer, {.blocking = true});
  s.Launch(other, KernelOn("load", buffer));
  EXPECT_THAT(TextOf(s.Only()), HasSubstr("a blocking write returns"));
}

TEST_F(Unordered, EventsOrderThroughOtherQueues) {
  const Handle third = s.Queue();
  s.Write(s.queue, buffer);
  s.Marker(s.queue, {.event = &event});
  s.Barrier(third, {.waits = {event}});
  s.Marker(third, {.event = &event});
  s.Marker(other, {.waits = {event}});
  s.Read(other, buffer);
  EXPECT_FALSE(Found());
  s.Write(s.queue, buffer);
  EXPECT_TRUE(Found());
}

TEST_F(Unordered, EveryKindOfHostWaitOrders) {
  s.Write(s.queue, buffer);
  s.Finish(s.queue);
  s.Write(other, buffer, {.event = &event});
  s.Wait({event});
  s.Write(s.queue, buffer, {.event = &event});
  s.Poll(event, rec::kComplete);
  s.Write(other, buffer);
  s.Read(other, s.Buffer(4), {.blocking = true});
  s.Write(s.queue, buffer, {.event = &event});
  s.Emit(rec::CallbackBegin{Api::clSetEventCallback, 0, event});
  s.Emit(rec::CallbackEnd{});
  s.Write(other, buffer, {.event = &event});
  s.Marker(s.Queue(), {.waits = {event}, .event = &event});
  s.Wait({event});
  s.Write(s.queue, buffer);
  s.Emit(rec::Loss{2});
  s.Write(other, buffer);
  s.Write(s.queue, buffer, {.waits = {s.UserEvent()}});
  EXPECT_FALSE(Found());
}

TEST_F(Unordered, ReadersAndSeparateRangesDoNotConflict) {
  s.Launch(s.queue, KernelOn("load", buffer));
  s.Read(other, buffer);
  const Handle read_only = s.Buffer(64, 0, /*CL_MEM_READ_ONLY*/ 4);
  s.Launch(s.queue, KernelOn("unknown", read_only));
  s.Launch(other, KernelOn("unknown", read_only));
  const Handle whole = s.Buffer(4096);
  s.Launch(s.queue, KernelOn("store", s.SubBuffer(whole, 0, 2048)));
  s.Launch(other, KernelOn("store", s.SubBuffer(whole, 2048, 2048)));
  s.Write(other, whole, {.result = -30});
  EXPECT_FALSE(Found());
  s.Read(other, whole);
  EXPECT_TRUE(Found());
}

TEST_F(Unordered, AtomicsConflictOnlyWithPlainAccesses) {
  const Handle add = KernelOn("add", buffer);
  s.Launch(s.queue, add);
  s.Launch(other, add);
  EXPECT_FALSE(Found());
  s.Launch(other, KernelOn("load", buffer));
  EXPECT_TRUE(Found());
}

TEST_F(Unordered, AQueryForDeviceTimesOrdersOnceItSucceeds) {
  constexpr int32_t kNotAvailable = -7;
  for (const int32_t result : {0, kNotAvailable}) {
    s.Launch(s.queue, KernelOn("store", buffer), {.event = &event});
    s.Call(Api::clGetEventProfilingInfo, event, result);
    s.Read(other, buffer, {.blocking = true});
    EXPECT_EQ(Found(), result != 0);
  }
}

TEST_F(Unordered, APipelineOverPiecesOfOneBufferIsSound) {
  const Handle store = KernelOn("store", buffer);
  for (uint64_t offset = 0; offset < 4096; offset += 1024) {
    s.Write(s.queue, buffer, {.event = &event}, offset, 1024);
    s.Launch(other, store, {.waits = {event}});
  }
  EXPECT_FALSE(Found());
}

TEST_F(Unordered, AnOutOfOrderQueueNeedsABarrier) {
  const Handle loose = s.Queue(/*out_of_order=*/true);
  s.Write(loose, buffer);
  s.Barrier(loose);
  s.Read(loose, buffer);
  EXPECT_FALSE(Found());
  s.Marker(loose);
  s.Write(loose, buffer);
  EXPECT_EQ(s.Only().confidence, Confidence::kProven);
}

}  // namespace
}  // namespace clwatch
