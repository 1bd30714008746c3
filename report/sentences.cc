#include "report/sentences.h"

#include <algorithm>

#include "report/words/phrasebook.h"

namespace clwatch {
namespace {

// What earlier launches like it did.
Statement HistoryOf(const CommandSnapshot& command) {
  const Phrase noun =
      command.kind == rec::CommandKind::kKernel ? "noun.launch"_phrase : "noun.time"_phrase;
  if (command.timing.count != 0) {
    return {"history.usual"_phrase,
            {{"usual", Statement::Time{command.timing.usual}},
             {"count", command.completed},
             {"noun", noun}}};
  }
  if (command.completed != 0)
    return {"history.untimed"_phrase, {{"count", command.completed}, {"noun", noun}}};
  if (!command.variant || command.history_dropped) return {};
  return {"history.first"_phrase, {{"other_sizes", command.last_good != 0}}};
}

}  // namespace

std::string SummaryOf(const Finding& finding) {
  Statement context;
  if (finding.command) context.Set("history", HistoryOf(*finding.command));
  return Worded(finding.outcome ? *finding.outcome : finding.statement, finding.family, &context);
}

std::string AdviceOf(const Finding& finding) {
  const std::string of_api = std::string(NameOf(finding.kind)) + ".advice";
  const bool overridden = finding.advice.phrase != "recalled.text"_phrase &&
                          FindWording(of_api, finding.family) != nullptr;
  return Worded(overridden ? Phrase{of_api} : finding.advice, finding.family, &finding.statement);
}

std::string TextOf(const Finding& finding, const Statement& statement) {
  return Worded(statement, finding.family);
}

bool IsUnsure(const Finding& finding) {
  return finding.confidence == Confidence::kLikely && finding.severity != Severity::kNote;
}

std::string_view TagOf(const Finding& finding) {
  if (finding.severity == Severity::kError) return finding.stall ? "HANG" : "ERROR";
  return finding.severity == Severity::kWarning ? "WARNING" : "NOTE";
}

std::string QueueTermOf(const std::vector<const Process*>& processes) {
  const auto busiest = std::ranges::max_element(
      processes, {}, [](const Process* process) { return process->calls.Main(); });
  return TermOf("queue", busiest == processes.end() ? ApiFamily{} : (*busiest)->calls.MainFamily());
}

}  // namespace clwatch
