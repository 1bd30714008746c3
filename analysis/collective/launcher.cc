#include "analysis/collective/launcher.h"

#include "base/text.h"
#include "trace/schema/launchers.h"

namespace clwatch::collective {
namespace {

int64_t NumberIn(const Process& process, std::string_view variable) {
  return ParseNumber<int64_t>(process.Variable(variable)).value_or(-1);
}

}  // namespace

LauncherRank LauncherRankOf(const Process& process) {
  for (const Launcher& launcher : kLaunchers) {
    LauncherRank found{NumberIn(process, launcher.rank), NumberIn(process, launcher.size)};
    if (found.rank < 0) continue;
    found.one_host = found.size > 0 && NumberIn(process, launcher.local_size) == found.size;
    found.cooperative = found.size > 1 && !launcher.size.starts_with("SLURM_");
    return found;
  }
  return {};
}

std::vector<const Process*> SiblingRanksOf(const Process& process,
                                           const std::vector<const Process*>& all) {
  std::vector<const Process*> siblings;
  const LauncherRank own = LauncherRankOf(process);
  if (own.rank < 0) return siblings;
  for (const Process* other : all) {
    if (other->parent_pid != process.parent_pid || other->host != process.host) continue;
    const LauncherRank its = LauncherRankOf(*other);
    const bool earlier_run = other->end && other->now < process.started;
    if (its.rank >= 0 && its.rank != own.rank && its.size == own.size && !earlier_run)
      siblings.push_back(other);
  }
  return siblings;
}

}  // namespace clwatch::collective
