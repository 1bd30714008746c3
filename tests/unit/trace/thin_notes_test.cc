// What a month leaves of a process's notes.
#include "trace/history/thin_notes.h"

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "tests/unit/trace/support.h"
#include "trace/schema/announcement.h"
#include "trace/schema/history.h"
#include "trace/schema/outside.h"
#include "trace/store/notes.h"

namespace clwatch {
namespace {

class NoteThinning : public InFolder {
 protected:
  static constexpr uint64_t kLimit = 64 << 10;

  template <typename T>
  void Note(const T& fields) {
    AppendNote(files_, OwnedRecord::Of(fields, time_ += kSecond));
  }

  void Day() {
    for (uint64_t i = 0; i < 300; ++i) {
      Note(rec::Checked{time_});
      Note(rec::DriverMemory{.source = "NVML", .used = 1000 + i % 7});
      Note(rec::KernelLog{"a line"});
    }
    ThinNotes(files_, kLimit);
  }

  template <typename T>
  std::vector<T> Read() {
    notes_ = ReadNotes(files_, damage_);
    std::vector<T> all;
    for (const OwnedRecord& note : notes_) {
      if (note.type == T::kType) all.push_back(note.View().As<T>());
    }
    return all;
  }

  Nanos time_ = kSecond;
  std::deque<OwnedRecord> notes_;
};

TEST_F(NoteThinning, TheyDoNotGrowAndKeepWhatAVerdictNeeds) {
  Note(rec::Announcement{.id = 1, .summary = "first wording"});
  Note(rec::Announcement{.id = 1, .summary = "last wording"});
  Note(rec::DriverMemory{.source = "NVML", .used = 5000});
  Day();
  const uintmax_t after_a_day = std::filesystem::file_size(files_.Notes());
  for (int day = 1; day < 10; ++day) Day();
  EXPECT_LE(std::filesystem::file_size(files_.Notes()), after_a_day * 11 / 10);

  const std::vector<rec::Announcement> said = Read<rec::Announcement>();
  ASSERT_EQ(said.size(), 1U);
  EXPECT_EQ(said[0].summary, "last wording");
  ASSERT_EQ(Read<rec::Checked>().size(), 1U);
  EXPECT_EQ(Read<rec::Checked>()[0].until, time_ - 3 * kSecond);
  EXPECT_EQ(Read<rec::DriverMemory>()[0].used, 5000U);
  EXPECT_EQ(Read<rec::KernelLog>().size() + Read<rec::DroppedNotes>().at(0).count, 3000U);
  EXPECT_TRUE(damage_.empty());
}

}  // namespace
}  // namespace clwatch
