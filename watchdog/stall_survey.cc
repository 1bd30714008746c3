#include "watchdog/stall_survey.h"

#include <fcntl.h>

#include "base/clock.h"

namespace clwatch {
namespace {

constexpr Nanos kLookPatience = 1500 * kMillisecond, kTickPatience = 400 * kMillisecond;
constexpr Nanos kRankPatience = 2 * kSecond, kReadingPatience = 20 * kSecond;
constexpr Nanos kRequestPeriod = 200 * kMillisecond;
// Stalls that come and go for weeks must not fill the notes, nor a large job cost a thread a rank.
constexpr size_t kMaxLooks = 100, kMaxPending = 64;

bool IsRank(const WatchedProcess& watched) {
  return std::ranges::any_of(watched.process().calls.List(), [](const rec::CallCount& made) {
    return InfoOf(made.api).family == ApiFamily::kNccl;
  });
}

}  // namespace

StallSurvey::StallSurvey(Engine& engine, Discovery& discovery, Symbolizer& symbolizer,
                         std::filesystem::path folder)
    : engine_(engine),
      discovery_(discovery),
      symbolizer_(symbolizer),
      folder_(std::move(folder)),
      request_(Request()) {}

std::string StallSurvey::Request() const {
  return folder_.empty() ? "" : ReadSmallFile(folder_ / kThreadsWanted, 64);
}

void StallSurvey::LookAt(WatchedProcess& watched) {
  const Process& process = watched.process();
  if (watched.peer() || watched.gone() || !watched.verified() || pending_.size() == kMaxPending ||
      std::ranges::find(pending_, process.index, &Pending::process) != pending_.end() ||
      ++looks_[process] > kMaxLooks) {
    return;
  }
  const Nanos taken = process.started + MonotonicNow() - process.uptime;
  try {
    pending_.push_back(
        {process.index, taken, InBackground([pid = watched.pid()] { return LookAtThreads(pid); })});
  } catch (const std::system_error&) {
    // Out of threads: the verdict matters more.
  }
}

// Those that have nothing on their queues first, since the others only wait.
void StallSurvey::LookAtRanks(std::list<WatchedProcess>& watched) {
  for (const bool idle : {true, false}) {
    for (WatchedProcess& each : watched) {
      if (!each.peer() && (each.process().commands.size() == 0) == idle && IsRank(each))
        LookAt(each);
    }
  }
}

void StallSurvey::Collect(std::list<WatchedProcess>& watched) {
  pending_.remove_if([&](Pending& pending) {
    if (pending.look.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
    const Look look = pending.look.get();
    for (WatchedProcess& each : watched) {
      if (each.process().index != pending.process) continue;
      for (OwnedRecord& record :
           RecordsOf(look, pending.taken, each.process().executable, symbolizer_))
        each.AddNote(record.type, std::move(record.payload));
    }
    return true;
  });
}

void StallSurvey::Begin(const Finding& finding, std::list<WatchedProcess>& watched) {
  if (began_ == 0) began_ = MonotonicNow();
  if (!finding.Has(KindInfo::kOfRanks)) {
    for (WatchedProcess& each : watched) {
      if (each.process().index == finding.process) LookAt(each);
    }
    return;
  }
  LookAtRanks(watched);
  const bool others =
      discovery_.FollowOtherHosts() || std::ranges::any_of(watched, &WatchedProcess::peer);
  if (folder_.empty() || !others) return;
  asked_at_ = MonotonicNow();
  const Descriptor file =
      OpenRegular(folder_ / kThreadsWanted, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
  request_ = std::to_string(ReadClock(CLOCK_REALTIME));
  if (file) AppendWhole(file.get(), request_);
}

bool StallSurvey::Step(std::list<WatchedProcess>& watched, bool caught_up) {
  const Nanos now = MonotonicNow();
  if (now - request_read_at_ >= kRequestPeriod) {
    request_read_at_ = now;
    const auto own_rank = [](const WatchedProcess& each) { return !each.peer() && IsRank(each); };
    if (std::ranges::any_of(watched, own_rank)) {
      if (std::string request = Request(); std::exchange(request_, request) != request)
        LookAtRanks(watched);
    }
  }
  Collect(watched);

  bool rank_unplaced = false;
  for (const Finding* finding : engine_.PeekNews()) {
    if (!finding->IsLiveStall()) continue;
    if (surveyed_.insert(finding->id).second) Begin(*finding, watched);
    const Cause cause = finding->statement.cause;
    rank_unplaced |=
        cause == Cause::kUndecided || (cause == Cause::kNotCome && finding->threads.empty());
  }
  if (began_ == 0) return false;
  if (asked_at_ != 0) {
    for (WatchedProcess& each : watched) each.ReadPeersNotes();
    if (!caught_up && now - began_ < kReadingPatience) asked_at_ = now;
  }
  // A rank's place enters its finding only with the next tick.
  if (!pending_.empty() && now - began_ < kLookPatience) looked_at_ = now;
  const bool waits = looked_at_ == now ||
                     (rank_unplaced && now - std::max(began_, looked_at_) < kTickPatience) ||
                     (rank_unplaced && asked_at_ != 0 && now - asked_at_ < kRankPatience);
  if (waits || !caught_up) return waits;
  began_ = asked_at_ = 0;
  surveyed_.clear();
  return false;
}

}  // namespace clwatch
