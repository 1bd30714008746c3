#include "watchdog/watchdog.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "cli/terminal.h"
#include "trace/schema/outside.h"
#include "trace/store/trim.h"
#include "watchdog/metrics/server.h"
#include "watchdog/say.h"

namespace clwatch {
namespace {

constexpr Nanos kDiscoveryPeriod = 100 * kMillisecond;
constexpr Nanos kLongestRound = 100 * kMillisecond;
// While we read a process's past, a stall in it may be long over. But news cannot wait for ever.
constexpr Nanos kLongestSilence = 2 * kSecond;
constexpr Nanos kMetricsPeriod = 250 * kMillisecond;
constexpr Nanos kHookPatience = 10 * kSecond;
// Ranks that hang alike reach their thresholds a little apart, and the first must not stand alone.
constexpr Nanos kSiblingPatience = 500 * kMillisecond;

}  // namespace

void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Watchdog::Watchdog(WatchOptions options, Discovery discovery)
    : options_(std::move(options)),
      discovery_(std::move(discovery)),
      hooks_(options_.on_finding),
      announced_at_(MonotonicNow()) {
  if (options_.metrics.empty()) return;
  StartMetricsServer(options_.metrics);
  metrics_.emplace(engine_);
}

WatchedProcess* Watchdog::Find(size_t process) {
  const auto found = std::ranges::find(
      watched_, process, [](const WatchedProcess& watched) { return watched.process().index; });
  return found == watched_.end() ? nullptr : &*found;
}

void Watchdog::Discover() {
  discovered_at_ = MonotonicNow();
  for (Sighting& sighting : discovery_.Scan()) {
    WatchedProcess& watched =
        watched_.emplace_back(std::move(sighting), engine_, probes_, options_);
    if (!watched.peer()) ++own_seen_;
  }
  for (WatchedProcess& watched : watched_) {
    if (const auto found = reaped_.find(watched.pid()); found != reaped_.end()) {
      watched.SetWaitStatus(found->second);
    }
  }
  reaped_.clear();
}

// In time order across processes, as the inspector reads them.
bool Watchdog::FeedAll(Nanos until) {
  constexpr int kRecordsBetweenClockReadings = 4096;
  std::vector<WatchedProcess*> ready;
  for (WatchedProcess& watched : watched_) {
    watched.Refresh();
    if (watched.Peek()) ready.push_back(&watched);
  }
  const auto later = [](WatchedProcess* a, WatchedProcess* b) {
    return a->Peek()->time > b->Peek()->time;
  };
  std::ranges::make_heap(ready, later);
  for (int budget = kRecordsBetweenClockReadings; !ready.empty();) {
    std::ranges::pop_heap(ready, later);
    WatchedProcess& earliest = *ready.back();
    const Nanos limit = ready.size() > 1 ? ready.front()->Peek()->time : INT64_MAX;
    const Record* next = nullptr;
    do {
      earliest.Consume();
    } while ((next = earliest.Peek()) && next->time <= limit && --budget > 0);
    if (next) {
      std::ranges::push_heap(ready, later);
    } else {
      ready.pop_back();
    }
    if (--budget > 0) continue;
    if (MonotonicNow() > until) break;
    budget = kRecordsBetweenClockReadings;
  }
  return ready.empty();
}

void Watchdog::AddProbeItems() {
  for (const ProbeItem& item : probes_.Take()) {
    for (WatchedProcess& watched : watched_) {
      if (!watched.peer() && static_cast<uint32_t>(watched.pid()) == item.pid) {
        watched.AddNote(item.type, item.payload);
      }
    }
  }
}

// In the order of their ends: one that ended first has let go of its device memory for the next.
void Watchdog::ConcludeGone(bool now) {
  std::vector<std::list<WatchedProcess>::iterator> drained;
  for (auto watched = watched_.begin(); watched != watched_.end(); ++watched) {
    if (watched->Drained()) drained.push_back(watched);
  }
  std::ranges::sort(drained, {}, [](auto watched) { return watched->process().now; });
  for (const auto watched : drained) {
    if (!watched->Conclude(now)) return;
    Announce();
    const pid_t pid = watched->pid();
    folder_grew_ |= !watched->peer() && !options_.out.empty();
    if (last_look_) last_look_(watched->process());
    if (metrics_) metrics_->Retire(watched->process(), !watched->peer());
    engine_.Forget(watched->process().index);
    watched_.erase(watched);
    // After exec the pid lives on in another entry.
    if (std::ranges::find(watched_, pid, &WatchedProcess::pid) == watched_.end())
      probes_.Forget(pid);
  }
}

// Under --guard a stall on the device is announced once, with what the twins tell of it.
std::vector<News> Watchdog::TakeNews() {
  const auto id_of = [](const News& news) { return news.finding.id; };
  const bool waited = !held_.empty();
  for (News& news : engine_.TakeNews()) {
    const Finding& finding = news.finding;
    WatchedProcess* watched = Find(finding.process);
    if (watched && options_.kill_hangs && finding.IsLiveStall() &&
        finding.Has(KindInfo::kOfDevice)) {
      watched->StopTwins();
    }
    if (std::ranges::count(held_, finding.id, id_of) == 0) held_.push_back(std::move(news));
  }
  const auto is_due = [](const WatchedProcess& one) {
    return one.guard().AnswerIsDue() && !one.gone() && !one.killed();
  };
  if (std::ranges::any_of(watched_, is_due)) return {};
  for (Finding& finding : waited ? engine_.AllFindings() : std::vector<Finding>()) {
    const auto news = std::ranges::find(held_, finding.id, id_of);
    if (news != held_.end()) news->finding = std::move(finding);
  }
  return std::exchange(held_, {});
}

void Watchdog::Announce() {
  announced_at_ = MonotonicNow();
  for (const News& news : TakeNews()) {
    const Finding& finding = news.finding;
    WatchedProcess* watched = Find(finding.process);
    if (watched ? watched->peer() : own_seen_ == 0) continue;
    if (metrics_) metrics_->CountNews(news);
    metrics_at_ = 0;  // A scrape that follows the announcement should agree with it.
    standing_.erase(finding.id);
    if (options_.ignores.Match(finding, renderer_.symbolizer())) {
      ignored_.insert(finding.id);
      if (watched && finding.IsLiveStall() && finding.command)
        watched->AddNote(RecordType::kExcused, Encode(rec::Excused{finding.command->id}));
      continue;
    }
    ignored_.erase(finding.id);
    if (!finding.resolved) standing_[finding.id] = finding.severity;
    const TextStyle style{.color = cli::UseColor(STDERR_FILENO), .name_process = own_seen_ > 1};
    const bool brief = finding.severity == Severity::kNote;
    SayRendered(brief ? renderer_.Headline(finding, style) : renderer_.Text(finding, style));
    if (watched) watched->Keep(finding);
    if (hooks_.enabled()) {
      hooks_.Run(renderer_.Json(finding), watched ? watched->files().folder : options_.out);
    }
    const bool fatal = finding.IsLiveStall() || (watched && watched->guard().asked());
    if (fatal && stall_announced_at_ == 0) stall_announced_at_ = announced_at_;
    ++announced_;
  }
}

// Each shim looks after its own trace; copies, and what is left of those that have gone, are ours.
void Watchdog::Tidy() {
  tidied_at_ = MonotonicNow();
  bool copied = false;
  for (const WatchedProcess& watched : watched_) copied |= watched.SyncCopy();
  if (std::exchange(folder_grew_, false) || copied)
    TrimFolder(options_.out, options_.Over({}).max_trace, [] {});
}

void Watchdog::RenewMetrics() {
  if (!metrics_ || MonotonicNow() - metrics_at_ < kMetricsPeriod) return;
  metrics_at_ = MonotonicNow();
  std::vector<const Process*> own;
  for (const WatchedProcess& watched : watched_) {
    if (!watched.peer()) own.push_back(&watched.process());
  }
  PublishMetrics(metrics_->Page(own));
}

bool Watchdog::Round() {
  const Nanos now = MonotonicNow();
  if (now - discovered_at_ >= kDiscoveryPeriod || !reaped_.empty()) Discover();
  caught_up_ = FeedAll(now + kLongestRound);
  AddProbeItems();
  const bool surveying = survey_.Step(watched_, caught_up_);
  if (!surveying && (caught_up_ || now - announced_at_ > kLongestSilence)) Announce();
  terminators_.remove_if([](Terminator& terminator) { return terminator.Step(); });
  ConcludeGone(/*now=*/false);
  RenewMetrics();
  for (WatchedProcess& watched : watched_) {
    // Symbols take a while to read, and the verdict should not wait for them.
    const StackRef suspect = caught_up_ && !watched.peer() ? watched.TakeSuspect() : nullptr;
    if (suspect) renderer_.symbolizer().Resolve(suspect);
  }
  if (now - tidied_at_ >= kSecond) Tidy();
  return caught_up_;
}

void Watchdog::Finish() {
  Discover();
  // A process that runs on could keep us reading for ever; those that have gone cannot.
  for (bool more = true; more;) {
    more =
        !FeedAll(MonotonicNow() + kLongestRound) &&
        std::ranges::any_of(watched_, [](WatchedProcess& s) { return s.gone() && !s.Drained(); });
  }
  AddProbeItems();
  ConcludeGone(/*now=*/true);
  engine_.Finish();
  Announce();
  Tidy();
  for (const Nanos start = MonotonicNow(); !hooks_.idle(); ReapChildren()) {
    if (MonotonicNow() - start > kHookPatience) return Say("--on-finding is still running");
    SleepFor(2 * kMillisecond);
  }
}

std::optional<int> Watchdog::ReapChildren(pid_t wanted) {
  std::optional<int> wanted_status;
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (WIFSTOPPED(status)) continue;  // A thread that we are looking at.
    if (pid == wanted) wanted_status = status;
    hooks_.OnChildEnded(pid, status);
    reaped_[pid] = status;
  }
  return wanted_status;
}

bool Watchdog::Stands(Severity severity) const {
  return std::ranges::any_of(standing_,
                             [severity](const auto& entry) { return entry.second <= severity; });
}

void Watchdog::End(WatchedProcess& watched) {
  const std::string name = "process " + std::to_string(watched.pid());
  std::optional<ProcessHandle> root = watched.OpenVerified();
  if (!root)
    return Say("not ending " + name + ": that pid does not belong to the watched process here");
  watched.MarkKilled();
  has_killed_ = true;
  Say("ending " + name + " and its children, as --on-hang " +
      (options_.spare_others ? "kill-process" : "kill") + " asks");
  // Listed once: when the root has gone, its pid may become another's.
  auto tree = std::make_shared<std::vector<ProcessHandle>>(Descendants(root->pid()));
  tree->push_back(std::move(*root));
  terminators_.emplace_back([tree] { return std::exchange(*tree, {}); });
}

std::vector<WatchedProcess*> Watchdog::Condemned() {
  if (!options_.kill_hangs || stall_announced_at_ == 0) return {};
  // The command may want to look at the living process, with a debugger for instance.
  const Nanos waited = MonotonicNow() - stall_announced_at_;
  if ((!hooks_.idle() && waited <= kHookPatience) || !caught_up_) return {};
  if (!held_.empty()) return {};
  std::vector<WatchedProcess*> condemned;
  for (WatchedProcess& watched : watched_) {
    if (watched.guard().asked() && !watched.killed() && !watched.gone())
      condemned.push_back(&watched);
  }
  for (const Finding& finding : engine_.AllFindings()) {
    WatchedProcess* watched =
        finding.IsLiveStall() && standing_.contains(finding.id) ? Find(finding.process) : nullptr;
    if (watched && !watched->peer() && !watched->killed() && !watched->gone() &&
        std::ranges::find(condemned, watched) == condemned.end()) {
      condemned.push_back(watched);
    }
  }
  const auto living = std::ranges::count_if(watched_, [](const WatchedProcess& each) {
    return !each.peer() && !each.killed() && !each.gone();
  });
  if (living > std::ssize(condemned) && waited < kSiblingPatience) return {};
  stall_announced_at_ = 0;
  return condemned;
}

}  // namespace clwatch
