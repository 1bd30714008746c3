#include "watchdog/verdict/announcer.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "analysis/job/capture.h"
#include "cli/terminal.h"
#include "report/process_summary.h"
#include "trace/schema/outside.h"
#include "watchdog/say.h"

namespace clwatch {

bool Announcer::IsOurs(const Finding& finding) const {
  const WatchedProcess* watched = processes_.Find(finding.process);
  return watched ? !watched->peer() : processes_.own_seen() != 0;
}

bool Announcer::IsIgnored(const Finding& finding) {
  return options_.ignores.Match(finding, renderer_.symbolizer());
}

void Announcer::CountIgnored(const Finding& finding) {
  standing_.erase(finding.id);
  ignored_.insert(finding.id);
  WatchedProcess* watched = processes_.Find(finding.process);
  if (!watched) return;
  // A report that is not told to ignore it must show it, also after --max-trace.
  if (!finding.merged) watched->StoreFinding(finding);
  const bool has_own_command = finding.command && (!finding.merged || finding.merged->culprit_here);
  if (finding.IsLiveStall() && has_own_command) {
    watched->AddNote(RecordType::kExcused, Encode(rec::Excused{finding.command->id}));
  }
}

void Announcer::Announce(const Finding& finding) {
  ++announced_;
  ignored_.erase(finding.id);
  standing_.erase(finding.id);
  // What this host had to say by itself, while the others were out of reach, is superseded.
  if (finding.merged) {
    for (const uint64_t id : std::exchange(of_ranks_, {})) standing_.erase(id);
  }
  if (!finding.resolved) standing_[finding.id] = finding.severity;
  if (job::IsStallOfRanks(finding) && !finding.resolved) {
    of_ranks_.insert(finding.id);
  } else {
    of_ranks_.erase(finding.id);
  }

  WatchedProcess* watched = processes_.Find(finding.process);
  const TextStyle style{.color = cli::UseColor(STDERR_FILENO),
                        .name_process = processes_.own_seen() > 1 || finding.merged,
                        .rank = watched ? RankOf(watched->process()) : std::nullopt};
  constexpr size_t kMaxInFull = 20;
  const bool brief = finding.severity == Severity::kNote ||
                     (watched && !finding.IsLiveStall() &&
                      ++shown_in_full_[watched->process()][finding.kind] > kMaxInFull);
  if (!finding.merged || finding.merged->announced_here) {
    SayRendered(brief ? renderer_.Headline(finding, style) : renderer_.Text(finding, style));
    has_printed_ = true;
  } else if (finding.IsLiveStall() && options_.on_hang != OnHang::kWait) {
    Say("the job hangs; the finding is in the output of host " + finding.merged->announcer);
    other_host_due_ = MonotonicNow() + 500 * kMillisecond;
  }

  if (watched) {
    // The verdict of a job is in the notes already.
    if (!finding.merged) watched->StoreFinding(finding);
    watched->SyncTrace();
  }
  unstored_.push_back({disk_.NewBarrier(), hooks_.enabled() ? renderer_.Json(finding) : "",
                       watched ? watched->files().folder : options_.out});
}

void Announcer::RunHooks() {
  for (; !unstored_.empty() && unstored_.front().stored.Passed(); unstored_.pop_front()) {
    Unstored& next = unstored_.front();
    if (hooks_.enabled()) hooks_.Run(std::move(next.json), std::move(next.trace));
  }
}

bool Announcer::Stands(Severity severity) const {
  return std::ranges::any_of(standing_,
                             [severity](const auto& entry) { return entry.second <= severity; });
}

}  // namespace clwatch
