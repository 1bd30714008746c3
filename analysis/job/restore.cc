#include "analysis/job/restore.h"

#include <algorithm>
#include <memory>
#include <set>
#include <string>

#include "analysis/collective/occupation.h"
#include "analysis/collective/series.h"
#include "analysis/findings/inside.h"
#include "analysis/findings/recall.h"
#include "analysis/job/capture.h"
#include "analysis/model/times.h"
#include "analysis/tracking/code.h"
#include "trace/schema/launchers.h"

namespace clwatch::job {
namespace {

// These keep a merge within about 500 MB, whatever the snapshots claim.
constexpr size_t kMaxRestoredMembers = 1'250'000, kMaxRestoredOperations = 600'000;
constexpr size_t kMaxRestoredStacks = 65536, kMaxRestoredLaunches = 32, kMaxDimensions = 3;
constexpr size_t kMaxRestoredText = 400;

Nanos SaneSpan(Nanos span) {
  constexpr Nanos kTenYears = 10 * 365 * 86400 * kSecond;
  return std::clamp<Nanos>(span, 0, kTenYears);
}

std::string BriefCopy(std::string_view text) {
  return std::string(text.substr(0, kMaxRestoredText));
}

std::vector<uint64_t> DimensionsOf(Packed<uint64_t> packed) {
  std::vector<uint64_t> sizes;
  for (const uint64_t size : packed) {
    if (sizes.size() == kMaxDimensions) break;
    sizes.push_back(size);
  }
  return sizes;
}

std::shared_ptr<const Variant> VariantNamed(std::string_view name) {
  auto variant = std::make_shared<Variant>();
  variant->name = name;
  variant->source = std::make_shared<Source>();
  return variant;
}

collective::Occupation OccupationFrom(const rec::RankSnapshot::Occupation& record,
                                      const Process& process) {
  collective::Occupation occupation{.long_call = InfoOf(record.call).api,
                                    .call_stack = process.StackOf(record.call_stack),
                                    .last_progress = TimeAgo(process, record.progress_ago)};
  if (record.command == 0) return occupation;
  const bool is_launch = !record.kernel.empty();
  occupation.long_work = {
      record.command, BriefCopy(record.name), is_launch ? VariantNamed(record.kernel) : nullptr,
      is_launch && record.may_have_partners, process.StackOf(record.work_stack)};
  return occupation;
}

}  // namespace

Nanos TimeAgo(const Process& process, Nanos ago) {
  return ago <= 0 ? 0 : std::max<Nanos>(1, Elapsed(ago - 1, process.now));
}

RestoredJob::RestoredJob(const std::vector<HostReport>& hosts, const Roster& roster,
                         bool own_clocks)
    : roster_(roster) {
  job_.id = roster.id;
  std::set<int64_t> present;
  std::vector<Seat> seats;
  for (const ListedRank& rank : roster.ranks) {
    AddProcess(hosts[rank.host], rank);
    AddMembers(processes_.back(), rank.snapshot, own_clocks, seats);
    present.insert(rank.snapshot.rank);
  }
  job_.lacks_ranks = std::ssize(present) < roster.size;
  // The waiting calls make the series that matter, and the rest is added only to those.
  for (const Seat& seat : seats) AddCalls(seat, /*waiting=*/true);
  for (const Seat& seat : seats) AddCalls(seat, /*waiting=*/false);
  AddPositions(seats);
}

StackRef RestoredJob::Shared(Packed<rec::ScriptFrame> frames) {
  if (const auto known = stacks_.find(frames.bytes); known != stacks_.end()) return known->second;
  if (frames.empty() || stacks_.size() == kMaxRestoredStacks) return nullptr;
  return stacks_[frames.bytes] = ScriptStack(frames);
}

void RestoredJob::AddProcess(const HostReport& host, const ListedRank& rank) {
  const rec::RankSnapshot& snapshot = rank.snapshot;
  Process& process = processes_.emplace_back();
  process.index = job_.processes.size();
  job_.processes.push_back(&process);
  process.pid = snapshot.pid;
  process.host = BriefCopy(host.name);
  if (snapshot.launcher_rank >= 0) {
    process.environment = {
        std::string(kLaunchers[0].rank) + "=" + std::to_string(snapshot.launcher_rank),
        std::string(kLaunchers[0].size) + "=" + std::to_string(snapshot.launcher_size)};
  }
  process.now = rank.now;
  now_ = std::max(now_, process.now);
  process.started = TimeAgo(process, snapshot.started_ago);
  if (snapshot.ended) process.end = snapshot.end;
  process.settings.stall_after = std::max(SaneSpan(snapshot.stall_after), kMillisecond);
  process.settings.wait_limit = SaneSpan(snapshot.wait_limit);
  process.settings.rank_wait_limit = SaneSpan(snapshot.rank_wait_limit);
  process.tick_time = TimeAgo(process, snapshot.tick_ago);
  process.tick.observer_age = SaneSpan(snapshot.observer_age);
  process.tick.observer_in_driver = snapshot.observer_in_driver;
  process.exiting_since = TimeAgo(process, snapshot.exiting_ago);
  process.last_loss = TimeAgo(process, snapshot.loss_ago);
  process.losses = process.last_loss != 0 ? 1 : 0;
  process.dropped_until = TimeAgo(process, snapshot.dropped_ago);
  process.untracked = snapshot.untracked ? 1 : 0;

  for (const rec::NamedStack& stack : snapshot.stacks) {
    if (process.stacks.size() == StackTable::kMaxStacks) break;
    process.stacks.emplace(process.stacks.size() + 1, Shared(stack.frames));
  }
  if (!snapshot.phase.empty())
    process.phases[process.pid] = std::make_shared<std::string>(BriefCopy(snapshot.phase));
  if (!snapshot.place.empty()) {
    process.seen_threads = {
        {{process.pid}, 1, BriefCopy(snapshot.place), process.StackOf(snapshot.place_stack)}};
    process.threads_seen_at = TimeAgo(process, snapshot.seen_ago);
  }
  if (const auto exception = Decode<rec::Exception>(snapshot.exception); !exception.type.empty()) {
    const StackRef stack = Shared(exception.frames);
    process.exception = {BriefCopy(exception.type), BriefCopy(exception.text),
                         stack ? stack : ScriptStack({}), process.now};
  }
  process.restored = std::make_shared<collective::RestoredRank>(
      collective::RestoredRank{snapshot.rank, OccupationFrom(snapshot.occupation, process)});
  AddKernels(process, snapshot);
}

void RestoredJob::AddKernels(const Process& process, const rec::RankSnapshot& snapshot) {
  size_t kernels = 0;
  for (const rec::RankKernel& kernel : snapshot.kernels) {
    if (++kernels > kMaxKernelsCompared + 1) return;
    collective::LaunchHistory::OfKernel history;
    for (const rec::RankKernel::Launch& launch : kernel.latest) {
      whole_ = whole_ && ++operations_ <= kMaxRestoredOperations;
      if (history.latest.size() == kMaxRestoredLaunches || !whole_) break;
      const Shape shape{.api = InfoOf(launch.api).api,
                        .stack = launch.stack,
                        .global = DimensionsOf(launch.global),
                        .local = DimensionsOf(launch.local)};
      std::shared_ptr<const Shape> last =
          history.latest.empty() ? nullptr : history.latest.back().shape;
      if (!last || last->stack != shape.stack || last->global != shape.global ||
          last->local != shape.local)
        last = std::make_shared<Shape>(shape);
      auto& scalars =
          history.latest.emplace_back(collective::LaunchHistory::Launch{last, launch.command})
              .scalars;
      size_t index = 0;
      for (auto next = launch.scalars.begin();
           next != launch.scalars.end() && index < scalars.size(); ++next)
        scalars[index++] = *next;
    }
    history.count = std::clamp<uint64_t>(kernel.count, history.latest.size(), INT64_MAX);
    launches_[process].Restore(std::string(kernel.name), std::move(history));
  }
}

void RestoredJob::AddMembers(const Process& process, const rec::RankSnapshot& snapshot,
                             bool own_clocks, std::vector<Seat>& seats) {
  using Flag = rec::RankMember::Flag;
  for (const std::string_view bytes : snapshot.members) {
    const auto key = Decode<uint64_t>(bytes);
    const size_t number = numbers_.try_emplace(key, numbers_.size() + 1).first->second;
    if (!roster_.awaited.contains(key)) continue;
    const auto record = Decode<rec::RankMember>(bytes);
    if (record.rank >= record.size || record.size > collective::kMaxRanks) continue;
    whole_ = whole_ && seats.size() < kMaxRestoredMembers;
    if (!whole_) return;
    collective::Communicator*& communicator = by_key_[key];
    if (communicator == nullptr) {
      job_.communicators.push_back(std::make_unique<collective::Communicator>(
          collective::Communicator{key, record.size, number}));
      communicator = job_.communicators.back().get();
    }
    const auto has = [&](Flag flag) { return (record.flags & flag) != 0; };
    const auto [place, added] = communicator->members.try_emplace(
        record.rank,
        collective::Member{.process = &process,
                           .communicator = communicator,
                           .rank = record.rank,
                           .job_rank = snapshot.rank,
                           .joined = own_clocks ? TimeAgo(process, record.joined_ago) : 0,
                           .left = has(Flag::kLeft),
                           .error = record.error,
                           .library_failed = has(Flag::kLibraryFailed),
                           .trimmed = has(Flag::kTrimmed),
                           .position_kept = has(Flag::kPositionKept),
                           .positions_omitted = has(Flag::kPositionsOmitted)});
    if (added) seats.push_back({&place->second, record.positions, record.calls});
  }
}

void RestoredJob::AddCalls(const Seat& seat, bool waiting) {
  using collective::Operation;
  using Flag = rec::RankCall::Flag;
  collective::Member& member = *seat.member;
  collective::Communicator& communicator = *member.communicator;
  const Process& process = *member.process;
  for (const rec::RankCall& call : seat.calls) {
    const auto has = [&](Flag flag) { return (call.flags & flag) != 0; };
    if (has(Flag::kWaiting) != waiting || !IsCollectiveApi(call.api) || call.sequence == 0 ||
        call.state > static_cast<uint8_t>(Operation::State::kFailed))
      continue;
    const std::optional<collective::Series> series = SeriesOf(call.api, member, call.peer);
    if (!series) continue;
    const bool in_round =
        waiting || (has(Flag::kLaunched) && communicator.progress.contains(*series));
    if (!in_round && !has(Flag::kLatest)) continue;
    whole_ = whole_ && ++operations_ <= kMaxRestoredOperations;
    if (!whole_) return;
    const auto operation = std::make_shared<Operation>(
        Operation{.member = &member,
                  .series = *series,
                  .participant = ParticipantOf(call.api, member, *series),
                  .api = call.api,
                  .detail = {.sequence = call.sequence,
                             .count = call.count,
                             .type = call.type,
                             .op = call.op,
                             .peer = call.peer,
                             .graph_launch = has(Flag::kInGraph) ? 1U : 0U},
                  .command = call.command,
                  .stack = process.StackOf(call.stack),
                  .followed = has(Flag::kFollowed),
                  .state = static_cast<Operation::State>(call.state),
                  .launched = TimeAgo(process, call.launched_ago),
                  .polled = TimeAgo(process, call.polled_ago),
                  .since = TimeAgo(process, call.since_ago),
                  .transfer_limit = SaneSpan(call.transfer_limit)});
    if (waiting) member.open.push_back(operation);
    if (has(Flag::kLatest)) member.latest = operation;
    if (!in_round) continue;
    auto& round = communicator.progress[*series].rounds[call.sequence];
    if (!round)
      round = std::make_shared<collective::Round>(
          collective::Round{&communicator, *series, call.sequence});
    round->participants.emplace(operation->participant, operation);
    round->last_activity = std::max(round->last_activity, operation->since);
    operation->round = round;
  }
}

// Each series asks its participants, since a run of positions may span far more than are awaited.
void RestoredJob::AddPositions(const std::vector<Seat>& seats) {
  using collective::Series;
  std::unordered_map<const collective::Member*, Packed<rec::SeriesPosition>> of_messages;
  const auto note = [](collective::Communicator::Progress& progress, uint32_t participant,
                       const rec::SeriesPosition& at) {
    progress.called[participant] = at.sequence;
    progress.joined_by_all = std::max(progress.joined_by_all, at.joined_by_all);
  };
  for (const Seat& seat : seats) {
    auto& all = seat.member->communicator->progress;
    size_t count = 0;
    for (const rec::SeriesPosition& at : seat.positions) {
      whole_ = whole_ && ++count <= kMaxPositions;
      if (!whole_) return;
      const auto kind = static_cast<Series::Kind>(at.kind);
      if (kind == Series::Kind::kMessages) {
        of_messages.emplace(seat.member, seat.positions);
      } else if (const auto found = all.find({.kind = kind, .call = at.call}); found != all.end()) {
        note(found->second, seat.member->rank, at);
      }
    }
  }
  for (const auto& communicator : job_.communicators) {
    for (auto& [series, progress] : communicator->progress) {
      if (series.kind != Series::Kind::kMessages) continue;
      for (const uint32_t end : {Series::kSender, Series::kReceiver}) {
        const auto member = communicator->members.find(series.RankOf(end));
        if (member == communicator->members.end()) continue;
        const bool sends = end == Series::kSender;
        for (const rec::SeriesPosition& at : of_messages[&member->second]) {
          if (static_cast<Series::Kind>(at.kind) == series.kind && at.call == series.call &&
              at.sends == sends && (sends ? series.to : series.from) - at.first_peer < at.peers)
            note(progress, end, at);
        }
      }
    }
  }
}

std::optional<Finding> RestoredJob::StallOf(const Process& process) const {
  const rec::RankSnapshot::Stall& stall = roster_.ranks[process.index].snapshot.stall;
  if (stall.finding.empty()) return std::nullopt;
  std::optional<Finding> finding = Recall(Decode<rec::Announcement>(stall.finding));
  if (!finding) return std::nullopt;
  finding->stall = true;
  if (!IsOwnStall(*finding)) return std::nullopt;
  const Nanos age = SaneSpan(stall.age);
  finding->began = Elapsed(age, process.now);
  finding->family = InfoOf(stall.api).family;
  // What a restatement needs for a headline of its own.
  finding->statement.subject = {stall.is_kernel ? Subject::Kind::kKernel : Subject::Kind::kCommand,
                                InfoOf(stall.api).api, BriefCopy(stall.subject), stall.candidates};
  finding->statement.Set("age", Statement::Time{age});
  if (finding->command) {
    auto command = std::make_shared<CommandSnapshot>(*finding->command);
    command->variant = stall.kernel.empty() ? nullptr : VariantNamed(stall.kernel);
    finding->command = std::move(command);
  }
  if (stall.polls || stall.polls_nothing) {
    Inside inside{.polls_nothing = stall.polls_nothing};
    if (stall.polls) inside.waits_for.emplace();
    finding->inside = std::make_shared<Inside>(std::move(inside));
  }
  return finding;
}

}  // namespace clwatch::job
