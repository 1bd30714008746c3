#include "analysis/findings/findings.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "analysis/apis/dialect.h"
#include "analysis/model/model.h"

namespace clwatch {
namespace {

auto Verdict(const Finding& finding) {
  return std::tuple(finding.kind, finding.severity, finding.confidence, finding.resolved,
                    finding.stall, finding.command ? finding.command->id : 0,
                    finding.inside != nullptr, finding.ranks.empty());
}

// Within a severity, what stopped the program comes before what may have led to it.
auto Rank(const Finding& finding) {
  const bool fatal = finding.stall || finding.Has(KindInfo::kFatal);
  return std::tuple(finding.severity, finding.resolved, !fatal, finding.confidence, finding.time,
                    finding.id);
}

void Own(const Process& process, Finding& finding) {
  finding.process = process.index;
  finding.pid = process.pid;
  finding.host = process.host;
  const Api api = finding.command ? finding.command->api : finding.statement.subject.api;
  finding.family = api != Api::kNone ? InfoOf(api).family : process.calls.MainFamily();
}

}  // namespace

auto Findings::RangeOf(const Process& process) {
  return std::pair(findings_.lower_bound({process.index, ""}),
                   findings_.lower_bound({process.index + 1, ""}));
}

void Findings::Publish(const Process& process, const std::string& key, Finding finding) {
  const Key full_key{process.index, key};
  const Finding* old = Find(process, key);
  if (old == nullptr && !MakeRoom(process, finding.kind)) return;

  finding.id = old != nullptr ? old->id : next_id_++;
  finding.time = old != nullptr ? old->time : process.now;
  finding.updated = process.now;
  if (finding.began == 0) finding.began = finding.time;
  if (old != nullptr && !old->resolved && finding.threads.empty() &&
      !finding.Has(KindInfo::kOfRanks))
    finding.threads = old->threads;
  finding.stall |= finding.Has(KindInfo::kStall);
  Own(process, finding);
  const std::vector<FindingKind>& judged = DialectOf(finding.family).kinds;
  if (!judged.empty() && std::ranges::find(judged, finding.kind) == judged.end()) return;
  if (!review_(process, finding)) return;

  if (old == nullptr) {
    Announce(full_key, News::What::kNew);
  } else if (Verdict(*old) != Verdict(finding)) {
    Announce(full_key, finding.resolved ? News::What::kResolved : News::What::kChanged);
  }
  findings_.insert_or_assign(full_key, std::move(finding));
}

Finding* Findings::Find(const Process& process, const std::string& key) {
  const auto found = findings_.find({process.index, key});
  return found == findings_.end() ? nullptr : &found->second;
}

void Findings::Resolve(const Process& process, const std::string& key, Statement outcome) {
  Finding* finding = Find(process, key);
  if (finding == nullptr || finding->resolved) return;
  finding->resolved = true;
  finding->severity = Severity::kNote;
  finding->updated = process.now;
  finding->outcome = std::move(outcome);
  Announce({process.index, key}, News::What::kResolved);
}

void Findings::Withdraw(const Process& process, const std::string& key) {
  auto node = findings_.extract({process.index, key});
  news_.erase({process.index, key});
  if (!node) return;
  Finding& finding = node.mapped();
  if (finding.id >= first_fresh_ || (finding.severity == Severity::kNote && !finding.resolved)) {
    return;
  }
  const std::string note = "withdrawn/" + std::to_string(finding.id);
  const Statement outcome{Cause::kWithdrawn, {}, {{"earlier", finding.statement.Quoted()}}};
  finding.resolved = false;
  findings_.emplace(Key{process.index, note}, std::move(finding));
  Resolve(process, note, outcome);
}

void Findings::WithdrawIf(const Process& process, const Condition& condition) {
  std::vector<std::string> keys;
  for (auto [it, end] = RangeOf(process); it != end; ++it) {
    const Finding& finding = it->second;
    if (!finding.withdrawn() && condition(finding)) keys.push_back(it->first.second);
  }
  for (const std::string& key : keys) Withdraw(process, key);
}

void Findings::EraseIf(const Process& process, const Condition& condition) {
  for (auto [it, end] = RangeOf(process); it != end;) {
    const auto found = it++;
    if (!condition(found->second)) continue;
    news_.erase(found->first);
    findings_.erase(found);
  }
}

void Findings::Restore(const Process& process, Finding finding) {
  if (!MakeRoom(process, finding.kind)) return;
  finding.id = next_id_++;
  Own(process, finding);
  findings_.emplace(Key{process.index, "restored/" + std::to_string(finding.id)}, finding);
}

void Findings::AddCaveat(const Process& process, Caveat caveat) {
  const Key key{process.index, caveat.line.label};
  caveats_.emplace(key, std::move(caveat));
}

std::vector<Caveat> Findings::CaveatsOf(size_t process) const {
  std::vector<Caveat> result;
  const auto end = caveats_.lower_bound({process + 1, ""});
  for (auto it = caveats_.lower_bound({process, ""}); it != end; ++it) result.push_back(it->second);
  return result;
}

void Findings::Forget(const Process& process) {
  EraseIf(process, [](const Finding&) { return true; });
  caveats_.erase(caveats_.lower_bound({process.index, ""}),
                 caveats_.lower_bound({process.index + 1, ""}));
}

std::vector<Finding*> Findings::Of(const Process& process) {
  std::vector<Finding*> result;
  for (auto [it, end] = RangeOf(process); it != end; ++it) result.push_back(&it->second);
  std::ranges::sort(result, {}, &Finding::id);
  return result;
}

std::vector<Finding> Findings::All() const {
  std::vector<Finding> result;
  for (const auto& [key, finding] : findings_) result.push_back(finding);
  std::ranges::sort(result, {}, Rank);
  return result;
}

std::vector<News> Findings::TakeNews() {
  std::vector<News> result;
  for (const auto& [key, what] : std::exchange(news_, {}))
    result.push_back({what, findings_.at(key)});
  std::ranges::sort(result, {}, [](const News& news) { return news.finding.id; });
  return result;
}

std::vector<const Finding*> Findings::PeekNews() const {
  std::vector<const Finding*> result;
  result.reserve(news_.size());
  for (const auto& [key, what] : news_) result.push_back(&findings_.at(key));
  return result;
}

bool Findings::MakeRoom(const Process& process, FindingKind kind) {
  size_t count = 0;
  auto oldest_resolved = findings_.end();
  for (auto [it, end] = RangeOf(process); it != end; ++it) {
    if (it->second.kind != kind) continue;
    ++count;
    const bool older =
        oldest_resolved == findings_.end() || it->second.id < oldest_resolved->second.id;
    if (it->second.resolved && older) oldest_resolved = it;
  }
  if (count < kMaxOfKind) return true;
  if (oldest_resolved == findings_.end()) return false;
  news_.erase(oldest_resolved->first);
  findings_.erase(oldest_resolved);
  return true;
}

// Someone who has not yet heard of a finding hears of it as new, whatever has happened to it since.
void Findings::Announce(const Key& key, News::What what) {
  const auto [entry, added] = news_.emplace(key, what);
  if (!added && entry->second != News::What::kNew) entry->second = what;
}

}  // namespace clwatch
