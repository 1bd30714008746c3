// Keeps, for each rank, how long it spent in a sample of its recent collectives. The sample is
// chosen by sequence number alone, so ranks on different hosts keep the same collectives.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "analysis/listener.h"
#include "trace/schema/collective.h"

namespace clwatch::stragglers {

// Fewer cannot tell a habit from chance.
inline constexpr size_t kMinComparedSamples = 32;

struct Sample {
  uint64_t sequence = 0;
  uint64_t kind = 0;  // Equal for those of one call, size and site.
  StackId site = 0;
  Nanos ended = 0, duration = 0;
  Nanos queued = 0;  // From the call until the GPU got to it.
  // The process's device time so far in all collectives and messages, and in its other work.
  Nanos waited = 0, worked = 0;
};

// One rank's end of a communicator.
class SampledRank {
 public:
  static constexpr size_t kMaxSamples = 512;

  SampledRank(const Process& process, const rec::Communicator& communicator)
      : process_(&process), communicator_(communicator) {}

  bool Wants(uint64_t sequence) const;
  void Add(const Sample& sample);

  // Ascending. They cover 20 s, or more if collectives are rare.
  const std::deque<Sample>& samples() const { return samples_; }
  // The index of the first of those that tell how the rank is doing now.
  size_t FirstRecent() const;

  const Process& process() const { return *process_; }
  const rec::Communicator& communicator() const { return communicator_; }

 private:
  const Process* process_;
  rec::Communicator communicator_;
  std::deque<Sample> samples_;
  unsigned level_ = 0;  // One collective in 2^level is sampled.
  size_t added_at_level_ = 0;
};

class Sampler {
 public:
  void Read(const Process& process, const Record& record);
  void CommandEnded(const Process& process, const Command& command);

  // The few communicators of a process that are worth comparing: the largest that are in use.
  std::vector<const SampledRank*> BusiestOf(const Process& process);
  // Null if the process is no rank of it.
  const SampledRank* Find(const Process& process, uint64_t key);
  // What users call the process.
  int64_t JobRankOf(const Process& process);
  std::vector<uint64_t> KeysOf(const Process& process);

 private:
  struct Pending {
    SampledRank* rank = nullptr;
    uint64_t sequence = 0, kind = 0;
  };
  struct State {
    std::map<uint64_t, SampledRank> ranks;          // By the id of the communicator's record.
    std::unordered_map<uint64_t, Pending> pending;  // By command.
    Nanos waited = 0, worked = 0;
  };

  PerProcess<State> states_;
  bool any_rank_ = false;
};

// A Listener, such as a Rule, that keeps a Sampler.
template <typename Base>
class SamplingListener : public Base {
 public:
  void OnOtherRecord(const Process& process, const Record& record) override {
    sampler_.Read(process, record);
  }
  void OnCommandEnd(const Process& process, const Command& command) override {
    sampler_.CommandEnded(process, command);
  }

  Sampler& sampler() { return sampler_; }

 private:
  Sampler sampler_;
};

}  // namespace clwatch::stragglers
