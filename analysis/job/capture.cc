#include "analysis/job/capture.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>

#include "analysis/collective/launcher.h"
#include "analysis/collective/occupation.h"
#include "analysis/collective/waits.h"
#include "analysis/findings/inside.h"
#include "analysis/host/last_words.h"
#include "analysis/model/times.h"
#include "base/hash.h"
#include "trace/schema/host.h"
#include "trace/schema/job.h"

namespace clwatch::job {
namespace {

using collective::Member;
using collective::Operation;
using collective::Series;

// Ranks that differ may get through a few more calls before they stick.
constexpr size_t kRecentCalls = 16;
constexpr size_t kQueuedCalls = 8, kMaxLaunchesInFlight = 16;
constexpr size_t kMaxTextSize = 400;

class RankWriter {
 public:
  RankWriter(const LocalRank& rank, const CaptureOptions& options)
      : rank_(rank),
        process_(*rank.process),
        options_(options),
        now_(process_.end ? process_.now
                          : std::max({process_.now, options.now, process_.threads_seen_at})),
        stacks_(options.name_frames) {}

  std::string Write() {
    const collective::LauncherRank launcher = collective::LauncherRankOf(process_);
    rec::RankSnapshot snapshot{.id = static_cast<uint32_t>(process_.index),
                               .pid = process_.pid,
                               .rank = rank_.JobRank(),
                               .launcher_rank = launcher.rank,
                               .launcher_size = launcher.size,
                               .now = now_,
                               .started_ago = Ago(process_.started),
                               .ended = process_.end.has_value(),
                               .end = process_.end.value_or(rec::End{})};
    if (launcher.cooperative)
      snapshot.launch =
          Hash(std::to_string(launcher.size).append(process_.Variable("SLURM_JOB_ID")));
    if (!options_.identity_only) ChooseRecentCalls();
    Packer<std::string_view> members;
    for (const Member* member : rank_.members) members.Add(EncodeMember(*member));
    snapshot.members = members;
    return options_.identity_only ? Encode(snapshot) : WriteState(snapshot);
  }

 private:
  Nanos Ago(Nanos time) const { return time == 0 ? 0 : 1 + Elapsed(time, now_); }

  static std::string_view Brief(std::string_view text) { return text.substr(0, kMaxTextSize); }

  std::string WriteState(rec::RankSnapshot snapshot) {
    snapshot.stall_after = process_.settings.stall_after;
    snapshot.wait_limit = process_.settings.wait_limit;
    snapshot.rank_wait_limit = process_.settings.rank_wait_limit;
    snapshot.tick_ago = Ago(process_.tick_time);
    snapshot.observer_age = process_.tick.observer_age;
    snapshot.observer_in_driver = process_.tick.observer_in_driver;
    snapshot.exiting_ago = Ago(process_.exiting_since);
    snapshot.loss_ago = process_.losses != 0 ? Ago(std::max<Nanos>(process_.last_loss, 1)) : 0;
    snapshot.dropped_ago = Ago(process_.dropped_until);
    snapshot.untracked = process_.untracked != 0;

    const collective::Occupation occupation = collective::OccupationOf(process_);
    snapshot.occupation = {.call = occupation.long_call,
                           .call_stack = stacks_.Add(occupation.call_stack),
                           .progress_ago = Ago(occupation.last_progress)};
    if (const auto& work = occupation.long_work) {
      snapshot.occupation.command = work->command;
      snapshot.occupation.name = Brief(work->name);
      if (work->variant) snapshot.occupation.kernel = work->variant->name;
      snapshot.occupation.may_have_partners = work->may_have_partners;
      snapshot.occupation.work_stack = stacks_.Add(work->stack);
    }
    if (const PhaseRef& phase = process_.PhaseOf(process_.pid)) snapshot.phase = *phase;
    const auto seen = std::ranges::find_if(
        process_.seen_threads, [](const ThreadGroup& group) { return !group.place.empty(); });
    if (seen != process_.seen_threads.end()) {
      snapshot.place = seen->place;
      snapshot.place_stack = stacks_.Add(seen->stack);
      snapshot.seen_ago = Ago(process_.threads_seen_at);
    }
    const std::string exception = EncodeException();
    snapshot.exception = exception;
    const std::string finding = rank_.stall && options_.word ? options_.word(*rank_.stall) : "";
    if (!finding.empty()) snapshot.stall = StallOf(*rank_.stall, finding);

    std::set<std::string> names(options_.kernels.begin(), options_.kernels.end());
    if (!snapshot.stall.kernel.empty()) names.emplace(snapshot.stall.kernel);
    // A rank that has ended cannot be asked later, and others may be stuck in its last kernel.
    if (process_.end) names.insert(rank_.launches->LatestKernel());
    names.erase("");
    Packer<rec::RankKernel> kernels;
    for (const std::string& name : names) AddKernel(name, kernels);
    snapshot.kernels = kernels;
    snapshot.host_wait = options_.host_wait;
    snapshot.host_wait_ago = Ago(options_.host_wait_seen);
    snapshot.stacks = stacks_.packed();
    return Encode(snapshot);
  }

  std::string EncodeException() const {
    const ScriptException* exception = host::FatalExceptionOf(process_);
    if (exception == nullptr) return "";
    const std::vector<NamedLine> lines =
        options_.name_frames ? options_.name_frames(exception->stack) : exception->stack->script;
    Packer<rec::ScriptFrame> frames;
    for (const NamedLine& line : lines) frames.Add({line.function, line.file, line.line});
    return Encode(rec::Exception{Brief(exception->type), Brief(exception->text), frames});
  }

  rec::RankSnapshot::Stall StallOf(const Finding& finding, std::string_view worded) const {
    const Subject& subject = finding.statement.subject;
    const bool names_kernel = finding.command && finding.command->variant;
    return {.finding = worded,
            .kernel = names_kernel ? std::string_view(finding.command->variant->name) : "",
            .subject = Brief(subject.name),
            .api = subject.api,
            .candidates = subject.count,
            .is_kernel = subject.kind == Subject::Kind::kKernel,
            .polls = finding.inside && finding.inside->waits_for,
            .polls_nothing = finding.inside && finding.inside->polls_nothing,
            .age = process_.AwakeSince(finding.began)};
  }

  void AddKernel(const std::string& name, Packer<rec::RankKernel>& kernels) {
    collective::LaunchHistory::OfKernel history = rank_.launches->Of(process_, name);
    const uint64_t ended = rank_.launches->Of(process_, name, /*last=*/0).count;
    for (; history.count > ended + kMaxLaunchesInFlight; --history.count) history.latest.pop_back();
    Packer<rec::RankKernel::Launch> launches;
    for (const auto& [shape, command, values] : history.latest) {
      Packer<uint64_t> global, local, scalars;
      for (const uint64_t size : shape->global) global.Add(size);
      for (const uint64_t size : shape->local) local.Add(size);
      for (const uint64_t value : values) scalars.Add(value);
      launches.Add({command, shape->api, stacks_.Add(process_.StackOf(shape->stack)), global, local,
                    scalars});
    }
    kernels.Add({name, history.count, launches});
  }

  // The participants that the member is in a series: none, one, or both ends of a message.
  static std::vector<uint32_t> RolesIn(const Series& series, const Member& member) {
    if (series.kind != Series::Kind::kMessages) return {member.rank};
    std::vector<uint32_t> roles;
    if (series.from == member.rank) roles.push_back(Series::kSender);
    if (series.to == member.rank) roles.push_back(Series::kReceiver);
    return roles;
  }

  void ChooseRecentCalls() {
    std::vector<const Operation*> calls;
    for (const Member* member : rank_.members) {
      if (member->latest) calls.push_back(member->latest.get());
      for (const auto& [series, progress] : member->communicator->progress) {
        for (const uint32_t role : RolesIn(series, *member)) {
          size_t taken = 0;
          for (auto next = progress.rounds.rbegin();
               next != progress.rounds.rend() && taken < kRecentCalls; ++next) {
            const auto own = next->second->participants.find(role);
            if (own == next->second->participants.end() || !own->second->over()) continue;
            ++taken;
            if (own->second != member->latest) calls.push_back(own->second.get());
          }
        }
      }
    }
    // A call that is held in a group has not been launched, and is the latest of all.
    std::ranges::stable_sort(calls, std::greater(), [](const Operation* each) {
      return each->state == Operation::State::kHeld ? INT64_MAX : each->launched;
    });
    if (calls.size() > kRecentCalls) calls.resize(kRecentCalls);
    for (const Operation* call : calls) recent_[call->member].push_back(call);
  }

  std::string EncodeMember(const Member& member) {
    using Flag = rec::RankMember::Flag;
    rec::RankMember record{member.communicator->key, member.rank, member.communicator->size};
    if (options_.identity_only) return Encode(record);
    Packer<rec::SeriesPosition> positions;
    Packer<rec::RankCall> calls;
    const bool omitted = !AddPositions(member, positions) || member.positions_omitted;
    const bool waits = AddCalls(member, calls);
    record.flags =
        (member.left ? Flag::kLeft : 0) | (member.library_failed ? Flag::kLibraryFailed : 0) |
        (member.trimmed ? Flag::kTrimmed : 0) | (member.position_kept ? Flag::kPositionKept : 0) |
        (omitted ? Flag::kPositionsOmitted : 0) | (waits ? Flag::kWaiting : 0);
    record.error = member.error;
    record.positions = positions;
    record.calls = calls;
    if (process_.end) {
      record.joined_ago = Ago(member.joined);
      record.digest = member.digest;
      record.balance = member.balance;
    }
    return Encode(record);
  }

  // False if some did not fit.
  static bool AddPositions(const Member& member, Packer<rec::SeriesPosition>& packed) {
    std::vector<rec::SeriesPosition> all;
    for (const auto& [series, progress] : member.communicator->progress) {
      for (const uint32_t role : RolesIn(series, member)) {
        const auto called = progress.called.find(role);
        if (called == progress.called.end()) continue;
        const bool sends = series.kind == Series::Kind::kMessages && role == Series::kSender;
        all.push_back({static_cast<uint8_t>(series.kind), series.call, sends,
                       sends ? series.to : series.from, 1, called->second, progress.joined_by_all});
      }
    }
    const auto sort_of = [](const rec::SeriesPosition& each) {
      const bool is_message = each.kind == static_cast<uint8_t>(Series::Kind::kMessages);
      return std::tuple(is_message, each.kind, each.call, each.sends);
    };
    std::ranges::stable_sort(all, {}, sort_of);
    std::vector<rec::SeriesPosition> runs;
    for (const rec::SeriesPosition& next : all) {
      if (!runs.empty() && sort_of(runs.back()) == sort_of(next) &&
          runs.back().sequence == next.sequence &&
          runs.back().first_peer + runs.back().peers == next.first_peer) {
        ++runs.back().peers;
      } else {
        runs.push_back(next);
      }
    }
    for (size_t i = 0; i < std::min(runs.size(), kMaxPositions); ++i) packed.Add(runs[i]);
    return runs.size() <= kMaxPositions;
  }

  // Returns whether any of them waits.
  bool AddCalls(const Member& member, Packer<rec::RankCall>& packed) {
    std::set<const Operation*> waiting, added;
    for (const auto& each : collective::WaitingOperationsOf(member)) waiting.insert(each.get());
    const auto add = [&](const Operation& operation) {
      if (added.insert(&operation).second)
        packed.Add(CallOf(operation, waiting.contains(&operation)));
    };
    for (size_t i = 0; i < std::min(member.open.size(), collective::kMaxScannedOperations); ++i) {
      const Operation& operation = *member.open[i];
      if (i < kQueuedCalls || waiting.contains(&operation) ||
          operation.launch == member.open.front()->launch)
        add(operation);
    }
    for (const Operation* operation : recent_[&member]) add(*operation);
    return !waiting.empty();
  }

  rec::RankCall CallOf(const Operation& operation, bool waiting) {
    using Flag = rec::RankCall::Flag;
    const Member& member = *operation.member;
    const rec::Collective& detail = operation.detail;
    const bool refused = operation.state == Operation::State::kFailed && operation.round.expired();
    const bool launched = operation.state != Operation::State::kHeld && !refused;
    // The time for which the process was stopped is taken out here.
    const Nanos since =
        waiting ? process_.now - process_.AwakeSince(std::max(operation.since, member.progress))
                : operation.since;
    return {.api = operation.api,
            .flags = static_cast<uint8_t>((waiting ? Flag::kWaiting : 0) |
                                          (&operation == member.latest.get() ? Flag::kLatest : 0) |
                                          (launched ? Flag::kLaunched : 0) |
                                          (operation.followed ? Flag::kFollowed : 0) |
                                          (detail.graph_launch != 0 ? Flag::kInGraph : 0)),
            .state = static_cast<uint8_t>(operation.state),
            .sequence = detail.sequence,
            .count = detail.count,
            .type = detail.type,
            .op = detail.op,
            .peer = detail.peer,
            .command = operation.command,
            .stack = stacks_.Add(operation.stack),
            .launched_ago = Ago(operation.launched),
            .since_ago = Ago(since),
            .polled_ago = operation.state == Operation::State::kPolled ? Ago(operation.polled) : 0,
            .transfer_limit = waiting ? collective::TransferLimitOf(operation) : 0};
  }

  const LocalRank& rank_;
  const Process& process_;
  const CaptureOptions& options_;
  const Nanos now_;
  StackTable stacks_;
  std::map<const Member*, std::vector<const Operation*>> recent_;
};

const Member* WidestOf(const std::vector<const Member*>& members) {
  if (members.empty()) return nullptr;
  return std::ranges::max(members, {}, [](const Member* each) { return each->communicator->size; });
}

}  // namespace

int64_t LocalRank::JobSize() const {
  const collective::LauncherRank launcher = collective::LauncherRankOf(*process);
  const Member* widest = WidestOf(members);
  return std::max<int64_t>(launcher.cooperative ? launcher.size : 0,
                           widest != nullptr ? widest->communicator->size : 0);
}

int64_t LocalRank::JobRank() const {
  const Member* widest = WidestOf(members);
  return widest != nullptr ? widest->job_rank : collective::LauncherRankOf(*process).rank;
}

bool LocalRank::Waits() const {
  return std::ranges::any_of(
      members, [](const Member* each) { return !collective::WaitingOperationsOf(*each).empty(); });
}

Nanos LocalRank::WaitAge() const {
  Nanos age = 0;
  for (const Member* member : members) {
    for (const auto& operation : collective::WaitingOperationsOf(*member))
      age = std::max(age, process->AwakeSince(std::max(operation->since, member->progress)));
  }
  return age;
}

bool IsOwnStall(const Finding& finding) {
  return finding.stall && !finding.merged &&
         (finding.kind == FindingKind::kKernelHang || finding.kind == FindingKind::kTransferHang ||
          finding.kind == FindingKind::kHostStall);
}

bool IsStallOfRanks(const Finding& finding) {
  return finding.Has(KindInfo::kOfRanks) && !finding.merged &&
         (finding.stall || finding.kind == FindingKind::kCollectiveHang);
}

std::string CaptureRank(const LocalRank& rank, const CaptureOptions& options) {
  return RankWriter(rank, options).Write();
}

}  // namespace clwatch::job
