#include "watchdog/job/own_ranks.h"

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/job/pieces.h"
#include "base/clock.h"
#include "report/announcement.h"

namespace clwatch::exchange {

Nanos NowOf(const Process& process) {
  if (process.end || process.uptime == 0) return process.now;
  return std::max(process.now, process.started + MonotonicNow() - process.uptime);
}

void AddLargeNote(WatchedProcess& watched, RecordType type, const std::string& payload) {
  const Nanos now = NowOf(watched.process());
  for (std::string& piece : job::SplitIntoPieces(payload))
    watched.AddNote(type, std::move(piece), now);
}

std::vector<WatchedProcess*> OwnRanks::Living() const {
  std::vector<WatchedProcess*> living;
  for (WatchedProcess& watched : processes_.all()) {
    if (!watched.peer() && source_.RankOf(watched.process()).JobSize() > 1)
      living.push_back(&watched);
  }
  return living;
}

void OwnRanks::Refresh() {
  std::set<int64_t> ranks;
  Nanos first_start = INT64_MAX;
  membership_ = ended_count_ << 32;
  longest_wait_ = 0;
  int64_t size = 0;
  for (const WatchedProcess* watched : Living()) {
    const job::LocalRank rank = source_.RankOf(watched->process());
    ranks.insert(rank.JobRank());
    first_start = std::min(first_start, watched->process().started);
    size = std::max(size, rank.JobSize());
    membership_ += 1 + rank.members.size();
    stall_after_ = watched->process().settings.stall_after;
    const IdleGpuWatch::RankWait* on_host = idle_gpu_.RankWaitOf(watched->process());
    if (!watched->gone() && !watched->killed())
      longest_wait_ = std::max({longest_wait_, rank.WaitAge(), on_host ? on_host->age : 0});
  }
  // An elastic launcher may give this host other ranks in its next attempt.
  for (const std::string& bytes : ended_) {
    const auto snapshot = Decode<rec::RankSnapshot>(bytes);
    if (size == 0 || snapshot.now >= first_start) ranks.insert(snapshot.rank);
  }
  spread_ = std::ssize(ranks) < (size != 0 ? size : last_job_size_);
}

std::string OwnRanks::Capture(const WatchedProcess& watched, job::CaptureOptions options) const {
  const Process& process = watched.process();
  job::LocalRank rank = source_.RankOf(process);
  options.now = NowOf(process);
  if (options.identity_only) return CaptureRank(rank, options);

  Symbolizer& symbolizer = announcer_.renderer().symbolizer();
  if (rank.stall != nullptr && announcer_.IsIgnored(*rank.stall)) rank.stall = nullptr;
  // Symbols take a while to read, which the end of a job that has not stalled should not wait for.
  const bool with_symbols =
      !process.end || rank.stall != nullptr || watched.killed() || rank.Waits();
  options.name_frames = [&symbolizer, with_symbols](const StackRef& stack) {
    return with_symbols || !stack->script.empty() ? NameFrames(stack, symbolizer)
                                                  : std::vector<NamedLine>();
  };
  options.word = [name = options.name_frames](const Finding& finding) {
    return EncodeForOtherHosts(finding, name);
  };
  if (const IdleGpuWatch::RankWait* wait = process.end ? nullptr : idle_gpu_.RankWaitOf(process)) {
    options.host_wait = wait->thread;
    options.host_wait_seen = options.now - (MonotonicNow() - wait->seen_at);
  }
  return CaptureRank(rank, options);
}

void OwnRanks::OnEnded(WatchedProcess& watched) {
  constexpr size_t kMaxEnded = 128;
  const int64_t size = watched.peer() ? 0 : source_.RankOf(watched.process()).JobSize();
  if (size <= 1) return;
  last_job_size_ = size;
  ++ended_count_;
  if (ended_.size() == kMaxEnded) ended_.pop_front();
  AddLargeNote(watched, RecordType::kRankSnapshot, ended_.emplace_back(Capture(watched, {})));
}

}  // namespace clwatch::exchange
