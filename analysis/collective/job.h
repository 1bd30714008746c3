// A job: processes that share communicators, and how far each rank has got on each of them.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include "analysis/model/model.h"
#include "trace/schema/collective.h"

namespace clwatch::collective {

inline constexpr uint32_t kMaxRanks = 1 << 20;

struct Communicator;
struct Member;
struct Round;

// A series of calls that ranks must make in the same order, and that has its own sequence numbers.
// A participant is numbered by its rank, or in a series of messages as kSender or kReceiver.
struct Series {
  // The numbers are stored, as are those of Operation::State.
  enum class Kind : uint8_t { kJoin, kCollectives, kSplits, kMessages, kLeave, kBarriers };
  static constexpr uint32_t kSender = 0, kReceiver = 1;
  Kind kind{};
  uint32_t from = 0, to = 0;  // Of messages.
  Api call{};                 // Of barriers; or ncclSignal, if the messages are signals.

  auto operator<=>(const Series&) const = default;
  uint32_t RankOf(uint32_t participant) const {
    if (kind != Kind::kMessages) return participant;
    return participant == kSender ? from : to;
  }
};

// One rank's call in a round.
struct Operation {
  enum class State : uint8_t {
    kHeld,        // In a group that has not ended.
    kInCall,      // The call that launches it has not returned.
    kPolled,      // It goes on in the background, and the program last asked at `polled`.
    kEnqueued,    // Its stream has not reached it.
    kRunning,     // Its stream has.
    kUnobserved,  // Launched, and we cannot see any more of it.
    kDone,
    kFailed,  // Or aborted.
  };
  Member* member = nullptr;
  Series series;
  uint32_t participant = 0;
  std::weak_ptr<Round> round;

  Api api{};
  rec::Collective detail;
  uint64_t command = 0;  // 0 for a creation or teardown.
  StackRef stack;
  bool followed = false;

  State state{};
  uint64_t launch = 0;  // Equal for those of one group, or of one launch of a graph.
  Nanos launched = 0, returned = 0, polled = 0;
  Nanos since = 0;           // When it got into its state.
  Nanos duration = 0;        // By the device; 0 if unknown.
  Nanos transfer_limit = 0;  // Only if it comes from a snapshot: see TransferLimitOf.

  bool over() const { return state == State::kDone || state == State::kFailed; }
};
using OperationRef = std::shared_ptr<Operation>;

// First in, first out. Unlike a std::deque it allocates nothing while it is empty, as most are.
class OperationQueue {
 public:
  bool empty() const { return size() == 0; }
  size_t size() const { return items_.size() - head_; }
  auto begin() const { return items_.begin() + static_cast<ptrdiff_t>(head_); }
  auto end() const { return items_.end(); }
  const OperationRef& front() const { return items_[head_]; }
  const OperationRef& operator[](size_t index) const { return items_[head_ + index]; }

  void push_back(OperationRef operation) { items_.push_back(std::move(operation)); }
  void pop_front() {
    items_[head_++].reset();
    if (head_ < size()) return;
    items_.erase(items_.begin(), begin());
    head_ = 0;
  }

 private:
  std::vector<OperationRef> items_;
  size_t head_ = 0;
};

// The matching calls of all participants: those with one sequence number in one series.
struct Round {
  const Communicator* communicator = nullptr;
  Series series;
  uint64_t sequence = 0;
  std::map<uint32_t, OperationRef> participants;
  Nanos last_activity = 0;  // When a rank last came, started or finished, by Ledger::now.
};

// One rank of a communicator.
struct Member {
  const Process* process = nullptr;
  Communicator* communicator = nullptr;
  uint32_t rank = 0;
  int64_t job_rank = 0;  // What users call it, where this communicator spans only part of the job.
  Nanos joined = 0;      // When its creation returned, which it does on all ranks at once.

  OperationQueue open;  // Oldest first; the first is not over.
  OperationRef latest;
  Nanos progress = 0;           // When an operation was last taken from `open`.
  bool left = false;            // Destroyed or aborted.
  int32_t error = 0;            // The library's or the GPU's.
  bool library_failed = false;  // It is known to be the library's.
  bool trimmed = false;         // --max-trace has dropped its earlier calls,
  bool position_kept = false;   // but has kept the last of each series, as older releases did not.
  bool positions_omitted = false;  // A series without a call of its own may have had one.

  // Sums over all its calls, which show without the calls whether the ranks have agreed. All
  // members of a sound communicator end with one `digest`, and their `balance`, of messages, adds
  // up to 0.
  uint64_t digest = 0, balance = 0;
};

// A communicator as a whole. Ranks without a trace have no member.
struct Communicator {
  struct Progress {
    std::map<uint32_t, uint64_t> called;  // The highest sequence number of each participant.
    std::map<uint64_t, std::shared_ptr<Round>> rounds;
    uint64_t joined_by_all = 0;  // The latest round that has ended and that needed every rank.
  };
  uint64_t key = 0;
  uint32_t size = 0;
  size_t number = 0;  // From 1 in its job.
  std::map<uint32_t, Member> members;
  std::map<Series, Progress> progress;
  bool lacks_calls = false;  // Of some history, only a rank's position is known.

  uint32_t ParticipantsIn(const Series& series) const {
    return series.kind == Series::Kind::kMessages ? 2 : size;
  }
  // How many of them have a member.
  size_t TracedIn(const Series& series) const {
    if (series.kind != Series::Kind::kMessages) return members.size();
    return members.count(series.from) + members.count(series.to);
  }
};

struct Job {
  uint64_t id = 0;
  std::vector<const Process*> processes;
  std::vector<std::unique_ptr<Communicator>> communicators;
  // A job that is restored from snapshots has only the communicators in which a rank waits.
  bool lacks_ranks = false;  // Some ranks of such a job have no snapshot.

  // Ascending, as Finding::speaks_for holds them.
  std::vector<size_t> ProcessIndices() const {
    std::vector<size_t> indices(processes.size());
    std::ranges::transform(processes, indices.begin(), &Process::index);
    std::ranges::sort(indices);
    return indices;
  }
};

// Whether no rank can finish before all have come.
inline bool NeedsAllRanks(Api api) {
  return api == Api::ncclAllReduce || api == Api::ncclAllGather || api == Api::ncclReduceScatter ||
         api == Api::ncclAlltoAll || api == Api::ncclAllToAll || api == Api::ncclAllReduceWithBias;
}

// How far the clock of `member` is ahead of that of `reference`.
inline Nanos ClockLead(const Member& member, const Member& reference) {
  if (member.process->host == reference.process->host) return 0;
  return member.joined != 0 && reference.joined != 0 ? member.joined - reference.joined : 0;
}

}  // namespace clwatch::collective
