#include "watchdog/verdict/escalation.h"

#include <algorithm>

namespace clwatch {
namespace {

bool IsOpenStall(const Finding& finding) { return finding.stall && !finding.resolved; }

}  // namespace

void Escalation::Step(Nanos now, bool caught_up) {
  killable_ = delegate_.Killable();
  Update();
  bool any_ended = kill_ && PollProbes(kill_->probes, now);
  for (auto& [id, one] : cases_) any_ended |= PollProbes(one.probes, now);
  if (any_ended) Update();  // Their snapshots may have changed the findings.
  for (auto& [id, one] : cases_) Advance(one, now);
  DecideKill(now, caught_up);
  std::erase_if(cases_, [this](const auto& entry) {
    const Case& one = entry.second;
    return one.stage != Stage::kProbing && !IsFatal(one) && !one.doomed;
  });
}

// Takes in the news, and brings the findings that we still hold up to date.
void Escalation::Update() {
  const bool holds_any = !cases_.empty();
  for (News& news : delegate_.TakeNews()) {
    const auto [entry, added] = cases_.try_emplace(news.finding.id);
    Case& one = entry->second;
    const bool unannounced = one.stage == Stage::kSuspected || one.stage == Stage::kProbing;
    if (!added && unannounced && one.news.what == News::What::kNew) news.what = News::What::kNew;
    if (!unannounced) one.stage = Stage::kSuspected;
    one.news = std::move(news);
  }
  if (!holds_any) return;

  std::set<uint64_t> present;
  for (Finding& finding : delegate_.CurrentFindings()) {
    const auto found = cases_.find(finding.id);
    if (found == cases_.end()) continue;
    present.insert(finding.id);
    found->second.news.finding = std::move(finding);
  }
  // One that the analysis has dropped since needs neither an announcement nor a kill.
  std::erase_if(cases_, [&](const auto& entry) {
    const Case& one = entry.second;
    return !present.contains(entry.first) && !one.doomed && one.stage != Stage::kSuspected;
  });
}

// Returns whether any started.
bool Escalation::StartProbes(ProbeType::When when, bool ends_program, const Finding& finding,
                             Nanos now, RunningProbes& running) {
  // The verdict of a job comes of the harmless probes, and only its culprit is worth the others.
  if (finding.merged && !(ends_program && finding.merged->culprit_here)) return false;
  const size_t before = running.size();
  for (const ProbeType& type : probe_types_) {
    if (type.when != when || type.ends_program != ends_program) continue;
    if (std::unique_ptr<Probe> probe = type.start(finding)) {
      running.push_back({std::move(probe), finding.id, now + type.timeout, type.asks_other_hosts});
    }
  }
  return running.size() != before;
}

// Returns whether any ended.
bool Escalation::PollProbes(RunningProbes& running, Nanos now) {
  return running.remove_if([&](const RunningProbe& each) {
    const auto found = cases_.find(each.finding);
    if (found == cases_.end()) return true;
    const Case& one = found->second;
    if (!one.doomed && !IsOpenStall(one.news.finding)) return true;
    if (each.probe->Poll(one.news.finding, now)) return true;
    if (now < each.deadline) return false;
    each.probe->OnTimeout();
    return true;
  }) != 0;
}

void Escalation::Advance(Case& one, Nanos now) {
  if (one.stage != Stage::kSuspected && one.stage != Stage::kProbing) return;
  if (!one.probes.empty()) return;
  // A program that we have halted must be explained and ended, whatever the finding says now.
  if (one.doomed) return Announce(one);
  const Finding& finding = one.news.finding;
  // Asked before the probes and again after them, since they may move the blame.
  if (delegate_.Ignore(finding)) {
    one.stage = Stage::kIgnored;
    return;
  }
  if (!IsOpenStall(finding) || kill_) return Announce(one);

  constexpr auto kWhen = ProbeType::When::kBeforeAnnouncing;
  if (std::exchange(one.stage, Stage::kProbing) == Stage::kSuspected &&
      StartProbes(kWhen, /*ends_program=*/false, finding, now, one.probes)) {
    return;
  }
  one.doomed = IsFatal(one) && StartProbes(kWhen, /*ends_program=*/true, finding, now, one.probes);
  if (!one.doomed) Announce(one);
}

void Escalation::Announce(Case& one) {
  one.stage = Stage::kAnnounced;
  delegate_.Announce(one.news);
}

void Escalation::AnnounceNow(Case& one) {
  if (one.stage != Stage::kSuspected && one.stage != Stage::kProbing) return;
  one.probes.clear();
  if (one.doomed || !delegate_.Ignore(one.news.finding)) return Announce(one);
  one.stage = Stage::kIgnored;
}

// Whether its process is to be killed, once it has been announced.
bool Escalation::IsFatal(const Case& one) const {
  const Finding& finding = one.news.finding;
  if (one.stage == Stage::kIgnored || one.stage == Stage::kKilled) return false;
  return (one.doomed || finding.IsLiveStall()) &&
         (killable_.contains(finding.process) || IsEnding(finding.process));
}

bool Escalation::KillMustWait(const std::set<size_t>& condemned, Nanos now) {
  const Nanos waited = now - *condemned_at_;
  if (waited < kSiblingDelay && killable_.size() > condemned.size()) return true;
  const bool probing_another = std::ranges::any_of(cases_, [this](const auto& entry) {
    return entry.second.stage == Stage::kProbing && IsFatal(entry.second);
  });
  return waited <= kHookTimeout && (probing_another || delegate_.Announcing());
}

void Escalation::DecideKill(Nanos now, bool caught_up) {
  std::vector<Case*> fatal;
  std::set<size_t> condemned;
  bool any_fatal = false;
  for (auto& [id, one] : cases_) {
    if (!IsFatal(one)) continue;
    any_fatal = true;
    if (one.stage != Stage::kAnnounced) continue;
    fatal.push_back(&one);
    condemned.insert(one.news.finding.process);
  }
  if (!any_fatal) condemned_at_.reset();
  if (fatal.empty()) return kill_.reset();
  if (!condemned_at_) condemned_at_ = now;

  constexpr auto kWhen = ProbeType::When::kBeforeKilling;
  if (!kill_) {
    if (!caught_up || KillMustWait(condemned, now)) return;
    kill_.emplace(PendingKill{});
    for (const Case* one : fatal) {
      StartProbes(kWhen, /*ends_program=*/false, one->news.finding, now, kill_->probes);
    }
  }
  if (kill_->probes.empty() && !std::exchange(kill_->last_probes_started, true)) {
    for (Case* one : fatal) {
      const Finding& finding = one->news.finding;
      if (!StartProbes(kWhen, /*ends_program=*/true, finding, now, kill_->probes)) continue;
      one->doomed = true;
      kill_->ending.insert(finding.process);
    }
  }
  if (!kill_->probes.empty()) return;

  for (Case* one : fatal) one->stage = Stage::kKilled;
  kill_.reset();
  condemned_at_.reset();
  delegate_.Kill(condemned);
}

void Escalation::Conclude(size_t process) {
  Update();
  for (auto entry = cases_.begin(); entry != cases_.end();) {
    const auto current = entry++;
    if (current->second.news.finding.process != process) continue;
    AnnounceNow(current->second);
    cases_.erase(current);
  }
}

void Escalation::Finish() {
  Update();
  kill_.reset();
  for (auto& [id, one] : cases_) AnnounceNow(one);
  cases_.clear();
}

bool Escalation::probing() const {
  return std::ranges::any_of(cases_,
                             [](const auto& entry) { return !entry.second.probes.empty(); });
}

bool Escalation::looking() const {
  return std::ranges::any_of(cases_, [](const auto& entry) {
    return !std::ranges::all_of(entry.second.probes, &RunningProbe::asks_other_hosts);
  });
}

}  // namespace clwatch
