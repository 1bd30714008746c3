#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "analysis/pace/step_tracker.h"
#include "analysis/pace/trend.h"
#include "tests/unit/analysis/script.h"

namespace clwatch {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;

// In microseconds. Together they make 560 steps/s.
struct StepTimes {
  double host = 300, queueing = 80, kernel = 1000, transfer = 400;
};
constexpr double kTo440 = 487;

// A training loop: two launches of one kernel, one of another, and a read.
class Loop {
 public:
  explicit Loop(unsigned seed = 1) : random_(seed) { s.SetArg(kernel, 0, 1); }

  void Step(const StepTimes& times) {
    s.Advance(Noisy(times.host));
    for (int layer = 0; layer < 2; ++layer) {
      Complete(s.Launch(s.queue, kernel, {.global = {size}}), 0, times.kernel / 2);
    }
    Complete(s.Launch(s.queue, update_), times.queueing, 1);
    Complete(s.Read(s.queue, buffer_), 0, times.transfer);
    if (s.now - s.process().tick_time > Script::kTickInterval) s.Tick();
  }

  // `part` grows evenly, by as much as takes 560 steps/s to 440.
  void Ramp(int steps, double StepTimes::*part) {
    for (int i = 0; i < steps; ++i) {
      StepTimes times;
      times.*part += kTo440 * i / steps;
      Step(times);
    }
  }

  void Repeat(int steps, const StepTimes& times = {}) {
    for (int i = 0; i < steps; ++i) Step(times);
  }

  Script s;
  const Handle kernel = s.KernelOf(s.Program("kernel void layer(int n) {}"), "layer", 1);
  uint64_t size = 64;
  bool timed = true;

 private:
  Nanos Noisy(double microseconds) {
    const double spike = random_() % 400 == 0 ? 8 : 1;
    return std::llround(microseconds * kMicrosecond * spike * (0.9 + random_() % 200 / 1000.0));
  }

  void Complete(uint64_t id, double queueing, double running) {
    const Nanos gap = Noisy(queueing), duration = Noisy(running);
    s.Advance(gap + duration);
    s.Done(id, timed ? duration : -1, rec::kComplete, gap);
  }

  std::mt19937 random_;
  const Handle update_ = s.Kernel("update"),
               buffer_ = s.Buffer(4096, 0, rec::Memory::kCopiesHostMemory);
};

TEST(Slowdown, FindsTheStepAndThePartThatGrew) {
  const std::pair<double StepTimes::*, const char*> parts[] = {
      {&StepTimes::kernel, "kernels grew"},
      {&StepTimes::transfer, "transfers grew"},
      {&StepTimes::queueing, "queueing grew"},
      {&StepTimes::host, "host time grew"}};
  for (const auto& [part, words] : parts) {
    Loop loop;
    loop.Ramp(1000, part);
    loop.s.End();
    EXPECT_THAT(SummaryOf(loop.s.Only()),
                AllOf(ContainsRegex("5[3-6][0-9] to 4[2-5][0-9] steps/s"), HasSubstr(words)));
  }
}

TEST(Slowdown, NeedsOnly200StepsAndNoDeviceTimes) {
  Loop loop;
  loop.timed = false;
  loop.Ramp(200, &StepTimes::kernel);
  loop.s.End();
  EXPECT_THAT(SummaryOf(loop.s.Only()), HasSubstr("device work grew"));
}

TEST(Slowdown, ReportsALastingDropLiveAndResolvesOnRecovery) {
  Loop loop;
  loop.Repeat(100, {.kernel = 30'000});
  loop.Repeat(300, {.kernel = 45'000});
  EXPECT_THAT(TextOf(loop.s.Only()), HasSubstr("layer"));
  loop.Repeat(200, {.kernel = 30'000});
  EXPECT_TRUE(loop.s.Only().resolved);
}

TEST(Slowdown, IgnoresWarmUpPausesAndADipThatPasses) {
  Loop loop;
  loop.Repeat(20, {.kernel = 20'000});
  loop.Repeat(600);
  loop.Repeat(400, {.kernel = 2000});
  loop.Repeat(300);
  for (int i = 0; i < 40; ++i) {
    loop.Repeat(5);
    loop.s.Pause(i * 10 * kMillisecond);
  }
  loop.s.End();
  EXPECT_THAT(loop.s.All(), IsEmpty());
}

TEST(Slowdown, IgnoresABusyHostWhoseProcessorSlowsAtAStroke) {
  Loop loop;
  for (int i = 0; i < 3000; ++i) {
    loop.s.tick.cpu = loop.s.now - Script::kStart;
    loop.Step({.host = i < 1500 ? 1000.0 : 1800.0});
  }
  loop.s.End();
  EXPECT_THAT(loop.s.All(), IsEmpty());
}

TEST(Slowdown, SeesASteepFallThroughJumpsInTheMachinesSpeed) {
  Loop loop;
  for (int i = 0; i < 600; ++i) {
    loop.Step({.kernel = (1000 + 20.0 * i) * (i > 250 && i < 500 ? 0.55 : 1)});
  }
  loop.s.End();
  EXPECT_THAT(SummaryOf(loop.s.Only()), HasSubstr("kernels grew"));
}

TEST(Slowdown, TellsADoublingFromLoadThatComesAndGoes) {
  int found = 0, false_alarms = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    for (const double growth : {0.0, 2.0}) {
      std::mt19937 random(seed);
      std::vector<StepSample> samples;
      double load = 1;
      for (int i = 0; i < 72; ++i) {
        if (i % 2 == 0) load = 1 + random() % 80 / 100.0;
        samples.push_back({(1 + growth * i / 72) * load, 0.1});
      }
      if (FindRise(samples, {0.3, 1.5})) ++(growth != 0 ? found : false_alarms);
    }
  }
  EXPECT_GE(found, 95);
  EXPECT_EQ(false_alarms, 0);
}

TEST(Slowdown, TellsASlopeFromTheDelaysOfALoadedMachine) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    const bool falls = seed % 2 == 0;
    Loop loop(seed);
    std::mt19937 random(seed);
    for (int i = 0; i < 1000; ++i) {
      const double delay = random() % 10 == 0 ? 6000 : 0;
      loop.Step({.host = 300 + delay, .kernel = falls ? 1000.0 + i : 1000});
    }
    loop.s.End();
    EXPECT_EQ(loop.s.Alarms().size(), falls ? 1u : 0u) << seed;
  }
}

TEST(Slowdown, IgnoresLargerSizes) {
  Loop loop;
  for (int stage = 1; stage <= 10; ++stage) {
    loop.size = 64 * stage;
    loop.Repeat(100, {.kernel = 1000.0 * stage});
  }
  loop.s.End();
  EXPECT_THAT(loop.s.All(), IsEmpty());
}

TEST(Slowdown, IgnoresArgumentsThatAskForMoreWork) {
  Loop loop;
  loop.Repeat(1000);
  loop.s.SetArg(loop.kernel, 0, 2);
  loop.Repeat(1000, {.kernel = 2000});
  loop.s.End();
  EXPECT_THAT(loop.s.All(), IsEmpty());
}

TEST(Slowdown, SeesPastInterludesOfOtherWork) {
  Loop loop;
  const Handle validate = loop.s.Kernel("validate");
  for (int epoch = 0; epoch < 10; ++epoch) {
    loop.Repeat(150, {.kernel = 1000 + kTo440 * epoch / 9});
    for (int i = 0; i < 60; ++i) loop.s.Run(loop.s.queue, validate, kMillisecond);
  }
  loop.s.End();
  EXPECT_THAT(SummaryOf(loop.s.Only()), HasSubstr("kernels grew"));
}

TEST(StepTracker, KeepsTheRateOfEachPhase) {
  Loop loop;
  StepTracker steps;
  loop.s.engine().Attach(steps);
  loop.Repeat(500);
  const Handle other = loop.s.Kernel("other");
  for (int i = 0; i < 1000; ++i) loop.s.Run(loop.s.queue, other, 10 * kMillisecond);
  loop.s.End();
  const std::vector<StepRate> rates = steps.Rates(loop.s.process());
  ASSERT_GT(rates.size(), 100u);
  EXPECT_NEAR(rates[1].steps_per_second, 540, 100);
  EXPECT_NEAR(rates.back().steps_per_second, 100, 2);
  EXPECT_THAT(loop.s.All(), IsEmpty());
}

// Noise that has a memory, as a shared machine's does, with spikes and a warm-up.
std::vector<StepSample> NoisyRun(unsigned seed, double final_slowness) {
  std::mt19937 random(seed);
  const auto between = [&](double low, double high) {
    return low + (high - low) * (random() % 10'000) / 10'000;
  };
  const int count = static_cast<int>(between(64, 128));
  const double seconds = between(2, 60) / count, noise = between(0.005, 0.05);
  const double memory = between(0, 0.7);
  std::vector<StepSample> samples;
  double drift = 0;
  for (int i = 0; i < count; ++i) {
    drift = memory * drift + between(-noise, noise);
    const double spike = i < 3 || random() % 25 == 0 ? between(1.2, 4) : 1;
    samples.push_back({(1 + (final_slowness - 1) * i / count) * (1 + drift) * spike, seconds});
  }
  return samples;
}

TEST(Trend, NeverFindsOneInNoiseOrASpeedUp) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    EXPECT_FALSE(FindRise(NoisyRun(seed, seed % 2 == 0 ? 1 : 0.7), {0.3, 1.5})) << seed;
  }
}

TEST(Trend, RarelyMissesAFallFrom560To440) {
  int found = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    found += FindRise(NoisyRun(seed, 560.0 / 440), {0.3, 1.5}).has_value();
  }
  EXPECT_GE(found, 475);
}

}  // namespace
}  // namespace clwatch
