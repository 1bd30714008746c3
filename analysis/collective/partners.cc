#include "analysis/collective/partners.h"

#include <algorithm>
#include <optional>

#include "analysis/findings/inside.h"

namespace clwatch::collective {
namespace {

using PastLaunch = LaunchHistory::Launch;
using KernelHistory = LaunchHistory::OfKernel;

constexpr size_t kKeptLaunches = 16, kMaxKernelHistories = 2048;

// Addresses differ from rank to rank, so a value of their size counts only if its type is known.
void SetPastLaunch(PastLaunch& launch, const Command& command) {
  launch.shape = command.shape;
  launch.command = command.id;
  launch.scalars = {};
  const auto& slots = command.arguments.slots;
  for (size_t i = 0; i < std::min(slots.size(), launch.scalars.size()); ++i) {
    const bool is_number = (command.shape->variant->number_parameters >> i & 1) != 0;
    if (slots[i].kind == Arguments::Kind::kValue &&
        (is_number ? slots[i].size <= 8 : slots[i].size == 4))
      launch.scalars[i] = slots[i].bits;
  }
}

bool HasWholeHistory(const Process& process) {
  return process.losses == 0 && process.dropped_until == 0 && process.untracked == 0;
}

struct LaunchDifference {
  uint64_t number = 0;
  Statement what;
  StackRef stack;  // Of the other rank's launch.
};

// Only what agreed at first counts, since one argument is usually the rank itself.
std::optional<LaunchDifference> FirstDifference(const KernelHistory& ours,
                                                const KernelHistory& theirs, const Process& peer) {
  const PastLaunch *our_first = nullptr, *their_first = nullptr;
  const auto same_sizes = [](const PastLaunch& one, const PastLaunch& other) {
    return one.shape->global == other.shape->global && one.shape->local == other.shape->local;
  };
  const auto sizes = [](const Shape& shape) {
    return DescribeSizes(shape.api, shape.global, shape.local);
  };
  for (uint64_t number = ours.count - ours.latest.size() + 1; number <= ours.count; ++number) {
    const PastLaunch *our = ours.Find(number), *their = theirs.Find(number);
    if (our == nullptr || their == nullptr) continue;
    if (our_first == nullptr) {
      our_first = our;
      their_first = their;
    }
    if (same_sizes(*our_first, *their_first) && !same_sizes(*our, *their)) {
      return LaunchDifference{number,
                              {"partners.sizes"_phrase,
                               {{"ours", sizes(*our->shape)}, {"theirs", sizes(*their->shape)}}},
                              peer.StackOf(their->shape->stack)};
    }
    for (size_t i = 0; i < our->scalars.size(); ++i) {
      if (our_first->scalars[i] != their_first->scalars[i] || our->scalars[i] == their->scalars[i])
        continue;
      return LaunchDifference{
          number,
          {"partners.scalar"_phrase,
           {{"index", i}, {"ours", our->scalars[i]}, {"theirs", their->scalars[i]}}},
          peer.StackOf(their->shape->stack)};
    }
  }
  return std::nullopt;
}

// Whether our rank in turn lacks just the launch that the peer is stuck in.
bool IsInItsPlace(LaunchHistories& histories, const Process& own, const Process& peer,
                  const Occupation::Work& stuck) {
  if (!stuck.may_have_partners) return false;
  const std::string& name = stuck.variant->name;
  const uint64_t ours = histories[own].Of(own, name).count;
  return ours != 0 && histories[peer].Of(peer, name, stuck.command).count == ours + 1;
}

}  // namespace

const PastLaunch* LaunchHistory::OfKernel::Find(uint64_t number) const {
  const bool kept = number <= count && count - number < latest.size();
  return kept ? &latest[latest.size() - 1 - (count - number)] : nullptr;
}

void LaunchHistory::Add(const Command& command) {
  const Variant& variant = *command.shape->variant;
  Ring** found = by_variant_.Find(variant.id);
  if (found == nullptr) {
    if (by_name_.size() == kMaxKernelHistories && !by_name_.contains(variant.name)) return;
    if (by_variant_.size() == kMaxKernelHistories) by_variant_.clear();
    found = &(by_variant_[variant.id] = &by_name_[variant.name]);
  }
  Ring& ring = **found;
  latest_ = &ring;
  ++ring.count;
  if (ring.latest.size() < kKeptLaunches) return SetPastLaunch(ring.latest.emplace_back(), command);
  SetPastLaunch(ring.latest[std::exchange(ring.oldest, (ring.oldest + 1) % kKeptLaunches)],
                command);
}

std::string LaunchHistory::LatestKernel() const {
  for (const auto& [name, kernel] : by_name_) {
    if (&kernel == latest_) return name;
  }
  return "";
}

KernelHistory LaunchHistory::Of(const Process& process, const std::string& kernel,
                                uint64_t last) const {
  const auto found = by_name_.find(kernel);
  OfKernel launches;
  if (found != by_name_.end()) {
    const Ring& ring = found->second;
    launches.count = ring.count;
    for (size_t i = 0; i < ring.latest.size(); ++i)
      launches.latest.push_back(ring.latest[(ring.oldest + i) % ring.latest.size()]);
  }
  for (; process.restored && !launches.latest.empty() && launches.latest.back().command > last;
       launches.latest.pop_back()) {
    --launches.count;
  }
  std::vector<const Command*> in_flight;
  for (const auto& queue : process.queues) {
    for (const Command* each = queue->first; each != nullptr; each = each->next) {
      if (each->id <= last && MayHavePartners(*each) && each->shape->variant->name == kernel)
        in_flight.push_back(each);
    }
  }
  std::ranges::sort(in_flight, {}, &Command::id);
  for (const Command* each : in_flight) SetPastLaunch(launches.latest.emplace_back(), *each);
  launches.count += in_flight.size();
  return launches;
}

bool LineUpLaunches(LaunchHistories& histories, const MissingRank& own,
                    const std::vector<MissingRank>& peers, Finding& finding) {
  const Process& process = *own.process;
  if (!finding.command || !finding.command->variant || !HasWholeHistory(process)) return false;
  const std::string& name = finding.command->variant->name;
  const KernelHistory ours = histories[process].Of(process, name, finding.command->id);
  // With no earlier launch in step, only a look inside shows that the kernel waits at all.
  if (ours.count < 2 && !(finding.inside && finding.inside->waits_for)) return false;

  std::vector<int64_t> missing;
  std::optional<LaunchDifference> first;
  const MissingRank* differing = nullptr;
  std::vector<std::pair<size_t, std::shared_ptr<const Variant>>> also_stuck;
  for (const MissingRank& peer : peers) {
    const Process& other = *peer.process;
    if (!HasWholeHistory(other)) continue;
    const KernelHistory theirs = histories[other].Of(other, name);
    std::optional<LaunchDifference> difference;
    if (theirs.count + 1 >= ours.count) difference = FirstDifference(ours, theirs, other);
    const std::optional<Occupation::Work> work = OccupationOf(other).long_work;
    bool is_stuck = work && work->variant && work->variant->name == name;
    if (theirs.count + 1 == ours.count) {
      if (work && IsInItsPlace(histories, process, other, *work)) {
        is_stuck = true;
        difference = {
            ours.count, {"partners.kernel"_phrase, {{"theirs", work->name}}}, work->stack};
      }
      missing.push_back(peer.rank);
    }
    if (is_stuck) also_stuck.emplace_back(other.index, work->variant);
    if (difference && (!first || difference->number < first->number)) {
      first = std::move(difference);
      differing = &peer;
    }
  }
  if (!first && missing.empty()) return false;

  Statement& headline = finding.statement;
  headline.phrase = first ? "partners.differ"_phrase : "partners.missing"_phrase;
  headline.Set("rank", own.rank);
  headline.Set("number", first ? first->number : ours.count);
  headline.Set("remedy", "partners.advice"_phrase);
  if (first) {
    headline.Set("other", differing->rank);
    headline.Set("difference", first->what);
    finding.related.push_back(
        {{"partners.launched"_phrase, {{"other", differing->rank}}}, first->stack});
  } else {
    headline.Set("count", missing.size());
    headline.Set("missing", Statement::Ranks{std::move(missing)});
  }
  finding.kernels = {finding.command->variant};
  for (const auto& [index, kernel] : also_stuck) {
    finding.speaks_for.push_back(index);
    finding.kernels.push_back(kernel);
  }
  std::ranges::sort(finding.speaks_for);
  return true;
}

}  // namespace clwatch::collective
