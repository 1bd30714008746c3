// merge_ranks SHAPE [RANKS]: times the merge of simulated snapshots, from the bytes in the meeting
// place to the encoded verdict. Each host has eight ranks, and each rank 64 communicators.
//
// Rank 13 is late. SHAPE says where the others wait:
//   world   all in one all-reduce
//   groups  each in a small group that lacks a rank, which waits in a larger one, and so on
//   chain   each for a message from its neighbour
//   spread  in all 64 communicators, some ranks in each: a deadlock, and the worst case
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>

#include "analysis/collective/job.h"
#include "base/clock.h"
#include "base/hash.h"
#include "watchdog/job/conclusion.h"
#include "watchdog/job/messages.h"

namespace clwatch::exchange {
namespace {

constexpr uint32_t kRanksAHost = 8, kCommunicators = 64, kLateRank = 13;
constexpr uint64_t kSteps = 1'000'000;
constexpr Nanos kNow = 1'800'000'000 * kSecond, kAge = 6 * kSecond;

// Communicator 0 has all ranks. The others divide them into blocks of 8, 64, 512 and 4,096.
uint32_t SizeOf(uint32_t communicator, uint32_t ranks) {
  return communicator == 0 ? ranks : std::min(ranks, 8U << 3 * ((communicator - 1) % 4));
}

uint32_t AwaitedBy(uint32_t rank, const std::string& shape, uint32_t ranks) {
  if (shape == "spread") return rank % kCommunicators;
  for (uint32_t communicator = 1; shape == "groups" && communicator <= 4; ++communicator) {
    const uint32_t size = SizeOf(communicator, ranks);
    if (rank % size != kLateRank % size) return communicator;
  }
  return 0;
}

std::string SimulateMember(uint32_t rank, uint32_t communicator, const std::string& shape,
                           uint32_t ranks) {
  using collective::Series;
  const uint32_t size = SizeOf(communicator, ranks);
  const bool waits = rank != kLateRank && AwaitedBy(rank, shape, ranks) == communicator;
  const bool receives = waits && shape == "chain";
  const uint32_t neighbour = rank < kLateRank ? rank + 1 : rank - 1;
  Packer<rec::SeriesPosition> positions{
      {.kind = static_cast<uint8_t>(Series::Kind::kJoin), .peers = 1, .sequence = 1},
      {static_cast<uint8_t>(Series::Kind::kCollectives),
       {},
       false,
       0,
       1,
       kSteps + (waits && !receives),
       kSteps}};
  if (receives)
    positions.Add({static_cast<uint8_t>(Series::Kind::kMessages), {}, false, neighbour, 1, 1});
  Packer<rec::RankCall> calls;
  const auto add = [&](uint64_t sequence, collective::Operation::State state, uint8_t flags) {
    calls.Add({receives ? Api::ncclRecv : Api::ncclAllReduce,
               static_cast<uint8_t>(flags | rec::RankCall::kLaunched | rec::RankCall::kFollowed),
               static_cast<uint8_t>(state), sequence, 1 << 20, 7, 0,
               receives ? static_cast<int32_t>(neighbour) : -1, sequence, 1, kAge + rank,
               kAge + rank});
  };
  if (waits) {
    add(receives ? 1 : kSteps + 1, collective::Operation::State::kRunning,
        rec::RankCall::kWaiting | rec::RankCall::kLatest);
  }
  if (communicator < 15 && !receives) add(kSteps, collective::Operation::State::kDone, 0);
  const uint64_t key = Hash(std::to_string(communicator) + "/" + std::to_string(rank / size));
  return Encode(rec::RankMember{key, rank % size, size,
                                static_cast<uint8_t>(waits ? rec::RankMember::kWaiting : 0), 0,
                                positions, calls});
}

std::string SimulateHost(uint32_t host, const std::string& shape, uint32_t ranks) {
  const Packer<rec::ScriptFrame> frames{{"step", "/job/train.py", 50},
                                        {"main", "/job/train.py", 90}};
  const Packer<rec::NamedStack> stacks{{frames}};
  Packer<std::string_view> snapshots;
  for (uint32_t rank = host * kRanksAHost; rank < (host + 1) * kRanksAHost; ++rank) {
    Packer<std::string_view> members;
    for (uint32_t each = 0; each < kCommunicators; ++each)
      members.Add(SimulateMember(rank, each, shape, ranks));
    snapshots.Add(Encode(rec::RankSnapshot{.id = rank % kRanksAHost,
                                           .pid = 1000 + rank,
                                           .rank = rank,
                                           .launcher_rank = rank,
                                           .launcher_size = ranks,
                                           .launch = 1,
                                           .now = kNow,
                                           .started_ago = 3600 * kSecond,
                                           .members = members,
                                           .stall_after = 5 * kSecond,
                                           .tick_ago = 1,
                                           .stacks = stacks}));
  }
  const std::string name = "node" + std::to_string(host);
  return EncodeHostMessage({.host = name, .inquiry = 1, .taken = kNow, .ranks = snapshots.bytes()});
}

int TimeMerge(const std::string& shape, uint32_t ranks) {
  std::map<std::string, std::string> stored;
  for (uint32_t host = 0; host < ranks / kRanksAHost; ++host)
    stored[std::to_string(host)] = SimulateHost(host, shape, ranks);

  const Nanos start = ReadClock(CLOCK_PROCESS_CPUTIME_ID);
  ConclusionInput input{.inquiry = 1, .now = kNow};
  for (const auto& [id, bytes] : stored) {
    const auto message = Decode<HostMessage>(bytes);
    input.answers[id] = std::make_shared<Answer>(Answer{job::HostReport::Presence::kAnswered,
                                                        std::string(message.host), kNow, kNow,
                                                        RanksIn(message, SIZE_MAX).value_or("")});
  }
  const Conclusion conclusion = Conclude(input);
  const Nanos spent = ReadClock(CLOCK_PROCESS_CPUTIME_ID) - start;

  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto verdict =
      Decode<rec::JobVerdict>(Decode<Verdicts>(conclusion.verdicts).jobs.At(0).verdict);
  const std::string summary(Decode<rec::Announcement>(verdict.finding).summary);
  std::printf(
      "%s: %.2f s of processor time, %ld MB at most, %zu bytes a host, %zu of verdict\n  %s\n",
      shape.c_str(), static_cast<double>(spent) / kSecond, usage.ru_maxrss * 1024 / 1'000'000,
      stored.begin()->second.size(), conclusion.verdicts.size(), summary.c_str());
  return conclusion.any_stands ? 0 : 1;
}

}  // namespace
}  // namespace clwatch::exchange

int main(int argc, char** argv) {
  return clwatch::exchange::TimeMerge(argc > 1 ? argv[1] : "world",
                                      argc > 2 ? std::atoi(argv[2]) : 16384);
}
