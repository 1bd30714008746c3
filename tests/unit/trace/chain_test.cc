// Chains of blocks and rounded times: what makes the trace of a repeating program small.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <random>

#include "tests/unit/trace/support.h"
#include "trace/shm/outbox.h"
#include "trace/shm/salvage.h"
#include "trace/store/part_writer.h"
#include "trace/store/recode.h"
#include "trace/store/time_steps.h"

namespace clwatch {
namespace {

TEST(TimeSteps, EachCodeIsOneRoundStep) {
  for (uint64_t code = 1; code < 100000; ++code) {
    ASSERT_GT(StepOfCode(code), StepOfCode(code - 1));
    ASSERT_EQ(StepCode(StepOfCode(code)), code);
  }
  for (const uint64_t step : {uint64_t{0}, uint64_t{17}, uint64_t{20000}, uint64_t{0} - 1024})
    EXPECT_EQ(StepCode(step), 0) << step;
}

TEST(TimeSteps, RoundingKeepsOrderAndDoesNotDrift) {
  std::mt19937_64 random(1);
  TimeRounder rounder;
  Nanos exact = 1'700'000'000 * kSecond, rounded = rounder.Round(exact);
  for (int i = 0; i < 200000; ++i) {
    const auto step = static_cast<Nanos>(random() % (uint64_t{1} << random() % 24));
    const Nanos next = rounder.Round(exact += step);
    ASSERT_GT(next, rounded);
    ASSERT_NE(StepCode(next - rounded), 0);
    ASSERT_LE(std::abs(next - rounded - step), std::max<Nanos>(step / 8, 1));
    ASSERT_LT(std::abs(next - exact), 600);
    rounded = next;
  }
}

TEST(TimeSteps, CoarseTimesKeepOrderAndSpareTheOthers) {
  TimeRounder rounder;
  const Nanos start = rounder.Round(kSecond);
  EXPECT_EQ(rounder.RoundCoarsely(kSecond + 300 * kMicrosecond), start + 1);
  EXPECT_EQ(rounder.RoundCoarsely(kSecond + 600 * kMicrosecond), start + 2);
  for (const Nanos later : {700 * kMicrosecond, 5 * kMillisecond}) {
    const Nanos exact = kSecond + later;
    const Nanos rounded =
        later < kMillisecond ? rounder.Round(exact) : rounder.RoundCoarsely(exact);
    EXPECT_LT(std::abs(rounded - exact), 600);
  }
}

// A step of `length` records, again and again, with a few payloads that change.
std::vector<Kept> RepeatedSteps(uint32_t seed, size_t length, size_t steps) {
  std::mt19937_64 random(seed);
  std::vector<Kept> step = RandomRecords(seed, length, 100), records;
  TimeRounder rounder;
  Nanos time = kSecond;
  while (records.size() < length * steps) {
    for (Kept record : step) {
      if (random() % 50 == 0 && !record.payload.empty())
        record.payload[0] = static_cast<char>(random());
      record.id = record.id == 0 ? 0 : records.size();
      time += 4000 + static_cast<Nanos>(random() % 4000);
      if (record.type == RecordType::kTick) record.type = RecordType::kTensor;
      record.time = HasCoarseTime(record.type) ? rounder.RoundCoarsely(time) : rounder.Round(time);
      records.push_back(record);
    }
  }
  return records;
}

// Blocks of 1 to `longest` records, so some are too small to join the chain around them.
std::vector<std::string> MakeChains(const std::vector<Kept>& records, size_t longest,
                                    size_t chain_size) {
  std::mt19937_64 random(records.size());
  std::vector<std::string> blocks;
  BlockEncoder encoder(0, chain_size);
  for (size_t left = 0; const Kept& record : records) {
    if (left == 0) left = 1 + random() % (random() % 4 == 0 ? 3 : longest);
    encoder.Add(record.View());
    if (--left == 0 || encoder.full() || &record == &records.back())
      blocks.emplace_back(encoder.Finish().bytes);
  }
  return blocks;
}

class Chains : public InFolder {
 protected:
  static BlockHeader HeaderOf(std::string_view block) { return ParseBlockHeader(block).value(); }

  // The records in the folder, without kEnd and kLoss.
  std::vector<Kept> ReadRecords() {
    std::vector<Kept> read = ReadAll();
    lost_ = 0;
    for (const Kept& record : read) {
      if (record.type == RecordType::kLoss) lost_ += Decode<rec::Loss>(record.payload).records;
    }
    std::erase_if(read, [](const Kept& record) {
      return record.type == RecordType::kEnd || record.type == RecordType::kLoss;
    });
    return read;
  }

  std::vector<Kept> ReadBlocks(const std::vector<std::string>& blocks) {
    std::string bytes = MakeFileHeader();
    for (const std::string& block : blocks) bytes += block;
    Overwrite(files_.Part(1), bytes);
    return ReadRecords();
  }

  const std::vector<Kept> records_ = RepeatedSteps(1, 200, 20);
  const std::vector<std::string> blocks_ = MakeChains(records_, 150, 12000);
  uint64_t lost_ = 0;
};

TEST_F(Chains, AnyRecordsComeBackUnchanged) {
  for (uint32_t seed = 0; seed < 12; ++seed) {
    const std::vector<Kept> records =
        seed % 2 ? RepeatedSteps(seed, 30 * seed, 10)
                 : RandomRecords(seed, 1500, seed % 4 ? 30 : kMaxWholePayload);
    EXPECT_TRUE(ReadBlocks(MakeChains(records, 20 + 40 * seed, size_t{1024} << seed)) == records)
        << "seed " << seed;
    EXPECT_THAT(damage_, testing::IsEmpty());
  }
}

TEST_F(Chains, AStepLongerThanABlockIsStoredOnce) {
  const std::vector<Kept> records = RepeatedSteps(2, 3000, 30);
  size_t later_bytes = 0, later_records = 0;
  for (const std::string& block : MakeChains(records, 2000, kMaxChainSize)) {
    if (HeaderOf(block).first_record < 6000) continue;
    later_bytes += block.size();
    later_records += HeaderOf(block).record_count;
  }
  EXPECT_LT(later_bytes, later_records);  // Their payloads alone are 50 bytes each.
}

TEST_F(Chains, AShortStepNeedsNoChain) {
  BlockEncoder encoder(0, kMaxChainSize);
  for (const Kept& record : RepeatedSteps(3, 4, 500)) encoder.Add(record.View());
  EXPECT_EQ(encoder.Finish().header.flags, BlockHeader::kCompressed);
}

TEST_F(Chains, AMissingBlockCostsTheRestOfItsChainAndIsCounted) {
  size_t costly = 0;
  for (size_t missing = 1; missing + 1 < blocks_.size(); ++missing) {
    std::vector<Kept> expected;
    bool broken = false;
    for (size_t i = 0; i < blocks_.size(); ++i) {
      const BlockHeader header = HeaderOf(blocks_[i]);
      const bool chained = header.flags & BlockHeader::kChained;
      broken = i == missing ? chained : broken && !header.is_key();
      if (i == missing || (broken && chained)) continue;
      const auto first = records_.begin() + static_cast<ptrdiff_t>(header.first_record);
      expected.insert(expected.end(), first, first + header.record_count);
    }
    std::vector<std::string> blocks = blocks_;
    blocks.erase(blocks.begin() + static_cast<ptrdiff_t>(missing));
    ASSERT_TRUE(ReadBlocks(blocks) == expected) << missing;
    ASSERT_EQ(lost_, records_.size() - expected.size()) << missing;
    costly += lost_ > HeaderOf(blocks_[missing]).record_count;
  }
  EXPECT_GT(costly, 10);
}

TEST_F(Chains, RepeatedBlocksDoNotBreakAChain) {
  std::vector<std::string> blocks;
  for (size_t i = 0; i < blocks_.size(); ++i) {
    blocks.push_back(blocks_[i]);
    blocks.push_back(blocks_[i / 2]);
  }
  EXPECT_TRUE(ReadBlocks(blocks) == records_);
}

TEST_F(Chains, EachPartDecodesWithoutThoseBeforeIt) {
  PartWriter writer(files_, 32 << 10);
  for (size_t i = 0; i < blocks_.size(); i += 2)
    ASSERT_EQ(writer.Append(blocks_[i] + (i + 1 < blocks_.size() ? blocks_[i + 1] : "")), 0);
  const std::vector<uint32_t> parts = files_.Parts();
  ASSERT_GE(parts.size(), 3);
  for (const uint32_t part : parts) {
    const auto first = HeaderOf(ReadSmallFile(files_.Part(part)).substr(MakeFileHeader().size()));
    const std::vector<Kept> rest(records_.begin() + static_cast<ptrdiff_t>(first.first_record),
                                 records_.end());
    EXPECT_TRUE(ReadRecords() == rest) << part;
    std::filesystem::remove(files_.Part(part));
  }
}

TEST_F(Chains, APartOfFewBytesEndsAfterManyRecords) {
  PartWriter writer(files_, uint64_t{1} << 30);
  BlockEncoder encoder(0, kMaxChainSize);
  for (Nanos time = 1; time < static_cast<Nanos>(kPartRecords * 5 / 4); ++time) {
    encoder.Add({RecordType::kTensorFreed, 0, time});
    if (encoder.full()) writer.Append(encoder.Finish().bytes);
  }
  EXPECT_EQ(files_.Parts().size(), 2);
}

TEST_F(Chains, WhatIsSalvagedDecodesOnItsOwn) {
  for (size_t written = 0; written < 12; ++written) {
    const auto segment = std::make_unique<Segment>();
    for (size_t i = 0; i < blocks_.size(); ++i) {
      if (i == written) segment->header.stored_until = segment->header.outbox.head;
      PublishBlock(*segment, blocks_[i]);
    }
    const auto first = static_cast<ptrdiff_t>(HeaderOf(blocks_[written]).first_record);
    const std::vector<Kept> rest(records_.begin() + first, records_.end());
    EXPECT_TRUE(ReadBlocks({RemainingBlocks(*segment)}) == rest) << written;
  }
}

TEST_F(Chains, RecodingKeepsEveryRecordInItsPlace) {
  BlockDecoder decoder;
  BlockEncoder encoder(0, 3000);
  std::vector<std::string> recoded;
  for (const std::string& bytes : blocks_) {
    const Block block = ParseBlock(bytes).value();
    ASSERT_TRUE(decoder.Open(block));
    recoded.push_back(Recode(block.header, decoder, encoder));
  }
  EXPECT_TRUE(ReadBlocks(recoded) == records_);
  EXPECT_EQ(lost_, 0);
}

}  // namespace
}  // namespace clwatch
