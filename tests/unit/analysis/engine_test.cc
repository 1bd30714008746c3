// The model that the engine keeps, and what it makes of records that are nonsense.
#include <gmock/gmock.h>

#include <random>

#include "tests/unit/analysis/script.h"

namespace clwatch {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct MemoryLog : Listener {
  void OnReleased(const Process&, const Object& object) override { Add("released", object); }
  void OnDestroyed(const Process&, const Object& object) override { Add("destroyed", object); }
  void Add(const std::string& what, const Object& object) {
    if (object.As<Memory>() != nullptr) lines.push_back(what + " " + std::to_string(object.id));
  }
  std::vector<std::string> lines;
};

TEST(Engine, ABlockingCallWithBadArgumentsNeverRan) {
  struct Outcomes : Listener {
    void OnCommandEnd(const Process&, const Command& command) override {
      seen.push_back(command.outcome);
    }
    std::vector<Command::Outcome> seen;
  } outcomes;
  constexpr int32_t kInvalidValue = -30, kOutOfResources = -5;
  Script s;
  s.engine().Attach(outcomes);
  for (const int32_t error : {kInvalidValue, kOutOfResources}) {
    s.Read(s.queue, s.Buffer(4), {.blocking = true, .result = error});
  }
  EXPECT_THAT(outcomes.seen, ElementsAre(Command::Outcome::kRejected, Command::Outcome::kFailed));
}

TEST(Engine, MemoryOutlivesItsReleaseWhileCommandsOrViewsUseIt) {
  MemoryLog log;
  Script s;
  s.engine().Attach(log);
  const Handle buffer = s.Buffer(4096);
  const Handle part = s.SubBuffer(buffer, 0, 64);
  const uint64_t id = s.Write(s.queue, part);
  s.Call(Api::clRetainMemObject, buffer);
  s.Call(Api::clReleaseMemObject, buffer);
  EXPECT_THAT(log.lines, IsEmpty());
  s.Call(Api::clReleaseMemObject, buffer);
  s.Call(Api::clReleaseMemObject, part);
  EXPECT_THAT(log.lines, ElementsAre("released 1", "released 2"));
  s.Done(id);
  EXPECT_THAT(log.lines, ElementsAre("released 1", "released 2", "destroyed 2", "destroyed 1"));
}

TEST(Engine, AVariantIsItsSourceOptionsAndName) {
  Script s;
  const auto variant = [&s](Handle kernel) { return s.process().kernels.at(kernel)->variant; };
  const auto first = variant(s.Kernel("k", "-DA", "source"));
  EXPECT_EQ(variant(s.Kernel("k", "-DA", "source")), first);
  EXPECT_NE(variant(s.Kernel("k", "-DB", "source")), first);
  EXPECT_NE(variant(s.Kernel("k", "-DA", "other")), first);
}

TEST(Engine, LongArgumentsKeepTheirValuesWhenOthersChange) {
  Script s;
  const Handle kernel = s.Kernel("k");
  s.SetArgBytes(kernel, 0, "sixteen bytes...");
  s.SetArgBytes(kernel, 1, "twelve bytes");
  s.SetArgBytes(kernel, 0, "now it is longer than that");
  const Arguments& arguments = s.process().kernels.at(kernel)->arguments;
  EXPECT_EQ(arguments.Bytes(0), "now it is longer than that");
  EXPECT_EQ(arguments.Bytes(1), "twelve bytes");
}

TEST(Engine, CountsCallsOfDroppedHistory) {
  Script s;
  s.Flush(s.queue);
  const Packer<rec::CallCount> calls{{Api::clFlush, 41}};
  s.Emit(rec::Dropped{calls});
  EXPECT_EQ(s.process().calls.Of(Api::clFlush), 42);
}

TEST(Engine, ForgetsOnlyTheProcessThatEnded) {
  Script first;
  Script second(first, {.pid = 200});
  for (Script* s : {&first, &second}) {
    s->Begin(Api::clCreateBuffer);
    s->Pass(6 * kSecond);
  }
  first.End(rec::End::How::kKilled);
  first.engine().Forget(0);
  first.engine().Forget(1);
  EXPECT_EQ(first.Only().pid, 200);
}

struct Recorder : Listener {
  void OnRecord(const Process&, const Record& record) override {
    records.emplace_back(record, record.payload);
  }
  std::vector<std::pair<Record, std::string>> records;
};

void PlayEverything(Script& s) {
  const Handle loose = s.Queue(/*out_of_order=*/true);
  const Handle plain = s.Queue();
  const Handle kernel = s.Kernel("k");
  const Handle buffer = s.Buffer(4096, s.NewStack());
  const Handle shared = s.Allocate(Api::clSVMAlloc, {.kind = rec::Memory::Kind::kSvm, .size = 64});
  s.SetArg(kernel, 0, s.SubBuffer(buffer, 0, 64));
  s.SetArg(kernel, 1, shared);
  s.SetArgBytes(kernel, 2, "a long argument");
  Handle event = s.UserEvent();
  for (const Handle queue : {loose, plain, loose, plain}) {
    const uint64_t id = s.Launch(queue, kernel, {.waits = {event}, .event = &event});
    s.Status(id, rec::kRunning);
    s.Barrier(queue, {.unfollowed = true});
    s.Read(queue, buffer, {.blocking = true});
    s.Emit(rec::CallbackBegin{Api::clSetEventCallback, 0, event});
    s.BeginWait({event});
    s.Advance(6 * kSecond);
    s.Tick();
    s.Return(-5);
    s.Done(id, kSecond);
    s.Emit(rec::Done{queue, {}, id + 1});
    s.Poll(event, rec::kQueued);
  }
  s.Begin(Api::clSVMFree, {{}, Script::Number(shared)});
  s.Return();
  s.Call(Api::clReleaseMemObject, buffer);
  s.Call(Api::clReleaseCommandQueue, loose);
  s.Call(Api::clReleaseEvent, event);
  s.Call(Api::clReleaseKernel, kernel);
  s.Finish(plain);
  s.Emit(rec::Loss{1});
  s.Emit(rec::Exiting{});
}

void ExpectConsistent(const Process& process) {
  size_t commands = 0;
  for (const auto& queue : process.queues) {
    size_t depth = 0;
    const Command* first_in_flight = nullptr;
    for (const Command* command = queue->first; command != nullptr; command = command->next) {
      if (first_in_flight == nullptr && !command->covered) first_in_flight = command;
      ++depth;
    }
    EXPECT_EQ(queue->depth, depth);
    EXPECT_EQ(queue->first_in_flight, first_in_flight);
    commands += depth;
  }
  EXPECT_EQ(process.commands.size(), commands);
}

TEST(Engine, StaysConsistentOnShuffledAndDamagedRecords) {
  Recorder recorder;
  Script s;
  s.engine().Attach(recorder);
  PlayEverything(s);
  const auto& records = recorder.records;

  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    Engine engine;
    Nanos now = Script::kStart;
    for (size_t i = 0; i < 3 * records.size(); ++i) {
      auto [record, payload] = records[(random() % 4 == 0 ? random() : i) % records.size()];
      if (random() % 16 == 0 && !payload.empty()) {
        payload[random() % payload.size()] = static_cast<char>(random());
      }
      if (random() % 64 == 0) payload.insert(random() % (payload.size() + 1), 9, '\xff');
      if (random() % 64 == 0) record.id = random() % 16;
      if (random() % 64 == 0) record.thread = random() % 3;
      now += static_cast<Nanos>(random() % kSecond);
      record.time = random() % 2048 == 0 ? static_cast<Nanos>(random()) : now;
      record.payload = payload;
      engine.Feed(0, record);
      if (random() % 8 == 0) engine.Feed(0, {RecordType::kTick, 0, now});
    }
    const std::string end = Encode(rec::End{rec::End::How::kDied});
    engine.Feed(0, {RecordType::kEnd, 0, now, 0, end});
    engine.Finish();
    ExpectConsistent(engine.process(0));
  }
}

TEST(Model, ACommandWhoseEnqueueWasLostKeepsTheKindOfItsCall) {
  using Kind = rec::CommandKind;
  for (const auto& [api, kind] : {std::pair(Api::ncclAllReduce, Kind::kCollective),
                                  {Api::clEnqueueTask, Kind::kKernel},
                                  {Api::clEnqueueWaitForEvents, Kind::kBarrier},
                                  {Api::clEnqueueReadBuffer, Kind::kTransfer}}) {
    Script s;
    s.Emit(rec::Loss{3});
    s.Emit(rec::Status{s.queue, rec::kRunning, false, api}, 7);
    ASSERT_NE(s.process().commands.Find(7), nullptr);
    EXPECT_EQ(s.process().commands.Find(7)->shape->kind, kind) << InfoOf(api).name;
  }
}

TEST(Model, CallsOfALaterReleaseCountAsUnknown) {
  Script s;
  s.Call(Api{0x8000 + static_cast<int>(Api::clFinish)}, s.queue);
  s.Call(Api{65535}, s.queue);
  EXPECT_EQ(s.process().calls.Of(Api::kNone), 2);
  EXPECT_EQ(s.process().calls.Of(Api::clFinish), 0);
}

}  // namespace
}  // namespace clwatch
