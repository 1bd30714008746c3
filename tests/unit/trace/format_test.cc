// Encoding, blocks and files, whole and damaged.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "base/units.h"
#include "tests/unit/trace/support.h"
#include "trace/schema/outside.h"
#include "trace/store/notes.h"

namespace clwatch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Codec, KeepsEveryWidthOfNumber) {
  for (int bits = 0; bits < 64; ++bits) {
    const uint64_t value = (uint64_t{1} << bits) | 1;
    EXPECT_EQ(Decode<uint64_t>(Encode(value)), value);
    EXPECT_EQ(Decode<int64_t>(Encode(-static_cast<int64_t>(value))), -static_cast<int64_t>(value));
    // With bytes after it, a number is read in one piece.
    const std::string longer = Encode(value) + std::string(8, '\xff');
    std::string_view rest = longer;
    EXPECT_EQ(TakeVarint(rest), value);
    EXPECT_EQ(rest.size(), 8);
  }
}

TEST(Codec, MissingFieldsAreEmptyAndLongLengthsAreCut) {
  const std::string bytes = Encode(rec::Kernel{7, 8, "sgemm", 3, 9});
  EXPECT_EQ(Decode<rec::Kernel>(bytes.substr(0, 2)).name, "");
  const std::string cut = bytes.substr(0, 5);
  EXPECT_EQ(Decode<rec::Kernel>(cut).name, "sg");
  EXPECT_EQ(Decode<rec::Kernel>(cut).arg_count, 0);
}

TEST(Codec, ListsOutgrowTheirInlineRoom) {
  Packer<uint64_t> packer;
  std::vector<uint64_t> values;
  for (uint64_t i = 0; i < 1000; ++i) packer.Add(values.emplace_back(i * i * i));
  EXPECT_EQ(Packed<uint64_t>(packer).ToVector(), values);
}

TEST(Units, ReadAsPeopleTypeThem) {
  EXPECT_EQ(ParseDuration("500ms"), 500 * kMillisecond);
  EXPECT_EQ(ParseDuration(" 1.5 S "), 1500 * kMillisecond);
  EXPECT_EQ(ParseDuration("5"), 5 * kSecond);
  EXPECT_EQ(ParseDuration("1m30s"), 90 * kSecond);
  EXPECT_EQ(ParseSize("512M"), 512 << 20);
  EXPECT_EQ(ParseSize("2 GiB"), uint64_t{2} << 30);
  EXPECT_EQ(ParseSize("2GB"), 2'000'000'000);
  for (const char* wrong : {"", "s", "-1", "5 5", "1,5s", "1.2.3", "5x", "1e9", "9999999999999h"}) {
    EXPECT_EQ(ParseDuration(wrong), std::nullopt) << wrong;
    EXPECT_EQ(ParseSize(wrong), std::nullopt) << wrong;
  }
}

class Files : public InFolder {
 protected:
  static constexpr size_t kPerBlock = 6;

  Files() {
    for (const std::string& block : MakeBlocks(records_, kPerBlock)) {
      ends_.push_back((bytes_ += block).size());
    }
  }

  // Those of the original records that are read from `bytes`.
  std::vector<Kept> ReadFrom(std::string_view bytes) {
    Overwrite(files_.Part(1), bytes);
    std::vector<Kept> read = ReadAll();
    EXPECT_EQ(read.back().type, RecordType::kEnd);
    lost_ = 0;
    for (const Kept& record : read) {
      if (record.type == RecordType::kLoss) lost_ += Decode<rec::Loss>(record.payload).records;
    }
    std::erase_if(read, [](const Kept& record) { return record.type >= RecordType::kEnd; });
    return read;
  }

  size_t BlocksWithin(size_t size) const {
    return std::ranges::upper_bound(ends_, size) - ends_.begin();
  }

  const std::vector<Kept> records_ = RandomRecords(1, 4 * kPerBlock);
  std::string bytes_ = MakeFileHeader();
  std::vector<size_t> ends_;
  uint64_t lost_ = 0;
};

TEST_F(Files, RandomRecordsComeBackUnchanged) {
  for (uint32_t seed = 0; seed < 8; ++seed) {
    const std::vector<Kept> records = RandomRecords(seed, 1500, seed % 2 ? 30 : kMaxWholePayload);
    std::string bytes = MakeFileHeader();
    for (const std::string& block : MakeBlocks(records, 1 + seed * 200)) bytes += block;
    EXPECT_TRUE(ReadFrom(bytes) == records) << "seed " << seed;
    EXPECT_THAT(damage_, testing::IsEmpty());
  }
}

TEST_F(Files, CutAtAnyByteGivesTheWholeBlocksBeforeIt) {
  for (size_t size = 0; size < ends_[0]; ++size) {
    Overwrite(files_.Part(1), bytes_.substr(0, size));
    EXPECT_THROW(ReadAll(), TraceError) << size;
  }
  for (size_t size = ends_[0]; size <= bytes_.size(); ++size) {
    const std::vector<Kept> before(records_.begin(),
                                   records_.begin() + BlocksWithin(size) * kPerBlock);
    ASSERT_TRUE(ReadFrom(bytes_.substr(0, size)) == before) << size;
    ASSERT_EQ(damage_.empty(), std::ranges::binary_search(ends_, size)) << size;
  }
}

TEST_F(Files, DamageAtAnyByteCostsOneBlockAndIsNamed) {
  for (size_t at = 0; at < bytes_.size(); ++at) {
    std::string damaged = bytes_;
    damaged[at] ^= 0x10;
    std::vector<Kept> expected = records_;
    const bool in_block = at >= MakeFileHeader().size();
    const auto first = expected.begin() + BlocksWithin(at) * kPerBlock;
    if (in_block) expected.erase(first, first + kPerBlock);
    ASSERT_TRUE(ReadFrom(damaged) == expected) << at;
    ASSERT_THAT(damage_, ElementsAre(HasSubstr(files_.Part(1).filename().string()))) << at;
    ASSERT_EQ(lost_, in_block && at < ends_[2] ? kPerBlock : 0) << at;
  }
}

TEST_F(Files, BytesMissingFromABlockSpareTheNext) {
  EXPECT_EQ(ReadFrom(bytes_.erase(ends_[1] - 20, 10)).size(), 3 * kPerBlock);
}

TEST_F(Files, RepeatedBlocksCountOnce) {
  EXPECT_TRUE(ReadFrom(bytes_ + bytes_.substr(ends_[1])) == records_);
}

TEST_F(Files, NewerFormatIsRefusedByName) {
  Overwrite(files_.Part(1), MakeFileHeader(kFormatVersion + 1) + "whatever comes then");
  EXPECT_THAT(
      [&] { ReadAll(); },
      ThrowsMessage<TraceError>(HasSubstr("trace format " + std::to_string(kFormatVersion + 1))));
}

TEST_F(Files, HugeForeignFileIsRefusedUnread) {
  Overwrite(files_.Part(1), "no trace");
  std::filesystem::resize_file(files_.Part(1), uint64_t{1} << 40);
  EXPECT_THAT([&] { ReadAll(); }, ThrowsMessage<TraceError>(HasSubstr("no intact record")));
}

TEST_F(Files, RecordsThatTheDiskRefusedAreCounted) {
  Overwrite(files_.TotalMarker(records_.size() + 70), "");
  ReadFrom(bytes_);
  EXPECT_EQ(lost_, 70);
}

TEST_F(Files, NotesAreMergedAndTellTheEnd) {
  ASSERT_EQ(AppendNote(files_, OwnedRecord::Of(rec::KernelLog{"Xid"}, records_[9].time)), 0);
  ASSERT_EQ(AppendNote(files_, OwnedRecord::Of(rec::End{rec::End::How::kSignal, 11}, 0)), 0);
  Overwrite(files_.Part(1), bytes_);
  const std::vector<Kept> read = ReadAll();
  EXPECT_EQ(read[9].type, RecordType::kKernelLog);
  EXPECT_EQ(Decode<rec::End>(read.back().payload).code, 11);
}

TEST_F(Files, PlantedLinksAndPipesAreNotWrittenTo) {
  const std::filesystem::path victim = files_.folder / "victim";
  Overwrite(victim, "mine");
  std::filesystem::create_symlink(victim, files_.Part(1));
  std::filesystem::create_hard_link(victim, files_.Part(2));
  mkfifo(files_.Part(3).c_str(), 0600);
  for (const uint32_t part : {1, 2, 3}) EXPECT_NE(AppendBlocks(files_.Part(part), "x"), 0) << part;
  EXPECT_EQ(ReadSmallFile(victim), "mine");
}

}  // namespace
}  // namespace clwatch
