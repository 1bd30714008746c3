#include "watchdog/job/exchange.h"

#include <unistd.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/clock.h"
#include "base/hash.h"
#include "watchdog/background.h"
#include "watchdog/processes/launch.h"

namespace clwatch::exchange {
namespace {

constexpr Nanos kRefreshPeriod = 250 * kMillisecond, kReregisterPeriod = 3600 * kSecond;
constexpr Nanos kBusyPollPeriod = 75 * kMillisecond;
constexpr Nanos kLongestAnswerDelay = 1500 * kMillisecond;
// After this, a meeting place that is in trouble, or has no merger, is not waited for.
constexpr Nanos kTroubleGrace = 2 * kSecond, kNoMergerTimeout = 10 * kSecond;
constexpr Nanos kVerdictTimeout = 90 * kSecond;
constexpr size_t kMaxAnswersKept = 4, kMaxJobsApplied = 16;

std::string OwnHostName() {
  char name[256] = {};
  gethostname(name, sizeof name - 1);
  return name;
}

bool Lists(Packed<uint32_t> ids, uint32_t wanted) {
  for (const uint32_t id : ids) {
    if (id == wanted) return true;
  }
  return false;
}

}  // namespace

class Exchange::AwaitedVerdict : public Probe {
 public:
  AwaitedVerdict(Exchange& exchange, Severity severity)
      : exchange_(exchange), held_(exchange.held_.insert(severity)) {}
  ~AwaitedVerdict() override { exchange_.held_.erase(held_); }
  AwaitedVerdict(const AwaitedVerdict&) = delete;
  AwaitedVerdict& operator=(const AwaitedVerdict&) = delete;

  // A verdict that speaks for the finding hides it, which ends this probe too.
  bool Poll(const Finding& finding, Nanos now) override {
    const Nanos trouble = exchange_.trouble_since_;
    if (trouble != 0 && now - std::max(trouble, began_) >= kTroubleGrace) return true;
    if (now - std::max(exchange_.inquiry_seen_at_, began_) >= kNoMergerTimeout) return true;
    if (exchange_.concluded_answer_at_ < began_) return now - began_ >= kVerdictTimeout;
    // The whole job may show that the wait is younger than it seems here, or has a longer limit.
    const Nanos patience =
        collective::kSetUpPatience * exchange_.ranks_.stall_after() + kNoMergerTimeout;
    return !exchange_.job_is_clear_ || !job::IsStallOfRanks(finding) || now - began_ >= patience;
  }

 private:
  Exchange& exchange_;
  const std::multiset<Severity>::iterator held_;
  const Nanos began_ = MonotonicNow();
};

Exchange::Exchange(Meeting& meeting, const Engine& engine, ProcessSet& processes, OwnRanks& ranks,
                   ThreadStacks& stacks)
    : meeting_(meeting),
      engine_(engine),
      processes_(processes),
      ranks_(ranks),
      stacks_(stacks),
      id_(std::to_string(Hash(OwnHostName() + NewRunToken() + std::to_string(getpid())))) {
  // The stack of its call is in its snapshot, and a large job has too many of them to look at all.
  stacks.Skip([this](const Process& process) { return ranks_.spread() && ranks_.Waits(process); });
}

ProbeType Exchange::AsProbe() {
  const auto start = [this](const Finding& finding) -> std::unique_ptr<Probe> {
    if (!job::IsOwnStall(finding) && !job::IsStallOfRanks(finding)) return nullptr;
    ranks_.Refresh();
    const auto is_its_process = [&](const WatchedProcess* each) {
      return each->process().index == finding.process;
    };
    if (!ranks_.spread() ||
        (job::IsOwnStall(finding) && std::ranges::none_of(ranks_.Living(), is_its_process)))
      return nullptr;
    return std::make_unique<AwaitedVerdict>(*this, finding.severity);
  };
  return {.when = ProbeType::When::kBeforeAnnouncing,
          .timeout = kLongLifetime,
          .start = start,
          .asks_other_hosts = true};
}

bool Exchange::IsForMergerToTell(const Finding& finding) const {
  const Nanos now = MonotonicNow();
  const bool another_merges = inquiry_seen_at_ != 0 && now - inquiry_seen_at_ < kLease &&
                              (led_at_ == 0 || now - led_at_ > kLease);
  return finding.resolved && job::IsStallOfRanks(finding) && another_merges;
}

void Exchange::Step(bool looking) {
  const Nanos now = MonotonicNow();
  if (now - refreshed_at_ >= kRefreshPeriod) {
    refreshed_at_ = now;
    ranks_.Refresh();
    if (standing_) standing_ = StandingVerdict();
    Register(now);
  }
  if (!published_membership_) return;
  WatchForTrouble(now);
  Poll(now);
  if (asked_) Answer(now, looking);
  merger_.Step(now, Suspect(now), vacant_);
  if (merger_.leading()) led_at_ = now;
}

void Exchange::Register(Nanos now) {
  if (!ranks_.spread() && !published_membership_) return;
  if (publishing_.valid() && !IsReady(publishing_)) return;
  const bool failed = publishing_.valid() && publishing_.get().failed;
  if (failed) published_membership_ = ~ranks_.membership();
  // An answer that the merger has yet to read must stay.
  const bool is_awaited = !answered_.empty() && now - last_answer_at_ < kNoMergerTimeout;
  const bool is_current = published_membership_ == ranks_.membership();
  if (is_awaited || now - published_at_ < (is_current              ? kReregisterPeriod
                                           : published_membership_ ? kSecond
                                                                   : 0))
    return;
  std::map<uint32_t, std::string> snapshots;
  for (const WatchedProcess* watched : ranks_.Living())
    snapshots[watched->process().index] = ranks_.Capture(*watched, {.identity_only = true});
  Publish({}, snapshots, now);
}

void Exchange::Publish(HostMessage message, const std::map<uint32_t, std::string>& snapshots,
                       Nanos now) {
  Packer<std::string_view> ranks;
  for (const std::string& snapshot : ranks_.ended()) ranks.Add(snapshot);
  // The ranks of one host have one clock, which does not follow steps of the wall clock.
  for (const auto& [index, snapshot] : snapshots) {
    ranks.Add(snapshot);
    const auto rank = Decode<rec::RankSnapshot>(snapshot);
    if (!rank.ended) message.taken = std::max(message.taken, rank.now);
  }
  if (message.taken == 0) message.taken = ReadClock(CLOCK_REALTIME);
  const std::string host = OwnHostName();
  message.host = host;
  message.ranks = ranks.bytes();
  publishing_ = meeting_.Put({kHostsGroup, id_}, EncodeHostMessage(message), kLongLifetime);
  published_at_ = now;
  published_membership_ = ranks_.membership();
}

void Exchange::Finish() {
  merger_.Resign();
  ranks_.Refresh();
  if (ranks_.spread() || published_membership_) Publish({.finished = true}, {}, MonotonicNow());
}

void Exchange::Poll(Nanos now) {
  if (verdicts_.valid() && IsReady(verdicts_)) {
    const Meeting::Reply reply = verdicts_.get();
    if (reply.failed) last_concluded_ = 0;
    if (reply.value) OnVerdicts(Decode<Verdicts>(*reply.value));
  }
  if (inquiry_.valid()) {
    if (!IsReady(inquiry_)) return;
    const Meeting::Reply reply = inquiry_.get();
    const bool was_vacant = std::exchange(vacant_, !reply.failed && !reply.value);
    const auto inquiry = Decode<Inquiry>(reply.value ? std::string_view(*reply.value) : "");
    if (reply.value) OnInquiry(inquiry, now);
    // A merger that has resigned may have concluded just before.
    const bool concluded =
        reply.value ? std::exchange(last_concluded_, inquiry.concluded) != inquiry.concluded
                    : vacant_ && !was_vacant;
    if (concluded && !answered_.empty()) verdicts_ = meeting_.Get(VerdictsKey());
  }
  const bool busy = !held_.empty() || merger_.leading() ||
                    (!answered_.empty() && now - last_answer_at_ < kNoMergerTimeout);
  const Nanos period =
      busy ? kBusyPollPeriod : std::clamp(ranks_.stall_after() / 10, kBusyPollPeriod, kSecond);
  if (now - polled_at_ < period || (!ranks_.spread() && !busy)) return;
  polled_at_ = now;
  inquiry_ = meeting_.Get(InquiryKey());
}

void Exchange::OnInquiry(const Inquiry& inquiry, Nanos now) {
  inquiry_seen_at_ = now;
  if (std::exchange(last_inquiry_, inquiry.id) == inquiry.id) return;
  asked_ = {inquiry.id, asked_ ? asked_->at : now};
  for (const std::string_view kernel : inquiry.kernels) {
    if (asked_->kernels.size() == job::kMaxKernelsCompared) break;
    asked_->kernels.emplace_back(kernel);
  }
  if (inquiry.look == 0 || std::exchange(last_look_, inquiry.look) == inquiry.look) return;
  for (WatchedProcess* watched : ranks_.Living()) {
    const Process& process = watched->process();
    const bool is_fresh = NowOf(process) - process.threads_seen_at <
                          std::min(kSecond, process.settings.stall_after / 2);
    if (!is_fresh && !ranks_.Waits(process)) stacks_.Take(*watched, inquiry.for_note);
  }
}

void Exchange::Answer(Nanos now, bool looking) {
  const bool unsettled = looking || stacks_.Busy() || !processes_.caught_up();
  if (unsettled && now - asked_->at < kLongestAnswerDelay) return;
  Answered answered{asked_->inquiry, MonotonicNow()};
  for (const WatchedProcess* watched : ranks_.Living())
    answered.snapshots[watched->process().index] =
        ranks_.Capture(*watched, {.kernels = asked_->kernels});
  Publish({.inquiry = asked_->inquiry, .unsettled = unsettled}, answered.snapshots, now);
  asked_.reset();
  last_answer_at_ = now;
  if (answered_.size() == kMaxAnswersKept) answered_.pop_front();
  answered_.push_back(std::move(answered));
}

void Exchange::OnVerdicts(const Verdicts& verdicts) {
  const auto answered = std::ranges::find(answered_, verdicts.inquiry, &Answered::inquiry);
  if (answered == answered_.end()) return;
  concluded_answer_at_ = answered->at;
  job_is_clear_ = false;
  const uint64_t own = Hash(id_);
  std::set<uint64_t> standing;
  for (const Verdicts::Job& job : verdicts.jobs) {
    for (const Verdicts::Addressee& addressee : job.addressees) {
      if (addressee.watchdog != own || standing.size() == kMaxJobsApplied) continue;
      auto verdict = Decode<rec::JobVerdict>(job.verdict);
      if (verdict.state != rec::JobVerdict::State::kStands) {
        job_is_clear_ = true;
      } else if (standing.insert(verdict.job).second) {
        verdict.announces = job.announcer == own;
        Apply(verdict, addressee, *answered);
      }
    }
  }
  for (const auto& [job, applied] : std::map(applied_)) {
    if (!standing.contains(job)) End(job, applied.revision, rec::JobVerdict::State::kOver);
  }
  answered_.erase(answered_.begin(), answered + 1);
  standing_ = applied_.empty() ? std::nullopt : StandingVerdict();
}

void Exchange::Apply(rec::JobVerdict verdict, const Verdicts::Addressee& addressee,
                     const Answered& answered) {
  Applied& applied = applied_[verdict.job];
  if (applied.revision == verdict.revision && StandingVerdict()) return;
  applied = {verdict.revision};
  // The finding goes to the first, which should be one that waits.
  std::vector<WatchedProcess*> living = ranks_.Living();
  std::stable_partition(living.begin(), living.end(), [this](auto* each) {
    return !each->gone() && ranks_.Waits(each->process());
  });
  for (WatchedProcess* watched : living) {
    const auto id = static_cast<uint32_t>(watched->process().index);
    const auto snapshot = answered.snapshots.find(id);
    if (snapshot == answered.snapshots.end() || !Lists(addressee.ranks, id)) continue;
    verdict.since = Decode<rec::RankSnapshot>(snapshot->second).now;
    verdict.covers = Lists(addressee.covered, id);
    verdict.culprit = Lists(addressee.culprit, id);
    AddLargeNote(*watched, RecordType::kRankSnapshot, snapshot->second);
    AddLargeNote(*watched, RecordType::kJobVerdict, Encode(verdict));
    applied.ranks.insert(id);
  }
}

void Exchange::End(uint64_t job, uint64_t revision, rec::JobVerdict::State state) {
  const std::string record = Encode(rec::JobVerdict{job, revision, state});
  for (const uint32_t id : applied_[job].ranks) {
    if (WatchedProcess* watched = processes_.Find(id))
      AddLargeNote(*watched, RecordType::kJobVerdict, record);
  }
  applied_.erase(job);
}

// A note that is no longer renewed must not keep this host from finding the hang by itself.
void Exchange::WatchForTrouble(Nanos now) {
  if (!meeting_.Trouble()) {
    trouble_since_ = 0;
  } else if (trouble_since_ == 0) {
    trouble_since_ = now;
  }
  const bool cut_off = trouble_since_ != 0 && now - trouble_since_ >= kNoMergerTimeout;
  const bool stale = now - concluded_answer_at_ >= kVerdictTimeout;
  if (!standing_ || standing_ == Severity::kError || (!cut_off && !stale)) return;
  for (const auto& [job, applied] : std::map(applied_))
    End(job, applied.revision, rec::JobVerdict::State::kLapsed);
  standing_.reset();
}

std::optional<Severity> Exchange::StandingVerdict() const {
  for (const Finding& finding : engine_.AllFindings()) {
    if (!finding.merged || !finding.stall || finding.resolved) continue;
    const auto lives = [this](size_t index) {
      const WatchedProcess* watched = processes_.Find(index);
      return watched != nullptr && !watched->gone() && !watched->killed();
    };
    if (std::ranges::any_of(finding.speaks_for, lives)) return finding.severity;
  }
  return std::nullopt;
}

Suspicion Exchange::Suspect(Nanos now) const {
  const bool has_finding = !held_.empty() || standing_.has_value();
  // A wait that is no finding here may be one in the whole job, or may rightly last for ever. So it
  // is asked about ever more rarely, and only once a finding has had its time to come.
  const Nanos wait = ranks_.longest_wait();
  const bool wait_is_due = ranks_.spread() && wait >= ranks_.stall_after() + kRefreshPeriod &&
                           now - last_answer_at_ >= std::clamp(wait / 2, kSecond, 30 * kSecond);
  return {.any = has_finding || wait_is_due,
          .has_finding = has_finding,
          .is_error = held_.contains(Severity::kError) || standing_ == Severity::kError,
          .stall_after = ranks_.stall_after()};
}

}  // namespace clwatch::exchange
