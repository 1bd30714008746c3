#include "report/report.h"

#include <algorithm>
#include <csignal>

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
  return key + (site.empty() ? std::to_string(static_cast<int>(said.cause)) : site);
}

// A signal that asks a program to stop is no sign of a fault.
bool DiedInCall(const ProcessSummary& summary) {
  const std::optional<rec::End>& end = summary.process->end;
  if (!end || summary.open_calls.empty()) return false;
  return end->how == rec::End::How::kDied || summary.process->crashed() ||
         (end->how == rec::End::How::kSignal && end->code == SIGKILL);
}

}  // namespace

Report::Report(const Engine& engine) : findings(engine.AllFindings()) {
  for (const Process* process : engine.processes()) {
    if (process->records == 0) continue;
    processes.emplace_back(*process).caveats = engine.CaveatsOf(process->index);
  }
  std::ranges::stable_sort(processes, {}, [](const ProcessSummary& each) {
    return std::pair(each.rank.value_or(INT64_MAX), each.process->started);
  });
}

bool Report::HasProblems() const {
  return !findings.empty() && findings.front().severity != Severity::kNote;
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
  check("its oldest history was dropped",
        [](const ProcessSummary& each) { return each.process->dropped_until != 0; });
  check("a process died inside a call", DiedInCall);
  check("not all could be checked", [](const ProcessSummary& each) {
    return each.process->untracked != 0 || std::ranges::any_of(each.caveats, &Caveat::doubts);
  });
  return doubts;
}

std::string_view Report::Verdict() const {
  if (HasProblems()) return "problem";
  if (CallCount() == 0) return "no-calls";
  return Doubts().empty() ? "ok" : "unsure";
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
