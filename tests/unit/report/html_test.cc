#include "report/html/html.h"

#include <gmock/gmock.h>

#include <random>

namespace clwatch {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(SpanStore, KeepsTheEndAndLongSpansExactAndCountsTheRest) {
  constexpr uint64_t kSpans = 200'000, kLongOne = 777;
  SpanStore store(1000, 500);
  store.Add(1, {.begin = 5, .duration = 10, .command = 1});
  std::minstd_rand random(1);
  Nanos time = 0;
  for (uint64_t id = 1; id <= kSpans; ++id) {
    const Nanos duration = id == kLongOne ? kSecond : static_cast<Nanos>(random() % 5000);
    store.Add(0, {.begin = time, .duration = duration, .command = id});
    time += duration + static_cast<Nanos>(random() % 100);
  }

  const SpanStore::Row& row = store.rows()[0];
  EXPECT_LE(row.exact.size(), 1000U);
  EXPECT_LE(row.merged.size(), 500U);
  EXPECT_EQ(row.exact.back().command, kSpans);
  EXPECT_EQ(store.rows()[1].exact.size(), 1U) << "a quiet row stays as it is";
  uint64_t count = row.exact.size();
  Nanos end = 0;
  for (const SpanStore::Item& block : row.merged) {
    EXPECT_GE(block.begin, end);
    end = block.begin + block.duration;
    count += block.count;
    if (block.duration > store.grain()) {
      EXPECT_EQ(block.command, kLongOne);
      EXPECT_EQ(block.count, 1U);
    }
  }
  EXPECT_EQ(count, kSpans);
}

// No compiler takes such kernel names, so these records are made up.
TEST(Html, StaysSmallAndInertWhateverTheProgramIsCalled) {
  Engine engine;
  History history(engine);
  Nanos now = 1'700'000'000 * kSecond;
  uint32_t thread = 1;
  const auto feed = [&](const auto& payload, uint64_t id = 0) {
    now += kMicrosecond;
    engine.Feed(0, {payload.kType, thread, now, id, Encode(payload)});
  };
  std::string markup;
  for (int i = 0; i < 40; ++i) markup += "</script><!--\x1b\xff<<<<<<<<";
  std::string source;
  for (int i = 0; i < 50; ++i) source += markup + "\n";

  feed(rec::Process{.pid = 1, .host = markup});
  for (uint64_t id = 1; id <= 1500; ++id) {
    thread = id;
    const std::string number = std::to_string(id);
    if (id <= 20) feed(rec::Program{.handle = id, .content = number + source}, id);
    feed(rec::Kernel{.handle = id, .program = id % 20 + 1, .name = number + markup}, id);
    feed(rec::Enqueue{.api = Api::clEnqueueNDRangeKernel, .queue = 1, .kernel = id}, id);
    feed(rec::Return{});
  }
  engine.Finish();

  Symbolizer symbolizer;
  const std::string page = ReportHtml(Report(engine), history, symbolizer);
  EXPECT_LT(page.size(), 4'000'000U);
  EXPECT_THAT(page, HasSubstr("1\\u003c/script>\\u003c!--\\\\x1b\\\\xff"));
  EXPECT_THAT(page, Not(HasSubstr("<!--")));
  EXPECT_THAT(page, Not(HasSubstr("\x1b")));
  EXPECT_GT(history.left_out, 0U);
}

}  // namespace
}  // namespace clwatch
