// The part of the one watchdog that asks all others for their snapshots, and publishes the verdict.
// Any watchdog that sees a stall may become that one: see messages.h.
#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "watchdog/job/conclusion.h"
#include "watchdog/meeting/meeting.h"

namespace clwatch::exchange {

// What this host has seen of a stall.
struct Suspicion {
  bool any = false;
  bool has_finding = false;  // Otherwise a rank merely waits for others, which may be at work.
  bool is_error = false;
  Nanos stall_after = 0;
};

class Merger {
 public:
  Merger(Meeting& meeting, std::string id) : meeting_(meeting), id_(std::move(id)) {}

  // Call each round. It never blocks. `vacant` is whether the meeting place has no inquiry.
  void Step(Nanos now, const Suspicion& suspicion, bool vacant);

  // Lets another take over at once.
  void Resign();

  bool leading() const { return stage_ != Stage::kFollowing; }

 private:
  enum class Stage : uint8_t { kFollowing, kStarting, kResting, kCollecting, kMerging };

  void KeepClaim(Nanos now, bool wanted);
  void Ask(Nanos now);
  void PublishInquiry(Nanos now);
  void Collect(Nanos now);
  void TakeListing(const KeyValueStore::Entries& entries, Nanos now);
  void StartMerge(Nanos now);
  void FinishMerge(Nanos now, const Suspicion& suspicion);
  bool NeedsAnotherInquiry(const Conclusion& conclusion, Nanos now);
  void RequestLook(Nanos now, bool for_note);

  Meeting& meeting_;
  const std::string id_;
  Stage stage_ = Stage::kFollowing;
  // Times are by our monotonic clock.
  Meeting::Pending claim_, reading_;
  Nanos claimed_at_ = 0, renewed_at_ = 0, next_step_ = 0;

  uint64_t inquiry_ = 0, look_ = 0, concluded_ = 0;
  bool for_note_ = false, is_repeat_ = false;
  std::set<std::string> kernels_;
  Nanos asked_at_ = 0, looked_at_ = 0, last_answer_at_ = 0, unsettled_since_ = 0;
  Nanos asked_at_wall_ = 0;

  Answers answers_;
  size_t answer_bytes_ = 0;
  bool any_unsettled_ = false, answers_changed_ = false;
  Nanos listed_at_ = 0, slowest_listing_ = 0;
  std::map<std::string, Nanos> finished_since_;  // By the wall clock.
  std::set<std::string> silent_;                 // At the last conclusion.
  std::pair<bool, bool> patience_;               // Of the last merge: see ConclusionInput.

  std::future<Conclusion> conclusion_;
  Nanos merge_began_ = 0;
  std::string verdicts_;
  bool said_too_large_ = false;
};

}  // namespace clwatch::exchange
