// The shared-memory protocol under many threads, overflow and death.
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <map>
#include <thread>

#include "tests/unit/trace/support.h"
#include "trace/shm/drain.h"
#include "trace/shm/outbox.h"
#include "trace/shm/producer.h"
#include "trace/shm/salvage.h"
#include "trace/store/part_writer.h"
#include "trace/store/record_stream.h"

namespace clwatch {
namespace {

class Chunks : public testing::Test {
 protected:
  Producer ProducerFor(uint32_t thread) {
    Producer producer;
    producer.Attach(segment_.get(), thread);
    return producer;
  }

  void Pass() {
    drain_.Collect(ClockReading::Take(false));
    drain_.Flush();
  }

  std::unique_ptr<Segment> segment_ = std::make_unique<Segment>();
  RecordStream stream_;
  std::vector<Kept> read_;
  Drain drain_{*segment_, 0, kMaxChainSize, [this](const Block& block) {
                 stream_.Feed(*ParseBlock(block.bytes));
                 while (const Record* record = stream_.Next()) read_.push_back(Kept::Of(*record));
               }};
};

TEST_F(Chunks, ThreadsThatTakeTurnsAreReadInThatOrder) {
  constexpr uint64_t kRecords = 40000;
  const std::string padding(200, 'x');  // More in all than the chunks hold at once.
  std::mutex turn;
  uint64_t last = 0;
  std::atomic<int> running = 6;
  std::vector<std::jthread> threads;
  for (uint32_t thread = 1; thread <= 6; ++thread) {
    threads.emplace_back([&, producer = ProducerFor(thread)]() mutable {
      while (true) {
        const std::lock_guard lock(turn);
        if (last == kRecords) break;
        producer.Write(rec::Fact{"", padding}, ++last);
      }
      producer.Close();
      --running;
    });
  }
  while (running > 0) Pass();
  Pass();
  ASSERT_EQ(read_.size(), kRecords);
  for (uint64_t i = 0; i < kRecords; ++i) ASSERT_EQ(read_[i].id, i + 1);
}

TEST_F(Chunks, EndedThreadsGiveTheirChunksBack) {
  for (uint32_t thread = 1; thread <= 3 * kChunkCount; ++thread) {
    Producer producer = ProducerFor(thread);
    producer.Write(rec::Exiting{});
    producer.Close();
    if (thread % 100 == 0) Pass();
  }
  Pass();
  EXPECT_EQ(read_.size(), 3 * kChunkCount);
  EXPECT_EQ(read_.back().thread, 3 * kChunkCount);
}

TEST_F(Chunks, LargePayloadsArriveWhole) {
  std::string source;
  for (int i = 0; source.size() < 3 * kBlockTarget; ++i) source += std::to_string(i);
  ProducerFor(1).Write(rec::Program{.content = source}, 5);
  Pass();
  ASSERT_EQ(read_.size(), 1);
  EXPECT_EQ(read_[0].id, 5);
  EXPECT_TRUE(Decode<rec::Program>(read_[0].payload).content == source);
}

TEST_F(Chunks, WithoutAScribeRecordsAreDroppedAndCounted) {
  constexpr uint64_t kRecords = 4 * kChunkCount;
  const std::string padding(1500, 'x');
  Producer producer = ProducerFor(1);
  for (uint64_t i = 0; i < kRecords; ++i) producer.Write(rec::Fact{"", padding});
  Pass();
  ASSERT_EQ(read_.back().type, RecordType::kLoss);
  EXPECT_EQ(read_.size() - 1 + Decode<rec::Loss>(read_.back().payload).records, kRecords);
  producer.Write(rec::Exiting{});
  Pass();
  EXPECT_EQ(read_.back().type, RecordType::kExiting);
}

class SharedMemory : public InFolder {
 protected:
  ~SharedMemory() override { unlink(SegmentPath(files_.stem).c_str()); }

  // Writes records numbered from 1, and acts as its own scribe, until it is killed. `published`
  // tells the parent how far it has come.
  [[noreturn]] void RecordForEver(std::atomic<uint64_t>& published) {
    std::string problem;
    Segment& segment = *CreateSegment(files_, problem);
    PartWriter writer(files_, 1 << 20);
    Drain drain(segment, 0, ChainSize(1 << 20), [&](const Block& block) {
      PublishBlock(segment, block.bytes);
      writer.Append(block.bytes);
      std::atomic_ref(segment.header.stored_until).store(segment.header.outbox.head);
    });
    Producer producer;
    producer.Attach(&segment, 1);
    for (uint64_t id = 1;; ++id) {
      producer.Write(rec::Loss{id}, id);
      published = id;
      if (id % 700 != 0) continue;
      drain.Collect(ClockReading::Take(segment.header.cycle_counter != 0));
      drain.Flush();
    }
  }
};

TEST_F(SharedMemory, KilledAtAnyMomentNothingIsLostOrRepeated) {
  auto& published = *static_cast<std::atomic<uint64_t>*>(
      mmap(nullptr, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  std::mt19937 random(7);
  for (int round = 0; round < 25; ++round) {
    for (const uint32_t part : files_.Parts()) std::filesystem::remove(files_.Part(part));
    published = 0;
    const pid_t child = fork();
    if (child == 0) RecordForEver(published);
    while (published == 0) std::this_thread::yield();
    EXPECT_TRUE(IsBeingWritten(files_));
    SleepFor(static_cast<Nanos>(random() % 2000) * kMicrosecond);
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);

    const std::vector<Kept> read = ReadAll();
    EXPECT_EQ(Decode<rec::End>(read.back().payload).how, rec::End::How::kDied);
    ASSERT_GT(read.size(), published);
    for (size_t i = 0; i + 1 < read.size(); ++i) ASSERT_EQ(read[i].id, i + 1) << "round " << round;
    EXPECT_FALSE(SegmentReader::Open(files_.stem));
  }
}

TEST_F(SharedMemory, ADeadProcessLooksDeadWhileAnotherSalvagesIt) {
  const pid_t child = fork();
  if (child == 0) {
    std::string problem;
    CreateSegment(files_, problem);
    _exit(0);
  }
  waitpid(child, nullptr, 0);
  const std::optional<SegmentReader> salvager = SegmentReader::Open(files_.stem);
  const std::optional<SegmentReader> latecomer = SegmentReader::Open(files_.stem);
  ASSERT_TRUE(salvager && latecomer && salvager->LockForSalvage());
  EXPECT_FALSE(latecomer->ProcessAlive());
  salvager->Remove();
  EXPECT_FALSE(latecomer->LockForSalvage());
}

TEST_F(SharedMemory, ASlowReaderOfTheOutboxSkipsToAWholeBlock) {
  std::string problem;
  Segment& segment = *CreateSegment(files_, problem);
  const std::optional<SegmentReader> reader = SegmentReader::Open(files_.stem);
  ASSERT_TRUE(reader && reader->ProcessAlive());
  const std::vector<Kept> records = RandomRecords(3, 9000, kMaxWholePayload);
  for (const std::string& block : MakeBlocks(records, 20)) PublishBlock(segment, block);

  uint64_t position = 0;
  std::string bytes;
  reader->ReadOutbox(position, bytes);
  std::string_view rest = bytes;
  uint64_t next = ParseBlock(rest).value().header.first_record;
  EXPECT_GT(next, 0);
  while (const std::optional<Block> block = ParseBlock(rest)) {
    EXPECT_EQ(std::exchange(next, block->header.end_record()), block->header.first_record);
    rest.remove_prefix(block->bytes.size());
  }
  EXPECT_EQ(next, records.size());

  // Its owner may cut it short at any time.
  std::filesystem::resize_file(SegmentPath(files_.stem), 100);
  position = 0;
  reader->ReadOutbox(position, bytes);
  EXPECT_EQ(bytes, "");
  EXPECT_EQ(reader->Copy(), nullptr);
}

TEST_F(SharedMemory, PlantedLinkIsNoSegment) {
  Overwrite(files_.folder / "victim", "mine");
  std::filesystem::create_symlink(files_.folder / "victim", SegmentPath(files_.stem));
  EXPECT_FALSE(SegmentReader::Open(files_.stem));
}

}  // namespace
}  // namespace clwatch
