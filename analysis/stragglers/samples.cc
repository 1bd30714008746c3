#include "analysis/stragglers/samples.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "analysis/collective/job.h"
#include "analysis/collective/launcher.h"
#include "analysis/model/times.h"

namespace clwatch::stragglers {
namespace {

constexpr Nanos kSamplesKeptFor = 20 * kSecond, kSamplesRecentFor = 4 * kSecond;
constexpr size_t kMinKeptSamples = 128, kMinRecentSamples = 64;
constexpr size_t kMaxSampledCommunicators = 256, kMaxComparedCommunicators = 2;
constexpr size_t kMaxPendingSamples = 4096;

// A well-mixed function, so that the sample does not fall in step with the program's loop.
uint64_t Scrambled(uint64_t value) {
  for (int round = 0; round < 2; ++round) {
    value *= 0x9e3779b97f4a7c15;
    value ^= value >> 32;
  }
  return value;
}

}  // namespace

bool SampledRank::Wants(uint64_t sequence) const {
  return static_cast<unsigned>(std::countr_zero(Scrambled(sequence))) >= level_;
}

// The sample of each level holds that of the next, so ranks on different levels still overlap.
void SampledRank::Add(const Sample& sample) {
  if (!samples_.empty() && sample.sequence <= samples_.back().sequence) return;
  samples_.push_back(sample);
  while (samples_.size() > kMinKeptSamples &&
         Elapsed(samples_.front().ended, sample.ended) > kSamplesKeptFor) {
    samples_.pop_front();
  }
  // The latest few came so slowly that twice as many would fit.
  constexpr size_t kFew = 16;
  if (++added_at_level_ > kFew && level_ > 0 && samples_.size() > kFew &&
      Elapsed(samples_[samples_.size() - 1 - kFew].ended, sample.ended) >
          kSamplesKeptFor / static_cast<Nanos>(kMinKeptSamples / kFew)) {
    --level_;
    added_at_level_ = 0;
  }
  if (samples_.size() > kMaxSamples) {
    added_at_level_ = 0;
    ++level_;
    std::erase_if(samples_, [this](const Sample& each) { return !Wants(each.sequence); });
    if (samples_.size() > kMaxSamples) samples_.pop_front();  // A damaged trace may get here.
  }
}

size_t SampledRank::FirstRecent() const {
  size_t first = samples_.size() - std::min(samples_.size(), kMinRecentSamples);
  while (first > 0 &&
         Elapsed(samples_[first - 1].ended, samples_.back().ended) <= kSamplesRecentFor)
    --first;
  return first;
}

void Sampler::Read(const Process& process, const Record& record) {
  if (record.type == RecordType::kCommunicator) {
    const auto communicator = record.As<rec::Communicator>();
    State& state = states_[process];
    if (communicator.rank >= communicator.size || state.ranks.size() >= kMaxSampledCommunicators)
      return;
    state.ranks.try_emplace(record.id, process, communicator);
    any_rank_ = true;
  } else if (record.type == RecordType::kCollective) {
    const auto detail = record.As<rec::Collective>();
    const Call* call = process.CurrentCall(/*returned=*/false);
    // One in a graph has the duration of the whole graph.
    if (call == nullptr || !collective::NeedsAllRanks(call->api) || detail.sequence == 0 ||
        detail.captured || detail.graph_launch != 0) {
      return;
    }
    State& state = states_[process];
    const auto rank = state.ranks.find(detail.communicator);
    if (rank == state.ranks.end() || !rank->second.Wants(detail.sequence)) return;
    if (state.pending.size() >= kMaxPendingSamples) state.pending.clear();
    const uint64_t kind = Scrambled(detail.count) + static_cast<uint64_t>(call->api);
    state.pending[call->command] = {&rank->second, detail.sequence, Scrambled(kind) + call->stack};
  }
}

void Sampler::CommandEnded(const Process& process, const Command& command) {
  if (!any_rank_) return;
  State& state = states_[process];
  const bool timed = command.measure == Command::Measure::kDevice;
  const Nanos duration = Sane(timed ? command.duration : command.shape->timing.usual);
  if (command.shape->kind != rec::CommandKind::kCollective) {
    if (command.does_work()) state.worked = Sane(state.worked + duration);
    return;
  }
  state.waited = Sane(state.waited + duration);
  const auto node = state.pending.extract(command.id);
  if (!node || !timed || command.outcome != Command::Outcome::kCompleted) return;
  const Pending& pending = node.mapped();
  pending.rank->Add({.sequence = pending.sequence,
                     .kind = pending.kind,
                     .site = command.shape->stack,
                     .ended = process.now,
                     .duration = duration,
                     .queued = Elapsed(command.enqueued, command.start),
                     .waited = state.waited,
                     .worked = state.worked});
}

std::vector<const SampledRank*> Sampler::BusiestOf(const Process& process) {
  std::vector<const SampledRank*> busy;
  if (!any_rank_) return busy;
  for (const auto& [id, rank] : states_[process].ranks) {
    if (rank.communicator().size > 1 && rank.samples().size() >= kMinComparedSamples &&
        Elapsed(rank.samples().back().ended, process.now) < kSamplesKeptFor) {
      busy.push_back(&rank);
    }
  }
  std::ranges::stable_sort(busy, std::greater(),
                           [](const SampledRank* rank) { return rank->communicator().size; });
  busy.resize(std::min(busy.size(), kMaxComparedCommunicators));
  return busy;
}

const SampledRank* Sampler::Find(const Process& process, uint64_t key) {
  for (const auto& [id, rank] : states_[process].ranks) {
    if (rank.communicator().key == key) return &rank;
  }
  return nullptr;
}

int64_t Sampler::JobRankOf(const Process& process) {
  rec::Communicator widest;
  for (const auto& [id, rank] : states_[process].ranks) {
    if (rank.communicator().size > widest.size) widest = rank.communicator();
  }
  const collective::LauncherRank launcher = collective::LauncherRankOf(process);
  return launcher.rank >= 0 && launcher.size > widest.size ? launcher.rank : widest.rank;
}

std::vector<uint64_t> Sampler::KeysOf(const Process& process) {
  std::vector<uint64_t> keys;
  for (const auto& [id, rank] : states_[process].ranks) keys.push_back(rank.communicator().key);
  return keys;
}

}  // namespace clwatch::stragglers
