#include "report/report.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <set>

namespace clwatch {
namespace {

// All but figures, ids and addresses, which differ between processes that do the same thing.
std::string Likeness(const Finding& finding, Symbolizer& symbolizer) {
  std::string key =
      std::string(NameOf(finding.kind)) + '\n' + std::string(NameOf(finding.severity)) + '\n';
  if (const CommandRef& command = finding.likeliest()) {
    key += std::string(InfoOf(command->api).name) + '\n';
    if (command->variant)
      key += command->variant->name + '\n' + command->variant->build_options + '\n';
  }
  const std::string site = symbolizer.Site(finding.place(), SIZE_MAX, finding.time);
  const Statement& said = finding.outcome ? *finding.outcome : finding.statement;
  return key + (site.empty() ? std::string(said.phrase.id) : site);
}

// A signal that asks a program to stop is no sign of a fault.
bool DiedInCall(const ProcessSummary& summary) {
  const std::optional<rec::End>& end = summary.process->end;
  if (!end || summary.open_calls.empty()) return false;
  return end->how == rec::End::How::kDied || summary.process->crashed() ||
         (end->how == rec::End::How::kSignal && end->code == SIGKILL);
}

// There a kernel's stray write lands in the host's heap, and the crash may come much later.
bool CrashedAfterKernelsOnCpu(const ProcessSummary& summary) {
  const Process& process = *summary.process;
  return process.crashed() && std::ranges::any_of(process.devices, &Device::is_cpu) &&
         std::ranges::any_of(process.shapes, [](const auto& shape) {
           return shape->variant && shape->completed != 0;
         });
}

bool IsUnchecked(const ProcessSummary& summary) {
  return summary.process->dropped_until > summary.process->checked_until;
}

bool DeniesAllClear(const Finding& finding) {
  return finding.kind == FindingKind::kProgramFailed ||
         (finding.kind == FindingKind::kHostStall && !finding.resolved);
}

}  // namespace

Report::Report(const Engine& engine) : findings(engine.AllFindings()) {
  if (!HasProblems()) std::stable_partition(findings.begin(), findings.end(), DeniesAllClear);
  for (const Process* process : engine.processes()) {
    if (process->records == 0) continue;
    processes.emplace_back(*process).caveats = engine.CaveatsOf(process->index);
  }
  std::ranges::stable_sort(processes, {}, [](const ProcessSummary& each) {
    return std::pair(each.rank.value_or(INT64_MAX), each.process->started);
  });
}

void Report::Ignore(const Ignores& ignores, Symbolizer& symbolizer) {
  for (Finding& finding : std::exchange(findings, {})) {
    (ignores.Match(finding, symbolizer) ? ignored : findings).push_back(std::move(finding));
  }
}

// Ranks of one job may each have a watchdog, and hosts their own clocks. So a run is over only when
// another has begun after it, in its folder, on its host and for its rank.
void Report::MarkEarlierRuns(const std::vector<ProcessFiles>& files) {
  const auto run_of = [&](const ProcessSummary& each) {
    const StemParts stem = ParseStem(files[each.process->index].stem);
    return stem.launched() ? stem.nonce.substr(0, stem.nonce.size() - 8) : "";
  };
  const auto seat_of = [&](const ProcessSummary& each) {
    return std::tuple(files[each.process->index].folder, each.process->host, each.rank);
  };
  std::map<std::string, Nanos> ends;
  std::map<decltype(seat_of(processes[0])), Nanos> last_starts;
  for (const ProcessSummary& each : processes) {
    const std::string run = run_of(each);
    if (run.empty()) continue;
    ends[run] = std::max(ends[run], each.process->end ? each.process->now : INT64_MAX);
    Nanos& last = last_starts[seat_of(each)];
    last = std::max(last, each.process->started);
  }
  std::set<std::string> over;
  for (const ProcessSummary& each : processes) {
    const std::string run = run_of(each);
    if (!run.empty() && last_starts[seat_of(each)] > ends[run]) over.insert(run);
  }
  std::set<size_t> earlier;
  for (ProcessSummary& each : processes) {
    each.earlier = over.contains(run_of(each));
    if (each.earlier) earlier.insert(each.process->index);
  }
  std::stable_partition(findings.begin(), findings.end(),
                        [&](const Finding& each) { return !earlier.contains(each.process); });
}

void Report::MarkUnread(const std::vector<ProcessFiles>& files) {
  for (ProcessSummary& each : processes) {
    const ProcessFiles& own = files[each.process->index];
    each.unread = own.checkpoint != 0;
    if (each.unread) each.trimmed = std::filesystem::exists(own.Base());
  }
}

bool Report::LeftUncheckedUnread() const {
  // A checkpoint that is damaged answers for nothing.
  return std::ranges::any_of(processes, [&](const ProcessSummary& each) {
    return each.unread && (IsUnchecked(each) || !each.process->has_totals || !damage.empty());
  });
}

Report Report::Part(bool earlier) const {
  Report part = *this;
  std::erase_if(part.processes,
                [&](const ProcessSummary& each) { return each.earlier != earlier; });
  std::set<size_t> kept;
  for (const ProcessSummary& each : part.processes) kept.insert(each.process->index);
  for (std::vector<Finding>* list : {&part.findings, &part.ignored}) {
    std::erase_if(*list, [&](const Finding& each) { return !kept.contains(each.process); });
  }
  return part;
}

std::vector<size_t> Report::CulpritsOf(const std::vector<const Finding*>& group) const {
  const Finding& first = *group[0];
  const std::set<int64_t> ranks(first.ranks.begin(), first.ranks.end());
  // Another job in the same folder has ranks with the same numbers.
  const auto is_of_job = [&](const ProcessSummary& summary) {
    const size_t index = summary.process->index;
    return index == first.process || std::ranges::binary_search(first.speaks_for, index);
  };
  std::set<int64_t> found_in_job;
  for (const ProcessSummary& summary : processes) {
    if (summary.rank && is_of_job(summary)) found_in_job.insert(*summary.rank);
  }
  std::vector<size_t> culprits;
  for (const ProcessSummary& summary : processes) {
    if (summary.rank && !summary.earlier && ranks.contains(*summary.rank) &&
        (is_of_job(summary) || !found_in_job.contains(*summary.rank)))
      culprits.push_back(summary.process->index);
  }
  if (!culprits.empty() || (first.merged && !ranks.empty())) return culprits;
  for (const Finding* finding : group) culprits.push_back(finding->process);
  return culprits;
}

bool Report::HasProblems() const {
  return std::ranges::any_of(findings,
                             [](const Finding& each) { return each.severity != Severity::kNote; });
}

bool Report::LeadsWithNote() const {
  return !HasProblems() && std::ranges::any_of(findings, DeniesAllClear);
}

uint64_t Report::CallCount() const {
  uint64_t calls = 0;
  for (const ProcessSummary& summary : processes) calls += summary.calls;
  return calls;
}

std::vector<std::string> Report::Doubts() const {
  std::vector<std::string> doubts;
  const auto check = [&](const char* doubt, auto test) {
    if (std::ranges::any_of(processes, test)) doubts.emplace_back(doubt);
  };
  check("the trace is not whole", [&](const ProcessSummary& each) {
    return !damage.empty() || each.process->losses != 0 || EndingName(*each.process) == "cut-off";
  });
  check("its oldest history was dropped before a watchdog had checked it",
        [](const ProcessSummary& each) { return !each.unread && IsUnchecked(each); });
  if (LeftUncheckedUnread())
    doubts.emplace_back("its older history is yet to be read, and no watchdog has checked it");
  if (skipped.count != 0 && !skipped.sound) doubts.emplace_back("most ranks' traces were not read");
  check("a process died inside a call", DiedInCall);
  check("a process crashed after kernels had run in its own memory", CrashedAfterKernelsOnCpu);
  check("not all could be checked", [](const ProcessSummary& each) {
    return each.process->untracked != 0 || std::ranges::any_of(each.caveats, &Caveat::doubts);
  });
  return doubts;
}

std::string_view Report::Verdict() const {
  if (HasProblems()) return "problem";
  if (CallCount() == 0) return "no-calls";
  if (!Doubts().empty()) return "unsure";
  if (std::ranges::count(findings, FindingKind::kProgramFailed, &Finding::kind) != 0)
    return "failed";
  return LeadsWithNote() ? "unsure" : "ok";
}

std::vector<size_t> GroupFindings(const std::vector<Finding>& findings, Symbolizer& symbolizer) {
  // Look-alikes within one process stay apart: its second goes with the second of the others.
  std::map<std::pair<std::string, size_t>, size_t> seen_in_process, numbers;
  std::vector<size_t> groups;
  for (const Finding& finding : findings) {
    const std::string likeness = Likeness(finding, symbolizer);
    const size_t turn = seen_in_process[{likeness, finding.process}]++;
    groups.push_back(numbers.try_emplace({likeness, turn}, numbers.size() + 1).first->second);
  }
  return groups;
}

}  // namespace clwatch
