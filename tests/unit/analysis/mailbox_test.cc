// mailbox-timeout, and what other findings say on a Raspberry Pi.
#include "trace/schema/mailbox.h"

#include <gmock/gmock.h>

#include "tests/unit/analysis/script.h"

namespace clwatch {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// A job of the program's own, which is left open if `result` is null.
uint64_t OwnJob(Script& s, Nanos duration, std::optional<int32_t> result = 0) {
  const Packer<rec::Value> values{
      Script::Number(12), Script::Number(0xbeb0), {}, Script::Number(30000)};
  const uint64_t id = s.Enqueue({.api = Api::mailboxExecuteQpu, .queue = s.queue, .values = values},
                                {.global = {}, .blocking = true, .returns = false});
  s.Pass(duration);
  if (result) s.Return(*result);
  if (result == 0) s.Done(id, duration);
  return id;
}

TEST(Mailbox, TheFirstTimeOutIsTheFindingAndTheRestAreCounted) {
  Script s;
  const uint64_t first = OwnJob(s, kSecond, mailbox::kTimedOut);
  OwnJob(s, kSecond, mailbox::kTimedOut);
  s.End();
  EXPECT_EQ(s.Only().command->id, first);
  EXPECT_THAT(TextOf(s.Only()),
              AllOf(HasSubstr("mailbox-timeout: a QPU job timed out"),
                    HasSubstr("12 QPUs, control list at 0xbeb0"), HasSubstr("2 failed calls")));
}

TEST(Mailbox, ATagThatTheFirmwareLacksIsNoFault) {
  Script s;
  s.Call(Api::mailboxGetThrottled, 0, mailbox::kUnanswered);
  OwnJob(s, 100 * kMillisecond);
  s.End();
  EXPECT_THAT(s.All(), IsEmpty());
}

TEST(Mailbox, ADriversJobIsBlamedOnItsLaunchAndIsNoLostDevice) {
  Script s;
  const uint64_t launch = s.Launch(s.queue, s.Kernel("fir"));
  s.Flush(s.queue);
  s.Begin(Api::mailboxExecuteQpu);
  s.Pass(kSecond);
  s.Return(mailbox::kTimedOut);
  s.Done(launch, -1, -5);
  s.End();
  EXPECT_THAT(TextOf(s.Only()), HasSubstr("mailbox-timeout: a QPU job of kernel fir timed out"));
  EXPECT_EQ(s.Only().command->id, launch);
}

TEST(Mailbox, AnEarlyReturnAndTheTimeOutAfterItTellOfEachOther) {
  Script s;
  for (int i = 0; i < 10; ++i) OwnJob(s, 50 * kMillisecond);
  const uint64_t quick = s.Enqueue({.api = Api::mailboxExecuteQpu, .queue = s.queue},
                                   {.global = {}, .blocking = true});
  s.Done(quick, 548 * kMicrosecond);
  OwnJob(s, kSecond, mailbox::kTimedOut);
  s.End();
  ASSERT_THAT(s.Alarms(), ElementsAre("mailbox-timeout", "early-return"));
  EXPECT_THAT(
      TextOf(s.All()[0]),
      HasSubstr("Before: an early return: mailboxExecuteQpu was reported complete after 548"));
  EXPECT_THAT(TextOf(s.All()[1]),
              AllOf(HasSubstr("a mailbox-timeout followed in #12"), HasSubstr("check the marks")));
}

TEST(Mailbox, AStuckJobIsAKernelHangInTheMailboxsOwnWords) {
  for (const bool own : {true, false}) {
    Script s;
    s.Emit(rec::Fact{mailbox::kPathFact, mailbox::kMailboxPath});
    if (own) OwnJob(s, 0, std::nullopt);
    if (!own) s.Begin(Api::mailboxExecuteQpu);
    s.Pass(6 * kSecond);
    EXPECT_THAT(TextOf(s.Only()),
                AllOf(HasSubstr("kernel-hang: "), HasSubstr("Path: mailbox"),
                      HasSubstr("signals the host"), Not(HasSubstr("clinspect replay"))));
  }
}

}  // namespace
}  // namespace clwatch
