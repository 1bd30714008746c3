#include <gmock/gmock.h>

#include "inspector/diff/kernels.h"
#include "inspector/diff/results.h"

namespace clwatch::diff {
namespace {

using testing::ElementsAre;

Timings Steady(Nanos duration, int launches = 20) {
  Timings timings;
  for (int i = 0; i < launches; ++i) timings.sample.Add(duration + i * duration / 1000);
  return timings;
}

TEST(Timing, AGapMustPassTheNoise) {
  EXPECT_TRUE(FindGap(Steady(kMillisecond), Steady(1300 * kMicrosecond)));
  EXPECT_FALSE(FindGap(Steady(kMillisecond), Steady(1100 * kMicrosecond)));
  EXPECT_FALSE(FindGap(Steady(2 * kMicrosecond), Steady(5 * kMicrosecond)));
  EXPECT_FALSE(FindGap(Steady(kMillisecond), Steady(kSecond, 4)));
}

TEST(Timing, ALoadedProcessorExplainsMore) {
  Timings fast = Steady(kMillisecond), slow = Steady(3 * kMillisecond);
  fast.exposed_to_load = slow.exposed_to_load = true;
  fast.cpu_share = slow.cpu_share = 1;
  EXPECT_TRUE(FindGap(fast, slow));
  slow.cpu_share = 0.4;
  EXPECT_FALSE(FindGap(fast, slow));
}

Workload With(const std::string& options, const std::string& shape, uint64_t launches = 10) {
  Workload workload;
  KernelProfile& kernel = workload.kernels[{"sgemm", options}];
  kernel.launches = kernel.shapes[shape].count = launches;
  return workload;
}

TEST(Kernels, AreToldApartByOptionsAndShapes) {
  EXPECT_TRUE(CompareKernels(With("", "global 8"), With("", "global 8")).differences.empty());
  const KernelComparison shapes = CompareKernels(With("", "global 8"), With("", "global 16"));
  ASSERT_EQ(shapes.differences.size(), 1u);
  EXPECT_THAT(shapes.differences[0].shapes_only_in_b, ElementsAre("global 16"));
  const KernelComparison options = CompareKernels(With("-DA", "global 8"), With("", "global 8"));
  EXPECT_EQ(options.differences.size(), 2u);
  EXPECT_EQ(options.common, 0u);
}

TEST(Kernels, CountsAndTransfersDifferOnlyInWholeTraces) {
  Workload a = With("", "global 8", 60), b = With("", "global 8", 80);
  b.transfers["write"] = {2, 64};
  const KernelComparison whole = CompareKernels(a, b);
  ASSERT_EQ(whole.differences.size(), 1u);
  EXPECT_TRUE(whole.differences[0].counts_differ);
  ASSERT_EQ(whole.transfers.size(), 1u);
  EXPECT_EQ(whole.transfers[0].b.bytes, 64u);
  a.partial = true;
  EXPECT_TRUE(CompareKernels(a, b).differences.empty());
  EXPECT_TRUE(CompareKernels(a, b).transfers.empty());
}

// An input, and then a read-back for each further hash; 0 is one that was not captured.
Results Exchanges(std::initializer_list<uint64_t> hashes) {
  using enum Exchange::Kind;
  Results results;
  for (const uint64_t hash : hashes) {
    const uint64_t turn = results.transfers.size() + 1;
    Exchange exchange{.key = turn, .command = turn, .hash = hash, .time = static_cast<Nanos>(turn)};
    exchange.reads_back = turn > 1;
    if (hash != 0) exchange.kind = exchange.reads_back ? kResult : kInput;
    results.transfers.push_back(exchange);
  }
  return results;
}

TEST(Results, TheFirstThatDiffersIsNamed) {
  const ResultComparison found = CompareResults(Exchanges({1, 2, 3, 4}), Exchanges({1, 2, 8, 9}));
  EXPECT_EQ(found.first.value_or(ResultComparison::Pair{}).b.command, 3u);
  EXPECT_EQ(found.matching_before, 1u);
  EXPECT_EQ(found.differing, 2u);
  EXPECT_FALSE(found.input);
  EXPECT_TRUE(CompareResults(Exchanges({1, 2}), Exchanges({5, 6})).input);
}

TEST(Results, WhatWasNotCapturedIsCountedAndNotCompared) {
  const ResultComparison found = CompareResults(Exchanges({1, 2, 3}), Exchanges({1, 0, 3, 4}));
  EXPECT_FALSE(found.first);
  EXPECT_EQ(found.compared, 1u);
  EXPECT_EQ(found.unchecked, 2u);
}

}  // namespace
}  // namespace clwatch::diff
