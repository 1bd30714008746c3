#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "watchdog/doctor/doctor.h"
#include "watchdog/metrics/metrics.h"

namespace clwatch {
namespace {

TEST(BoundedLabel, KeepsTheFirstValuesAndPoolsTheRest) {
  BoundedLabel label;
  std::set<std::string> values;
  for (int i = 0; i < 1000; ++i) values.insert(label.ValueFor("device " + std::to_string(i)));
  EXPECT_EQ(values.size(), BoundedLabel::kMaxValues + 1);
  EXPECT_EQ(label.ValueFor("device 0"), "device 0");
  EXPECT_EQ(label.ValueFor("device 999"), "other");
}

TEST(BoundedLabel, IsShortValidText) {
  BoundedLabel label;
  EXPECT_EQ(label.ValueFor("a\xff\n"), "a\\xff\\n");
  EXPECT_LE(label.ValueFor(std::string(100000, 'x')).size(), BoundedLabel::kMaxSize + 3);
}

// A made-up sysfs: no real GPU driver is asked here.
class ResetTimeouts : public testing::Test {
 protected:
  ~ResetTimeouts() override { std::filesystem::remove_all(sys_); }

  void Card(const std::string& name, const std::string& driver) {
    const std::filesystem::path device = sys_ / "class/drm" / name / "device";
    std::filesystem::create_directories(device);
    std::filesystem::create_symlink("../../bus/pci/drivers/" + driver, device / "driver");
  }
  void Set(const std::string& file, const std::string& value) {
    std::filesystem::create_directories((sys_ / file).parent_path());
    std::ofstream(sys_ / file) << value << "\n";
  }
  std::string Told() const {
    std::string text;
    for (const Checkup& checkup : CheckResetTimeouts(sys_)) text += checkup.text + "\n";
    return text;
  }

  const std::filesystem::path sys_ = testing::TempDir() + "sys-" + std::to_string(getpid());
};

TEST_F(ResetTimeouts, FollowAmdgpusParameter) {
  EXPECT_EQ(Told(), "");
  Card("card0", "amdgpu");
  Card("card0-DP-1", "amdgpu");
  EXPECT_THAT(Told(), testing::HasSubstr("its default"));
  Set("module/amdgpu/parameters/lockup_timeout", "-1");
  EXPECT_THAT(Told(), testing::HasSubstr("never resets"));
  Set("module/amdgpu/parameters/lockup_timeout", "2500");
  EXPECT_EQ(Told(), "card0: amdgpu resets a job after 2500 ms (amdgpu.lockup_timeout)\n");
}

TEST_F(ResetTimeouts, ComeFromIntelsComputeEngines) {
  Card("card0", "i915");
  Set("class/drm/card0/engine/rcs0/preempt_timeout_ms", "640");
  Set("class/drm/card0/engine/ccs0/preempt_timeout_ms", "7500");
  Card("card1", "xe");
  Set("class/drm/card1/device/tile0/gt0/engines/rcs/job_timeout_ms", "5000");
  Card("card2", "bochs");
  EXPECT_THAT(Told(), testing::MatchesRegex(".*i915.* 7500 ms.*xe.* 5000 ms.*does not tell\n"));
}

}  // namespace
}  // namespace clwatch
