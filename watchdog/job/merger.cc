#include "watchdog/job/merger.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "analysis/job/capture.h"
#include "base/clock.h"
#include "base/hash.h"
#include "watchdog/background.h"
#include "watchdog/job/messages.h"
#include "watchdog/say.h"

namespace clwatch::exchange {
namespace {

constexpr Nanos kRenewalPeriod = kSecond, kClaimPeriod = 300 * kMillisecond;
constexpr Nanos kListingPeriod = 50 * kMillisecond, kRepeatDelay = 200 * kMillisecond;
// A watchdog that has only just got its ranks tells of them within this time.
constexpr Nanos kRegistrationTime = 600 * kMillisecond;
// A host is silent after the first of these, and not while others have answered within the second.
// One that was silent before gets the third.
constexpr Nanos kAnswerTimeout = 5 * kSecond, kAnswerLull = 2 * kSecond,
                kRepeatedAnswerTimeout = 1500 * kMillisecond;
// Long enough for a look through the debugger.
constexpr Nanos kLongestUnsettled = 65 * kSecond;
constexpr Nanos kFreshLook = 5 * kSecond;
constexpr size_t kMaxAnswerBytes = size_t{192} << 20;

}  // namespace

void Merger::Step(Nanos now, const Suspicion& suspicion, bool vacant) {
  KeepClaim(now, suspicion.any && vacant);
  switch (stage_) {
    case Stage::kFollowing:
      return;
    case Stage::kStarting:
      if (!IsReady(reading_)) return;
      verdicts_ = reading_.get().value.value_or("");
      if (suspicion.has_finding) RequestLook(now, !suspicion.is_error);
      return Ask(now);
    case Stage::kResting:
      // If our own stall is over, one more inquiry tells the others so.
      if (now >= next_step_ || (!suspicion.any && !is_repeat_)) Ask(now);
      break;
    case Stage::kCollecting:
      Collect(now);
      break;
    case Stage::kMerging:
      if (IsReady(conclusion_)) FinishMerge(now, suspicion);
      break;
  }
  if (leading() && now - renewed_at_ >= kRenewalPeriod && !meeting_.Trouble()) PublishInquiry(now);
}

void Merger::KeepClaim(Nanos now, bool wanted) {
  if (claim_.valid()) {
    if (!IsReady(claim_)) return;
    if (claim_.get().value != id_) {
      stage_ = Stage::kFollowing;
    } else if (!leading()) {
      stage_ = Stage::kStarting;
      reading_ = meeting_.Get(VerdictsKey());
      silent_.clear();
      kernels_.clear();
      look_ = 0;
      unsettled_since_ = 0;
      is_repeat_ = false;
    }
  }
  if (now - claimed_at_ < (leading() ? kRenewalPeriod : kClaimPeriod) || !(leading() || wanted))
    return;
  claimed_at_ = now;
  claim_ = meeting_.Claim(MergerKey(), id_, kLease);
}

void Merger::Resign() {
  // A claim that has not been renewed in time may be another's by now.
  if (leading() && MonotonicNow() - claimed_at_ < kLease) {
    meeting_.Remove(InquiryKey());
    meeting_.Remove(MergerKey());
  }
  stage_ = Stage::kFollowing;
  claim_ = {};
  answers_.clear();
}

void Merger::RequestLook(Nanos now, bool for_note) {
  look_ = Hash(id_ + std::to_string(now));
  looked_at_ = now;
  for_note_ = for_note;
}

void Merger::Ask(Nanos now) {
  inquiry_ = Hash(std::to_string(now) + id_) | 1;
  asked_at_ = last_answer_at_ = now;
  asked_at_wall_ = ReadClock(CLOCK_REALTIME);
  answers_.clear();
  answer_bytes_ = 0;
  any_unsettled_ = false;
  slowest_listing_ = 0;
  reading_ = {};
  next_step_ = now + kListingPeriod;
  stage_ = Stage::kCollecting;
  PublishInquiry(now);
}

void Merger::PublishInquiry(Nanos now) {
  Packer<std::string_view> kernels;
  for (const std::string& kernel : kernels_) kernels.Add(kernel);
  meeting_.Put(InquiryKey(), Encode(Inquiry{inquiry_, look_, for_note_, kernels, concluded_}),
               kLease);
  renewed_at_ = now;
}

void Merger::Collect(Nanos now) {
  if (!reading_.valid()) {
    if (now < next_step_) return;
    std::set<std::string> known;
    for (const auto& [id, answer] : answers_) {
      if (answer->presence != job::HostReport::Presence::kSilent) known.insert(id);
    }
    reading_ = meeting_.List(kHostsGroup, std::move(known));
    listed_at_ = now;
  }
  if (!IsReady(reading_)) return;
  const Meeting::Reply reply = reading_.get();
  slowest_listing_ = std::max(slowest_listing_, now - listed_at_);
  next_step_ = now + kListingPeriod + (now - listed_at_);
  TakeListing(reply.entries, now);
  // Our own answer goes the same way as the others', so without it their lack shows nothing.
  const auto own = answers_.find(id_);
  if (reply.failed || meeting_.Trouble() || own == answers_.end() ||
      own->second->presence != job::HostReport::Presence::kAnswered) {
    if (now - asked_at_ > 2 * kAnswerTimeout) Ask(now);
    return;
  }
  StartMerge(now);
}

void Merger::TakeListing(const KeyValueStore::Entries& entries, Nanos now) {
  using Presence = job::HostReport::Presence;
  for (const auto& [id, bytes] : entries) {
    const auto message = Decode<HostMessage>(bytes);
    const Presence presence = message.finished              ? Presence::kFinished
                              : message.inquiry == inquiry_ ? Presence::kAnswered
                                                            : Presence::kSilent;
    const auto known = answers_.find(id);
    if (known != answers_.end() && known->second->presence == presence) continue;
    std::optional<std::string> ranks = RanksIn(message, kMaxAnswerBytes - answer_bytes_);
    if (!ranks) continue;
    answer_bytes_ += ranks->size();
    if (known != answers_.end()) answer_bytes_ -= known->second->ranks.size();
    // All answers stand for one moment. Of a last word we know only that it came before we read it.
    Nanos placed_at = asked_at_wall_;
    if (presence == Presence::kFinished) {
      if (finished_since_.size() > KeyValueStore::kMaxListedEntries) finished_since_.clear();
      placed_at = std::min(message.taken, finished_since_.try_emplace(id, placed_at).first->second);
    }
    constexpr size_t kMaxHostName = 255;
    answers_[id] =
        std::make_shared<Answer>(Answer{presence, std::string(message.host.substr(0, kMaxHostName)),
                                        message.taken, placed_at, std::move(*ranks)});
    answers_changed_ = true;
    if (presence != Presence::kAnswered) continue;
    last_answer_at_ = now;
    any_unsettled_ |= message.unsettled;
  }
}

void Merger::StartMerge(Nanos now) {
  bool any_silent = false, all_silent_before = true;
  for (const auto& [id, answer] : answers_) {
    if (answer->presence != job::HostReport::Presence::kSilent) continue;
    any_silent = true;
    all_silent_before &= silent_.contains(id);
  }
  // They may be of another job, which only the merge tells; but let the first answers come.
  if (any_silent && now - last_answer_at_ < kRegistrationTime) return;
  const Nanos deadline = all_silent_before
                             ? asked_at_ + kRepeatedAnswerTimeout
                             : std::max(asked_at_ + kAnswerTimeout, last_answer_at_ + kAnswerLull);
  // Only a listing that began after the deadline shows that a host has missed it.
  const std::pair patience(any_silent && listed_at_ < deadline + 4 * slowest_listing_,
                           listed_at_ - asked_at_ < kRegistrationTime);
  if (!std::exchange(answers_changed_, false) && patience == patience_) return;
  patience_ = patience;
  const ConclusionInput input{answers_,
                              inquiry_,
                              ReadClock(CLOCK_REALTIME),
                              last_answer_at_ - asked_at_,
                              id_,
                              verdicts_,
                              patience.first,
                              patience.second};
  conclusion_ = InBackgroundIfPossible([input] { return Conclude(input); });
  merge_began_ = now;
  stage_ = Stage::kMerging;
}

// Whether the verdict would be better for snapshots that are taken once more.
bool Merger::NeedsAnotherInquiry(const Conclusion& conclusion, Nanos now) {
  if (conclusion.premature || any_unsettled_) {
    if (unsettled_since_ == 0) unsettled_since_ = now;
    if (now - unsettled_since_ < kLongestUnsettled) return true;
  }
  std::set<std::string> kernels = conclusion.kernels;
  while (kernels.size() > job::kMaxKernelsCompared) kernels.erase(kernels.begin());
  const bool lacks_launches = !std::ranges::includes(kernels_, kernels);
  kernels_ = std::move(kernels);
  const bool lacks_look =
      conclusion.any_news &&
      (look_ == 0 || asked_at_ - looked_at_ > std::min(kFreshLook, conclusion.news_age));
  if (std::exchange(is_repeat_, true) && unsettled_since_ == 0) return false;
  unsettled_since_ = 0;
  if (lacks_look) RequestLook(now, !conclusion.news_is_error);
  return lacks_launches || lacks_look;
}

void Merger::FinishMerge(Nanos now, const Suspicion& suspicion) {
  Conclusion conclusion = conclusion_.get();
  stage_ = conclusion.incomplete ? Stage::kCollecting : Stage::kResting;
  if (conclusion.incomplete) return;
  silent_ = conclusion.silent;
  if (NeedsAnotherInquiry(conclusion, now)) {
    is_repeat_ = true;
    next_step_ = now + (unsettled_since_ != 0 ? kRepeatDelay : 0);
    return;
  }
  is_repeat_ = false;
  if (conclusion.too_large && !std::exchange(said_too_large_, true))
    Say("too many calls wait at once for their snapshots to be merged, so each host judges only "
        "its own ranks");
  verdicts_ = std::move(conclusion.verdicts);
  concluded_ = inquiry_;
  meeting_.Put(VerdictsKey(), verdicts_, kLongLifetime);
  PublishInquiry(now);
  answers_.clear();
  if (!suspicion.has_finding) return Resign();

  Nanos rest = std::clamp(suspicion.stall_after, kSecond, 5 * kSecond);
  if (!conclusion.any_stands) rest = kSecond;
  if (conclusion.any_stands && conclusion.all_errors) rest *= 2;
  // Merging takes at most a tenth of a processor.
  rest = std::max(rest, 10 * (now - merge_began_));
  next_step_ = std::min(
      now + rest, asked_at_ + std::clamp(conclusion.until_limit, kRepeatDelay, kLongLifetime));
}

}  // namespace clwatch::exchange
