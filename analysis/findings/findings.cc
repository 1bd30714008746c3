#include "analysis/findings/findings.h"

#include <algorithm>
#include <utility>

#include "analysis/apis/dialect.h"
#include "analysis/findings/explains.h"
#include "analysis/model/model.h"

namespace clwatch {
namespace {

// Within a severity, what stopped the program comes before what may have led to it.
auto Urgency(const Finding& finding) {
  const bool fatal = finding.stall || finding.Has(KindInfo::kFatal);
  return std::tuple(finding.severity, finding.resolved, !fatal);
}

auto ReadingOrder(const Finding& finding) {
  return std::tuple(Urgency(finding), finding.confidence, finding.time, finding.id);
}

void Own(const Process& process, Finding& finding) {
  finding.process = process.index;
  finding.pid = process.pid;
  finding.host = process.host;
  const Api api = finding.command ? finding.command->api : finding.statement.subject.api;
  finding.family = api != Api::kNone ? InfoOf(api).family : process.calls.MainFamily();
}

void MarkResolved(Finding& finding, Statement outcome) {
  finding.resolved = true;
  finding.severity = Severity::kNote;
  finding.outcome = std::move(outcome);
}

Statement Withdrawal(const Finding& finding) {
  return {"finding.withdrawn"_phrase, {{"earlier", finding.statement}}};
}

// A plain note raised no alarm, so there is none to take back.
bool LeavesNote(const Finding& finding) {
  return finding.severity != Severity::kNote || finding.resolved;
}

bool IsOverflow(const Finding& finding) {
  return finding.statement.phrase == "finding.dropped"_phrase;
}

void AddToCount(Statement& statement, uint64_t more) {
  const FigureValue* count = statement.Find("count");
  statement.Set("count", more + (count != nullptr ? std::get<uint64_t>(count->value) : 0));
}

}  // namespace

auto Findings::RangeOf(size_t process) {
  return std::pair(entries_.lower_bound({process, ""}), entries_.lower_bound({process + 1, ""}));
}

void Findings::Publish(const Process& process, const std::string& key, Finding finding) {
  finding.stall |= finding.Has(KindInfo::kStall);
  Own(process, finding);
  if (!DialectOf(finding.family).CanJudge(finding.kind)) return;
  const Finding* old = Find(process, key);
  finding.time = old != nullptr ? old->time : process.now;
  if (finding.began == 0) finding.began = finding.time;
  hooks_.on_publish(process, finding);
  Store(process, key, std::move(finding), next_revision_++);
}

void Findings::Store(const Process& process, const std::string& key, Finding finding,
                     uint64_t revision) {
  const Key full_key{process.index, key};
  const Finding* old = Find(process, key);
  if (old == nullptr && !IsOverflow(finding) && !MakeRoom(process, finding))
    return CountDropped(process, finding.kind, finding.severity);
  finding.id = old != nullptr ? old->id : next_id_++;
  finding.updated = process.now;
  if (!finding.speaks_for.empty()) of_many_.insert(full_key);
  many_changed_ |= of_many_.contains(full_key);
  changed_[process.index] = &process;
  Entry& entry = entries_[full_key];
  entry.process = &process;
  entry.finding = std::move(finding);
  entry.revision = revision;
}

const Finding* Findings::Find(const Process& process, const std::string& key) const {
  const auto found = entries_.find({process.index, key});
  return found == entries_.end() ? nullptr : &found->second.finding;
}

std::vector<const Finding*> Findings::Of(const Process& process) {
  std::vector<const Finding*> result;
  for (auto [it, end] = RangeOf(process.index); it != end; ++it)
    result.push_back(&it->second.finding);
  std::ranges::sort(result, {}, &Finding::id);
  return result;
}

void Findings::Resolve(const Process& process, const std::string& key, Statement outcome) {
  const auto found = entries_.find({process.index, key});
  if (found == entries_.end() || found->second.finding.resolved) return;
  Finding finding = found->second.finding;
  MarkResolved(finding, std::move(outcome));
  Store(process, key, std::move(finding), found->second.revision);
}

void Findings::Withdraw(const Process& process, const std::string& key) {
  const auto found = entries_.find({process.index, key});
  if (found == entries_.end()) return;
  Entry entry = std::move(found->second);
  Erase(process, key);
  if (!IsVisible(entry) || !LeavesNote(entry.finding)) return;
  MarkResolved(entry.finding, Withdrawal(entry.finding));
  entry.finding.updated = process.now;
  const Key note{process.index, "withdrawn/" + std::to_string(entry.finding.id)};
  entries_.emplace(note, std::move(entry));
}

void Findings::Erase(const Process& process, const std::string& key) {
  const Key full_key{process.index, key};
  if (entries_.erase(full_key) == 0) return;
  news_.erase(full_key);
  many_changed_ |= of_many_.erase(full_key) != 0;
  changed_[process.index] = &process;
}

void Findings::Restate(const Process& process, std::string_view name, const Restatement& restate) {
  const std::string prefix = std::string(name) + "/restates/";
  std::vector<Key> originals;
  std::set<std::string> orphans;
  for (auto [it, end] = RangeOf(process.index); it != end; ++it) {
    const Finding& finding = it->second.finding;
    if (it->first.second.starts_with(prefix)) orphans.insert(it->first.second);
    if (finding.restates == 0 && !finding.withdrawn() && !finding.merged)
      originals.push_back(it->first);
  }
  for (const Key& original_key : originals) {
    const auto original = entries_.find(original_key);
    if (original == entries_.end()) continue;
    const Finding& source = original->second.finding;
    const std::string key = prefix + std::to_string(source.id);
    const bool known = orphans.erase(key) != 0 && Find(process, key) != nullptr;
    if (source.resolved) {
      if (source.outcome) Resolve(process, key, *source.outcome);
    } else if (!known || entries_.at({process.index, key}).revision != original->second.revision) {
      std::optional<Finding> deeper = restate(source);
      if (deeper) {
        deeper->restates = source.id;
        Store(process, key, std::move(*deeper), original->second.revision);
      } else {
        Withdraw(process, key);
      }
    }
  }
  for (const std::string& key : orphans) Withdraw(process, key);
}

void Findings::Restore(const Process& process, Finding finding) {
  Own(process, finding);
  Store(process, "restored/" + std::to_string(next_id_), std::move(finding), next_revision_++);
}

void Findings::Adopt(const Process& process, const std::string& key, Finding finding) {
  Own(process, finding);
  const Finding* old = Find(process, key);
  finding.time = old != nullptr ? old->time : process.now;
  Store(process, key, std::move(finding), next_revision_++);
}

void Findings::Supersede(const Process& process, uint64_t id, bool superseded) {
  for (auto [it, end] = RangeOf(process.index); it != end; ++it) {
    if (it->second.finding.id == id &&
        std::exchange(it->second.superseded, superseded) != superseded)
      changed_[process.index] = &process;
  }
}

// Resolved findings make way first, the oldest of them first; then milder ones for worse.
bool Findings::MakeRoom(const Process& process, const Finding& finding) {
  size_t count = 0;
  auto mildest = entries_.end();
  for (auto [it, end] = RangeOf(process.index); it != end; ++it) {
    const Finding& each = it->second.finding;
    if (each.kind != finding.kind || IsOverflow(each)) continue;
    ++count;
    const Finding* so_far = mildest != entries_.end() ? &mildest->second.finding : nullptr;
    if (so_far == nullptr || Urgency(each) > Urgency(*so_far) ||
        (Urgency(each) == Urgency(*so_far) && each.id < so_far->id))
      mildest = it;
  }
  if (count < kMaxOfKind) return true;
  const Finding& evicted = mildest->second.finding;
  if (!evicted.resolved && Urgency(evicted) <= Urgency(finding)) return false;
  const Severity severity = evicted.severity;
  Erase(process, std::string(mildest->first.second));
  CountDropped(process, finding.kind, severity);
  return true;
}

void Findings::CountDropped(const Process& process, FindingKind kind, Severity severity) {
  const std::string key = "dropped/" + std::to_string(static_cast<int>(kind));
  const auto known = entries_.find({process.index, key});
  if (known != entries_.end() && known->second.finding.severity <= severity)
    return AddToCount(known->second.finding.statement, 1);
  Finding finding{kind, {"finding.dropped"_phrase, {{"kind", NameOf(kind)}}}};
  finding.advice = "finding.dropped-advice"_phrase;
  finding.began = finding.time = process.now;
  Own(process, finding);
  if (known != entries_.end()) finding = known->second.finding;
  finding.severity = severity;
  AddToCount(finding.statement, 1);
  Store(process, key, std::move(finding), next_revision_++);
}

void Findings::CountForgotten(const Process& process, FindingKind kind, uint64_t entries) {
  if (entries == 0 || !DialectOf(process.calls.MainFamily()).CanJudge(kind)) return;
  const Statement line{"finding.forgotten"_phrase, {{"kind", NameOf(kind)}}};
  const Key key{process.index, "forgotten/" + std::string(NameOf(kind))};
  AddToCount(caveats_.try_emplace(key, Caveat{line}).first->second.line, entries);
}

void Findings::AddCaveat(const Process& process, Caveat caveat) {
  const Key key{process.index, std::string(caveat.line.phrase.id)};
  caveats_.emplace(key, std::move(caveat));
}

std::vector<const Process*> Findings::ChangedProcesses() const {
  std::vector<const Process*> result;
  result.reserve(changed_.size());
  for (const auto& [index, process] : changed_) result.push_back(process);
  return result;
}

void Findings::Choose() {
  if (std::exchange(many_changed_, false)) {
    for (const auto& [key, entry] : entries_) changed_[key.first] = entry.process;
  }
  for (const auto& [index, process] : std::exchange(changed_, {})) {
    const auto [begin, end] = RangeOf(index);
    std::vector<const Finding*> causes;
    const auto add = [&causes](const Entry& entry) {
      if (!entry.superseded) causes.push_back(&entry.finding);
    };
    for (auto it = begin; it != end; ++it) add(it->second);
    for (const Key& key : of_many_) add(entries_.at(key));
    for (auto it = begin; it != end; ++it) Choose(it->first, it->second, causes);
  }
}

void Findings::Choose(const Key& key, Entry& entry, const std::vector<const Finding*>& causes) {
  const Finding& finding = entry.finding;
  // Of two that explain each other, the older stands.
  entry.explained = !finding.withdrawn() && std::ranges::any_of(causes, [&](const Finding* cause) {
    return Explains(*cause, finding) && (cause->id < finding.id || !Explains(finding, *cause));
  });
  if (entry.superseded || (entry.explained && (!IsVisible(entry) || !LeavesNote(finding)))) {
    entry.shown.reset();
    news_.erase(key);
    return;
  }
  const bool over = finding.resolved || entry.explained;
  const Verdict verdict{finding.kind,
                        over ? Severity::kNote : finding.severity,
                        finding.confidence,
                        over,
                        finding.stall,
                        finding.command ? finding.command->id : 0,
                        finding.inside != nullptr,
                        finding.ranks.empty()};
  const std::optional<Verdict> before = std::exchange(entry.shown, verdict);
  if (before == verdict) return;
  const News::What what = !before ? News::What::kNew
                          : over  ? News::What::kResolved
                                  : News::What::kChanged;
  // Someone who has not yet heard of a finding hears of it as new, whatever has happened since.
  const auto [pending, added] = news_.emplace(key, what);
  if (!added && pending->second != News::What::kNew) pending->second = what;
}

void Findings::Forget(const Process& process) {
  for (auto [it, end] = RangeOf(process.index); it != end;)
    Erase(process, std::string((it++)->first.second));
  // What they explained stays explained until its own process has news.
  changed_.erase(process.index);
  many_changed_ = false;
  caveats_.erase(caveats_.lower_bound({process.index, ""}),
                 caveats_.lower_bound({process.index + 1, ""}));
}

Finding Findings::Read(const Entry& entry) const {
  Finding finding = entry.finding;
  if (entry.explained) MarkResolved(finding, Withdrawal(finding));
  hooks_.on_read(*entry.process, finding);
  return finding;
}

std::vector<Finding> Findings::All() const {
  std::vector<Finding> result;
  for (const auto& [key, entry] : entries_) {
    if (IsVisible(entry)) result.push_back(Read(entry));
  }
  std::ranges::sort(result, {}, ReadingOrder);
  return result;
}

std::vector<Caveat> Findings::CaveatsOf(size_t process) const {
  std::vector<Caveat> result;
  const auto end = caveats_.lower_bound({process + 1, ""});
  for (auto it = caveats_.lower_bound({process, ""}); it != end; ++it) result.push_back(it->second);
  return result;
}

std::vector<News> Findings::TakeNews() {
  std::vector<News> result;
  result.reserve(news_.size());
  for (const auto& [key, what] : news_) result.push_back({what, Read(entries_.at(key))});
  std::ranges::sort(result, {}, [](const News& news) { return news.finding.id; });
  news_.clear();
  return result;
}

}  // namespace clwatch
