#include "watchdog/watchdog.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "watchdog/metrics/server.h"
#include "watchdog/probes/debugger.h"
#include "watchdog/probes/guard.h"
#include "watchdog/say.h"

namespace clwatch {

void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Watchdog::Watchdog(WatchOptions options, Discovery discovery)
    : options_(std::move(options)),
      processes_(options_, std::move(discovery), engine_, disk_),
      escalated_at_(MonotonicNow()) {
  AddProbe(thread_stacks_.AsProbe());
  if (meeting_)
    AddProbe(
        exchange_.emplace(*meeting_, engine_, processes_, own_ranks_, thread_stacks_).AsProbe());
  AddProbe(DebuggerProbe(options_, processes_, thread_stacks_));
  AddProbe(GuardProbe(processes_));
  if (options_.metrics.empty()) return;
  StartMetricsServer(options_.metrics);
  metrics_.emplace(engine_);
}

bool Watchdog::Round() {
  processes_.Read();
  thread_stacks_.Collect();
  idle_gpu_.Step();
  stragglers_.Step();
  Escalate();
  AnnounceHeld(/*all=*/false);
  ConcludeGone(/*last_round=*/false);
  if (exchange_) exchange_->Step(escalation_.looking());
  announcer_.RunHooks();
  killer_.Step();
  if (meeting_) meeting_->ReportTrouble();
  RenewMetrics();
  PreloadSymbols();
  if (MonotonicNow() - maintained_at_ >= kSecond) MaintainFolder();
  return processes_.caught_up();
}

void Watchdog::Finish() {
  processes_.ReadToEnd();
  ConcludeGone(/*last_round=*/true);
  engine_.Finish();
  escalation_.Finish();
  if (exchange_) exchange_->Finish();
  AnnounceHeld(/*all=*/true);
  for (WatchedProcess& watched : processes_.all()) watched.NoteChecked();
  MaintainFolder();
  for (const Nanos start = MonotonicNow(); announcer_.Busy(); ReapChildren()) {
    announcer_.RunHooks();
    if (MonotonicNow() - start > Escalation::kHookTimeout) {
      Say("--on-finding is still running");
      break;
    }
    SleepFor(2 * kMillisecond);
  }
  if (meeting_) meeting_->Finish();
  disk_.Drain();
  if (options_.launching == Launching::kNo) return;
  // We have read all that our processes wrote, so even the newest may go.
  Trim(/*grace=*/0);
  disk_.Drain();
}

std::optional<int> Watchdog::ReapChildren(pid_t wanted) {
  std::optional<int> wanted_status;
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (WIFSTOPPED(status)) continue;  // A thread that we are looking at.
    if (pid == wanted) wanted_status = status;
    announcer_.hooks().OnChildEnded(pid, status);
    processes_.SetWaitStatus(pid, status);
  }
  return wanted_status;
}

bool Watchdog::Ignore(const Finding& finding) {
  if (!announcer_.IsIgnored(finding)) return false;
  if (announcer_.IsOurs(finding)) announcer_.CountIgnored(finding);
  return true;
}

void Watchdog::Announce(const News& news) {
  if (news.finding.statement.phrase == "straggler.late"_phrase && !news.finding.resolved) {
    slowdowns_.StragglerAnnounced(news.finding.time);
  }
  // A program that fails has said so itself, and its status is ours.
  if (!announcer_.IsOurs(news.finding) || news.finding.kind == FindingKind::kProgramFailed) return;
  WatchedProcess* watched = processes_.Find(news.finding.process);
  // The slowdown of a job may stand in the name of a rank that has ended.
  if (news.finding.kind == FindingKind::kSlowdown && (!watched || watched->IsRank()) &&
      slowdowns_.Hold(news, MonotonicNow())) {
    return;
  }
  AnnounceNow(news);
}

void Watchdog::AnnounceHeld(bool all) {
  for (const News& news : slowdowns_.Release(MonotonicNow(), all)) AnnounceNow(news);
}

void Watchdog::AnnounceNow(const News& news) {
  if (news.what == News::What::kNew && exchange_ && exchange_->IsForMergerToTell(news.finding))
    return;
  if (metrics_) metrics_->CountNews(news);
  metrics_at_ = 0;  // A scrape that follows the announcement should agree with it.
  announcer_.Announce(news.finding);
}

void Watchdog::Escalate() {
  // While we read a process's past, a stall in it may be long over. But news cannot wait for ever.
  constexpr Nanos kLongestSilence = 2 * kSecond;
  const Nanos now = MonotonicNow();
  const bool up_to_date = processes_.UpToDate();
  if (!up_to_date && !escalation_.probing() && !escalation_.killing() &&
      now - escalated_at_ <= kLongestSilence) {
    return;
  }
  escalated_at_ = now;
  escalation_.Step(now, up_to_date);
  if (escalation_.probing()) return;
  for (WatchedProcess& watched : processes_.all()) watched.NoteCheckedIfDue();
}

void Watchdog::ConcludeGone(bool last_round) {
  for (WatchedProcess* watched : processes_.Drained()) {
    const Process& process = watched->process();
    if (escalation_.IsEnding(process.index) && !last_round) return;
    if (!watched->Conclude(last_round)) return;
    escalation_.Conclude(process.index);
    if (watched->IsRank()) AnnounceHeld(/*all=*/true);
    watched->NoteChecked();
    own_ranks_.OnEnded(*watched);
    needs_trim_ |= !watched->peer() && !options_.out.empty();
    if (last_look_) last_look_(process);
    if (metrics_) metrics_->Retire(process, !watched->peer());
    processes_.Forget(*watched);
  }
}

// Symbols take a while to read, and the verdict should not wait for them.
void Watchdog::PreloadSymbols() {
  if (!processes_.caught_up()) return;
  for (WatchedProcess& watched : processes_.all()) {
    const StackRef suspect = watched.peer() ? nullptr : watched.TakeSuspect();
    if (suspect) renderer().symbolizer().Resolve(suspect);
  }
}

// Each shim syncs and trims its own trace. Copies, and the traces of dead processes, are ours.
void Watchdog::MaintainFolder() {
  maintained_at_ = MonotonicNow();
  for (WatchedProcess& watched : processes_.all()) needs_trim_ |= watched.SyncCopy();
  if (std::exchange(needs_trim_, false)) Trim(/*grace=*/2 * kSecond);
}

// A process of ours that is in a container may have a host name of its own.
void Watchdog::Trim(Nanos grace) {
  std::set<std::string> hosts = {HostInStems()};
  for (const WatchedProcess& watched : processes_.all()) {
    if (!watched.peer()) hosts.insert(HostFiles::Beside(watched.files()).host);
  }
  for (const std::string& host : hosts) {
    disk_.Trim({options_.out, host}, options_.Over({}).max_trace, grace);
  }
}

void Watchdog::RenewMetrics() {
  constexpr Nanos kMetricsPeriod = 250 * kMillisecond;
  if (!metrics_ || MonotonicNow() - metrics_at_ < kMetricsPeriod) return;
  metrics_at_ = MonotonicNow();
  std::vector<const Process*> own;
  for (const WatchedProcess& watched : processes_.all()) {
    if (!watched.peer()) own.push_back(&watched.process());
  }
  std::vector<Finding> findings = engine_.AllFindings();
  std::erase_if(findings, [this](const Finding& each) { return announcer_.IsIgnored(each); });
  PublishMetrics(metrics_->Page(own, findings));
}

}  // namespace clwatch
