#include "watchdog/stragglers/communicator_exchange.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <deque>
#include <map>

#include "analysis/model/times.h"
#include "base/text.h"
#include "watchdog/background.h"

namespace clwatch {
namespace {

constexpr Nanos kAlertPeriod = kSecond, kCalmPeriod = 10 * kSecond, kAlertFor = 20 * kSecond;
// A straggler that is worth a finding changes the pace by more.
constexpr double kPaceTolerance = 0.07;
constexpr size_t kMaxHostNameSize = 255;

const std::string* EntryNamed(const KeyValueStore::Entries& entries, const char* name) {
  const auto found = entries.find(name);
  return found == entries.end() ? nullptr : &found->second;
}

// Empty until the reply has come, or if it is a failure.
std::optional<KeyValueStore::Entries> TakeEntries(Meeting::Pending& pending) {
  if (!pending.valid() || !IsReady(pending)) return std::nullopt;
  Meeting::Reply reply = pending.get();
  return reply.failed ? std::nullopt : std::optional(std::move(reply.entries));
}

}  // namespace

CommunicatorExchange::CommunicatorExchange(Meeting& meeting, uint64_t key, std::string name)
    : meeting_(meeting),
      key_(key),
      name_(std::move(name)),
      board_group_(Formatted("straggler-%016" PRIx64, key)),
      answers_group_(Formatted("lateness-%016" PRIx64, key)) {}

Nanos CommunicatorExchange::Period(Nanos now) const {
  return now < alert_until_ || state_ == State::kSuspected ? kAlertPeriod : kCalmPeriod;
}

// The period may grow before the next write.
Nanos CommunicatorExchange::Lifetime(Nanos now) const { return kCalmPeriod + 3 * Period(now); }

std::optional<CommunicatorExchange::Note> CommunicatorExchange::Step(
    const std::vector<OwnRank>& ranks, Nanos now) {
  NoticePace(*ranks.front().samples, now);
  if (const auto board = TakeEntries(board_)) ActOn(*board, ranks, now);
  if (!board_.valid() && now - read_at_ >= Period(now)) {
    read_at_ = now;
    board_ = meeting_.List(board_group_);
  }
  const auto answers = TakeEntries(answers_);
  return answers ? Judge(*answers, ranks, now) : std::nullopt;
}

void CommunicatorExchange::NoticePace(const stragglers::SampledRank& rank, Nanos now) {
  const stragglers::Sample &first = rank.samples()[rank.FirstRecent()],
                           &last = rank.samples().back();
  const double pace = static_cast<double>(last.sequence - first.sequence) * kSecond /
                      static_cast<double>(Elapsed(first.ended, last.ended) + 1);
  if (std::abs(pace - pace_) <= pace_ * kPaceTolerance) return;
  pace_ = pace;
  alert_until_ = now + kAlertFor;
}

void CommunicatorExchange::ActOn(const KeyValueStore::Entries& board,
                                 const std::vector<OwnRank>& ranks, Nanos now) {
  std::optional<rec::CollectiveTimes> reference;
  Compared compared;
  if (const std::string* bytes = EntryNamed(board, "reference")) {
    reference = Decode<rec::CollectiveTimes>(*bytes);
    for (const OwnRank& rank : ranks) {
      if (const auto comparison = stragglers::Compare(*rank.samples, rank.job_rank, *reference))
        compared.emplace_back(&rank, *comparison);
    }
  }

  const std::string *judge = EntryNamed(board, "judge"), *state = EntryNamed(board, "state");
  const auto is = [&](State one) { return state && state->starts_with(static_cast<char>(one)); };
  state_ = !judge || is(State::kNoStraggler) ? State::kNoStraggler
           : is(State::kAnnounced)           ? State::kAnnounced
                                             : State::kSuspected;
  OfferReference(ranks, compared, reference, now);

  const auto late =
      std::ranges::find_if(compared, [](const auto& one) { return one.second.late(); });
  for (const auto& [rank, comparison] : compared) sites_[rank->job_rank] = comparison.site;
  const bool we_judge = judge && *judge == name_;
  if (judge && !we_judge) persistence_ = {};
  const bool wants_to_judge = late != compared.end() || persistence_.confirmed();
  if (wants_to_judge && (!judge || we_judge)) {
    meeting_.Claim({board_group_, "judge"}, name_, Lifetime(now));
    if (!judge) state_ = State::kSuspected;
  }
  if (judge || wants_to_judge) PublishLateness(compared, now);
  if (we_judge && !answers_.valid()) answers_ = meeting_.List(answers_group_);
}

// The reference is renewed by its owner, and replaced by whoever has a rank that waits longer. So
// it soon is a rank that waits for the straggler, if there is one.
void CommunicatorExchange::OfferReference(const std::vector<OwnRank>& ranks,
                                          const Compared& compared,
                                          const std::optional<rec::CollectiveTimes>& current,
                                          Nanos now) {
  const auto share = [](const OwnRank& rank) { return ShareInCollectives(*rank.samples); };
  const OwnRank best = std::ranges::max(ranks, {}, share);
  const bool ours = current && std::ranges::any_of(ranks, [&](const OwnRank& rank) {
                      return rank.samples->communicator().rank == current->rank;
                    });
  const bool better =
      std::ranges::any_of(compared, [](const auto& one) { return one.second.waits_longer; });
  // Its owner has died, or has stopped waiting because it has become the straggler.
  const bool stale = current &&
                     current->samples.At(0).sequence < best.samples->samples().front().sequence &&
                     compared.empty();
  // A judge needs a reference also to see that the trouble is over.
  const bool needed = state_ != State::kNoStraggler || share(best) >= stragglers::kMinCost;
  if (needed && (!current || ours || better || stale)) {
    meeting_.Put({board_group_, "reference"}, TimesOf(*best.samples), Lifetime(now));
  }
}

void CommunicatorExchange::PublishLateness(const Compared& compared, Nanos now) {
  if (compared.empty()) return;
  Packer<rec::Lateness> all;
  for (const auto& [rank, comparison] : compared) all.Add(comparison.lateness);
  meeting_.Put({answers_group_, name_}, std::string(all.bytes()), Lifetime(now));
}

std::optional<CommunicatorExchange::Note> CommunicatorExchange::Judge(
    const KeyValueStore::Entries& answers, const std::vector<OwnRank>& ranks, Nanos now) {
  const stragglers::SampledRank& own = *ranks.front().samples;
  const uint32_t size = own.communicator().size;
  std::map<uint32_t, rec::Lateness> by_rank;
  std::map<int64_t, std::string_view> watchdogs;  // By the rank in the job.
  for (const auto& [name, bytes] : answers) {
    for (const rec::Lateness& rank : Packed<rec::Lateness>{bytes}) {
      if (rank.rank >= size || rank.host.size() > kMaxHostNameSize) break;
      // Only a watchdog that has restarted repeats a rank.
      if (!by_rank.emplace(rank.rank, rank).second) break;
      watchdogs[rank.job_rank] = name;
    }
  }
  // A rank that has not answered may be the latest of all.
  if (by_rank.size() < size) return std::nullopt;
  std::vector<rec::Lateness> all;
  all.reserve(size);
  for (const auto& [number, rank] : by_rank) all.push_back(rank);

  using Change = stragglers::Persistence::Change;
  const std::optional<stragglers::Verdict> verdict = stragglers::FindStragglers(all);
  const auto blamed = std::ranges::find_if(ranks, [&](const OwnRank& rank) {
    return verdict && std::ranges::binary_search(verdict->ranks, rank.job_rank);
  });
  // Our rank was only held up. The finding belongs in the trace and the output of the culprit.
  if (verdict && blamed == ranks.end() && !persistence_.confirmed()) {
    const std::string successor(watchdogs.at(verdict->ranks.front()));
    meeting_.Put({board_group_, "judge"}, successor, Lifetime(now));
    return std::nullopt;
  }
  const Change change = persistence_.See(verdict, own.samples().back());
  state_ = persistence_.confirmed() ? State::kAnnounced
           : verdict                ? State::kSuspected
                                    : State::kNoStraggler;
  meeting_.Put({board_group_, "state"}, std::string(1, static_cast<char>(state_)), Lifetime(now));
  if (change == Change::kOver) {
    return Note{noted_process_, Encode(rec::Straggler{.communicator = key_, .over = true})};
  }
  if (change != Change::kConfirmed || !verdict) return std::nullopt;
  noted_process_ = blamed->samples->process().index;
  return Note{noted_process_,
              verdict->Encoded(key_, sites_[blamed->job_rank], persistence_.since())};
}

}  // namespace clwatch
