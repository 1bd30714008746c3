#include "analysis/stalls/ranking.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>

#include "analysis/opencl_c/kernel_signature.h"

namespace clwatch {
namespace {

constexpr size_t kMaxRanked = 1000;
constexpr size_t kMaxCompared = 64;     // Shapes of one kernel.
constexpr size_t kMaxSourceReads = 64;  // Each takes milliseconds.

// A suspect loop outweighs changed arguments, since it takes a loop for an argument to do harm.
constexpr int kNeverCompleted = 10, kSuspectSource = 8, kChanged = 4, kNewSize = 3;
constexpr int kMostForMoreChanges = 2;
// A hint is a guess. One that an equal launch has proved wrong only breaks a tie.
constexpr int kRefutedSource = 1;

struct Suspect {
  const Command* command;
  Precedents::Match match;
  bool suspect_source = false;
  bool depends_on_data = false;  // Its suspect loop may end for some data and not for other.

  int Weight() const {
    const bool refuted = match.equal != nullptr && !depends_on_data;
    int weight = !suspect_source ? 0 : refuted ? kRefutedSource : kSuspectSource;
    if (!command->shape->variant) return weight;
    if (!match.kernel_has_run) return weight + kNeverCompleted;
    if (!match.at_this_size) return weight + kNewSize;
    if (match.changed == 0) return weight;
    return weight + kChanged + std::min(std::popcount(match.changed) - 1, kMostForMoreChanges);
  }

  Statement Grounds() const {
    if (!command->shape->variant) return {};
    std::vector<Statement> grounds;
    if (!match.kernel_has_run || !match.at_this_size) {
      grounds.push_back(
          {"grounds.never-completed"_phrase, {{"other_sizes", match.kernel_has_run}}});
    } else if (match.changed != 0) {
      grounds.push_back(
          {"grounds.new-values"_phrase,
           {{"count", std::popcount(match.changed)}, {"index", std::countr_zero(match.changed)}}});
    }
    if (suspect_source) grounds.emplace_back("grounds.suspect-source"_phrase);
    if (grounds.empty()) return {};
    return {"grounds.all"_phrase, {{"grounds", std::move(grounds)}}};
  }
};

// Hints may depend on the arguments, so a launch with new ones gets a reading of its own.
void ReadSources(std::vector<Suspect>& suspects) {
  std::map<std::pair<const Variant*, uint64_t>, std::vector<SourceHint>> read;
  for (const bool own_arguments : {false, true}) {
    for (Suspect& suspect : suspects) {
      const Command& command = *suspect.command;
      const Variant* variant = command.shape->variant.get();
      if (variant == nullptr || (own_arguments && suspect.match.changed == 0)) continue;
      const std::pair key(variant, own_arguments ? command.arguments.Fingerprint() : 0);
      if (!read.contains(key) && read.size() < kMaxSourceReads) {
        read[key] = HintsFor(*variant, own_arguments ? command.arguments : Arguments{});
      }
      const auto found = read.find(key);
      if (found == read.end()) continue;
      for (const SourceHint& hint : found->second) {
        using enum SourceHint::Kind;
        suspect.suspect_source |= hint.kind != kRetry;
        suspect.depends_on_data |= hint.kind == kFloatRetry || hint.kind == kSpin;
      }
    }
  }
}

}  // namespace

Precedents::Precedents(const Process& process) {
  for (const auto& shape : process.shapes) {
    if (shape->variant && shape->completed != 0) {
      completed_[shape->variant.get()].push_back(shape.get());
    }
  }
}

Precedents::Match Precedents::Of(const Command& command) const {
  const Shape& own = *command.shape;
  Match match;
  const auto compare = [&](const Shape& shape) {
    match.kernel_has_run = true;
    if (shape.global != own.global) return;
    // Totals tell that it completed at this size, but not with which arguments.
    if (shape.last_good == 0) return void(match.at_this_size = true);
    const uint64_t changed =
        command.arguments.ValuesThatDiffer(shape.last_good_arguments) & ~shape.varying;
    if (!match.at_this_size || std::popcount(changed) < std::popcount(match.changed)) {
      match.changed = changed;
    }
    match.at_this_size = true;
    if (changed == 0 && match.equal == nullptr) match.equal = &shape;
  };
  if (own.completed != 0) {
    compare(own);
  } else if (const auto found = completed_.find(own.variant.get()); found != completed_.end()) {
    const std::vector<const Shape*>& shapes = found->second;
    for (size_t i = 0; i < std::min(shapes.size(), kMaxCompared); ++i) {
      compare(*shapes[shapes.size() - 1 - i]);
    }
  }
  return match;
}

std::vector<CommandRef> RankCandidates(const Process& process,
                                       const std::vector<const Command*>& candidates) {
  const Precedents precedents(process);
  std::vector<Suspect> suspects;
  suspects.reserve(candidates.size());
  for (const Command* command : candidates) suspects.push_back({command, precedents.Of(*command)});
  ReadSources(suspects);
  std::ranges::stable_sort(suspects, std::greater(), &Suspect::Weight);

  std::vector<CommandRef> ranked;
  for (const Suspect& suspect : suspects) {
    if (ranked.size() == kMaxRanked) break;
    auto snapshot = std::make_shared<CommandSnapshot>(*Snapshot(process, *suspect.command));
    snapshot->grounds = suspect.Grounds();
    ranked.push_back(std::move(snapshot));
  }
  return ranked;
}

}  // namespace clwatch
