// Finds the stragglers of one communicator whose ranks are on several hosts. Each watchdog with a
// rank in it runs one of these, and they talk through the meeting place:
//
//   straggler-KEY/reference   the recent times of a rank that waits a lot, if there is one
//   straggler-KEY/judge       claimed by the first watchdog whose own rank is late against those
//   straggler-KEY/state       what the judge has found
//   lateness-KEY/WATCHDOG     how each watchdog's ranks compare; written only while there is a
//   judge
//
// So a healthy job has one writer. Everybody reads each second after the job's pace has changed,
// which all ranks see at once, and otherwise each ten seconds.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/stragglers/verdict.h"
#include "watchdog/meeting/meeting.h"

namespace clwatch {

class CommunicatorExchange {
 public:
  struct OwnRank {
    const stragglers::SampledRank* samples = nullptr;
    int64_t job_rank = 0;
  };
  // An encoded rec::Straggler for the notes of a process.
  struct Note {
    size_t process = 0;
    std::string payload;
  };

  // `name` is that of this watchdog.
  CommunicatorExchange(Meeting& meeting, uint64_t key, std::string name);

  // `ranks` is not empty. Never blocks.
  std::optional<Note> Step(const std::vector<OwnRank>& ranks, Nanos now);

  // By the judge, wherever that is.
  bool announced() const { return state_ == State::kAnnounced; }

 private:
  enum class State : char { kNoStraggler = 'n', kSuspected = 's', kAnnounced = 'a' };
  using Compared = std::vector<std::pair<const OwnRank*, stragglers::Comparison>>;

  void NoticePace(const stragglers::SampledRank& rank, Nanos now);
  void ActOn(const KeyValueStore::Entries& board, const std::vector<OwnRank>& ranks, Nanos now);
  void OfferReference(const std::vector<OwnRank>& ranks, const Compared& compared,
                      const std::optional<rec::CollectiveTimes>& current, Nanos now);
  void PublishLateness(const Compared& compared, Nanos now);
  std::optional<Note> Judge(const KeyValueStore::Entries& answers,
                            const std::vector<OwnRank>& ranks, Nanos now);
  Nanos Period(Nanos now) const;
  Nanos Lifetime(Nanos now) const;

  Meeting& meeting_;
  const uint64_t key_;
  const std::string name_, board_group_, answers_group_;

  Meeting::Pending board_, answers_;
  Nanos read_at_ = 0, alert_until_ = 0;
  double pace_ = 0;  // In collectives a second, when it last changed.
  State state_ = State::kNoStraggler;

  // Of a judge.
  stragglers::Persistence persistence_;
  size_t noted_process_ = 0;
  std::map<int64_t, StackId> sites_;  // Of our ranks' latest comparisons, by the rank in the job.
};

}  // namespace clwatch
