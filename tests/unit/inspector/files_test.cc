#include <gmock/gmock.h>

#include "base/file.h"
#include "inspector/moment.h"
#include "inspector/output_file.h"
#include "tests/unit/trace/support.h"
#include "trace/store/block_file.h"

namespace clwatch {
namespace {

TEST_F(InFolder, OutputFileLeavesWhatWasThereUntilTheCommit) {
  const std::filesystem::path path = files_.folder / "page.html";
  WriteFile(path, "old");
  OutputFile(path).Write("abandoned");
  EXPECT_EQ(ReadSmallFile(path), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(files_.folder), {}), 1);

  OutputFile file(path);
  file.Write("new");
  file.Commit();
  EXPECT_EQ(ReadSmallFile(path), "new");
  EXPECT_THROW(OutputFile(files_.folder / "a.000001.clw"), std::runtime_error);
}

TEST_F(InFolder, MomentCountsFromEitherEndOrTheClock) {
  constexpr Nanos kStart = 1'798'243'190 * kSecond;  // Ten seconds before a midnight in UTC.
  BlockEncoder encoder;
  for (const Nanos time : {kStart, kStart + 30 * kSecond})
    encoder.Add({RecordType::kTick, 0, time});
  ASSERT_EQ(AppendBlocks(files_.folder / "host-1-a.000001.clw", encoder.Finish().bytes), 0);
  const auto after_start = [&](const std::string& text) {
    const cli::Arguments arguments({{"--at", std::vector{text}}}, {});
    return ReadMoment(arguments, "--at", {files_.folder}).value_or(0) - kStart;
  };
  EXPECT_EQ(after_start("12s"), 12 * kSecond);
  EXPECT_EQ(after_start("-2s"), 28 * kSecond);
  EXPECT_EQ(after_start("2026-12-26T01:00:05.5+01:00"), 15500 * kMillisecond);
  EXPECT_THROW(after_start("teatime"), std::runtime_error);
}

}  // namespace
}  // namespace clwatch
