// What outlives --max-trace.
#include "trace/history/trim.h"

#include "tests/unit/trace/support.h"
#include "trace/schema/collective.h"
#include "trace/schema/history.h"
#include "trace/store/part_writer.h"

namespace clwatch {
namespace {

class Trim : public InFolder {
 protected:
  static constexpr Handle kQueue = 10, kProgram = 20, kKernel = 30;
  static constexpr uint64_t kLimit = 32 << 10;

  template <typename T>
  void Add(const T& fields, uint64_t id = 0) {
    time_ += static_cast<Nanos>(random_() % 100000);
    encoder_.Add({T::kType, 1, time_, id, Encode(fields)});
    if (encoder_.end_record() % 101 == 0) writer_.Append(encoder_.Finish().bytes);
  }

  template <typename T>
  void Make(Api api, const T& object) {
    Add(rec::Call{api});
    Add(object, 1);
    Add(rec::Return{0, object.handle});
  }

  void Release(Api api, Handle handle) {
    Add(rec::Call{api, 0, Packer<rec::Value>{{rec::Value::Kind::kHandle, handle}}});
    Add(rec::Return{});
  }

  void Launch(Handle kernel, std::string_view argument, bool ends) {
    Add(rec::SetArg{Api::clSetKernelArg, kernel, 0, argument.size()});
    Add(rec::Return{.data = argument});
    Add(rec::Enqueue{.api = Api::clEnqueueNDRangeKernel, .queue = kQueue, .kernel = kernel},
        ++command_);
    Add(rec::Return{});
    if (ends) Add(rec::Done{kQueue, Packer<rec::Completion>{{}}}, command_);
  }

  void FillAndTrim() {
    Make(Api::clCreateKernel, rec::Kernel{kKernel + 1, 0, "filler"});
    for (int i = 0; i < 6000; ++i) {
      Launch(kKernel + 1, "fill", true);
      if (i % 1500 == 0) TrimHost(HostFiles::Beside(files_), kLimit);
    }
    writer_.Append(encoder_.Finish().bytes);
    TrimHost(HostFiles::Beside(files_), kLimit);
    read_ = ReadAll();
  }

  size_t CountHolding(std::string_view text) const {
    return std::ranges::count_if(read_,
                                 [&](const Kept& r) { return r.payload.find(text) != text.npos; });
  }

  std::mt19937 random_{1};
  Nanos time_ = kSecond;
  uint64_t command_ = 0;
  BlockEncoder encoder_;
  PartWriter writer_{files_, kLimit};
  std::vector<Kept> read_;
};

TEST_F(Trim, ARankKeepsItsPositionOnEachCommunicator) {
  Add(rec::Communicator{}, 1);
  for (uint64_t sequence = 1; sequence <= 3; ++sequence) {
    Add(rec::Enqueue{.api = Api::ncclAllReduce, .queue = kQueue}, ++command_);
    Add(rec::Collective{.communicator = 1, .sequence = sequence});
    Add(rec::Return{});
    Add(rec::Done{kQueue, Packer<rec::Completion>{{}}}, command_);
  }
  FillAndTrim();
  std::erase_if(read_, [](const Kept& each) { return each.type != RecordType::kCollective; });
  ASSERT_EQ(read_.size(), 1U);
  EXPECT_EQ(static_cast<Api>(read_[0].id), Api::ncclAllReduce);
  EXPECT_EQ(read_[0].View().As<rec::Collective>().sequence, 3U);
}

TEST_F(Trim, AnUnfinishedLaunchKeepsItsSourceAndArguments) {
  Make(Api::clCreateProgramWithSource, rec::Program{.handle = kProgram, .content = "its source"});
  Make(Api::clCreateKernel, rec::Kernel{kKernel, kProgram, "stuck"});
  Launch(kKernel, "earlier value", true);
  Launch(kKernel, "fatal value", false);
  Launch(kKernel, "later value", true);
  Release(Api::clReleaseKernel, kKernel);
  Release(Api::clReleaseProgram, kProgram);
  FillAndTrim();
  for (const char* needed : {"its source", "stuck", "fatal value"}) {
    EXPECT_EQ(CountHolding(needed), 1) << needed;
  }
  for (const char* gone : {"earlier value", "later value"})
    EXPECT_EQ(CountHolding(gone), 0) << gone;
}

TEST_F(Trim, ReleasedObjectsGoAndLiveOnesStay) {
  Make(Api::clCreateProgramWithSource, rec::Program{.handle = kProgram, .content = "released"});
  Release(Api::clReleaseProgram, kProgram);
  Make(Api::clCreateProgramWithSource, rec::Program{.handle = kProgram, .content = "still alive"});
  FillAndTrim();
  EXPECT_EQ(CountHolding("released"), 0);
  EXPECT_EQ(CountHolding("still alive"), 1);
}

TEST_F(Trim, AnotherHostsFilesAreNeitherCountedNorTouched) {
  const ProcessFiles other{files_.folder, "test2-1-abc"};
  const std::string bytes(4 * kLimit, 'x');
  const auto paths = {other.Part(1), other.Part(2), other.File("base.draft")};
  for (const std::filesystem::path& path : paths) Overwrite(path, bytes);
  for (int i = 0; i < 1000; ++i) Launch(kKernel, "fill", true);
  ASSERT_GT(files_.Parts().size(), 1U);
  TrimHost(HostFiles::Beside(files_), kLimit);
  EXPECT_FALSE(std::filesystem::exists(files_.Base()));
  for (int i = 0; i < 6000; ++i) Launch(kKernel, "fill", true);
  TrimHost(HostFiles::Beside(files_), kLimit);
  EXPECT_TRUE(std::filesystem::exists(files_.Base()));
  for (const std::filesystem::path& path : paths) EXPECT_EQ(ReadSmallFile(path), bytes);
}

TEST_F(Trim, HostsCountTheirDroppedProcessesApart) {
  Overwrite(files_.folder / "dropped.5.processes", "");  // From an earlier release.
  for (const char* name : {"a-1-0.000001.clw", "checked-1-0.000001.clw", "a-2-0.000001.clw"}) {
    Overwrite(files_.folder / name, "records");
    CountDroppedProcess(files_.folder / name, /*checked=*/false);
  }
  EXPECT_EQ(DroppedProcesses(files_.folder, /*checked=*/false), 8U);
  EXPECT_EQ(DroppedProcesses(files_.folder, /*checked=*/true), 0U);
}

TEST_F(Trim, TheFolderFitsAndEveryCallIsStillCounted) {
  FillAndTrim();
  uint64_t size = 0;
  for (const auto& entry : std::filesystem::directory_iterator(files_.folder))
    size += entry.file_size();
  EXPECT_GT(writer_.bytes_written(), 2 * kLimit);
  EXPECT_LE(size, kLimit);

  uint64_t launches = 0;
  for (const Kept& record : read_) {
    EXPECT_NE(record.type, RecordType::kLoss);
    launches += record.type == RecordType::kEnqueue;
    if (record.type != RecordType::kDropped) continue;
    for (const rec::CallCount& calls : Decode<rec::Dropped>(record.payload).calls) {
      if (calls.api == Api::clEnqueueNDRangeKernel) launches += calls.count;
    }
  }
  EXPECT_EQ(launches, command_);
}

}  // namespace
}  // namespace clwatch
