#include "trace/capture/source_store.h"

#include <sys/resource.h>

#include "base/file.h"
#include "tests/unit/trace/support.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

KnownSource SourceOfSize(size_t size) { return {{{std::string(size, 'k'), "-DN=1"}}}; }

TEST_F(InFolder, SourceComesBackForItsBinaryAlone) {
  const SourceStore store(files_.folder / "new/sources", 1 << 20);
  const KnownSource linked{{{"a", "-I.", {{"", "h.h", "/x/h.h", {"\0h", 2}}}}, {"b", ""}}, ""};
  store.Remember("binary", linked);
  EXPECT_EQ(store.Recall("binary"), linked);
  EXPECT_FALSE(store.Recall("binarz"));
  const fs::path file = *fs::directory_iterator(files_.folder / "new/sources");
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  fs::resize_file(file, fs::file_size(file) - 1);
  EXPECT_FALSE(store.Recall("binary"));
}

TEST_F(InFolder, SourcesUsedLongestAgoMakeRoom) {
  const SourceStore store(files_.folder, 4500);
  WriteFile(files_.folder / "not-ours", "");
  for (const char* binary : {"a", "b", "c", "d"}) {
    store.Remember(binary, SourceOfSize(1000));
    for (const auto& file : fs::directory_iterator(files_.folder)) {
      fs::last_write_time(file, file.last_write_time() - std::chrono::hours(1));
    }
  }
  EXPECT_TRUE(store.Recall("a"));
  store.Remember("e", SourceOfSize(1000));
  store.Remember("huge", SourceOfSize(2000));
  for (const char* binary : {"a", "c", "d", "e"}) EXPECT_TRUE(store.Recall(binary)) << binary;
  for (const char* binary : {"b", "huge"}) EXPECT_FALSE(store.Recall(binary)) << binary;
  EXPECT_TRUE(fs::exists(files_.folder / "not-ours"));
}

TEST_F(InFolder, SourcesThatOthersMayWriteAreNotTrusted) {
  const SourceStore store(files_.folder, 1 << 20);
  store.Remember("a", SourceOfSize(10));
  fs::permissions(files_.folder, fs::perms::others_write, fs::perm_options::add);
  EXPECT_FALSE(store.Recall("a"));
}

TEST_F(InFolder, SourceIsNotWrittenPastTheLimitOnFileSize) {
  const SourceStore store(files_.folder, 1 << 20);
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{100, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  store.Remember("a", SourceOfSize(1000));
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_TRUE(fs::is_empty(files_.folder));
}

}  // namespace
}  // namespace clwatch
