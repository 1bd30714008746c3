#include "report/sentences.h"

#include <algorithm>

#include "analysis/apis/dialect.h"
#include "analysis/collective/names.h"
#include "base/text.h"
#include "base/units.h"

namespace clwatch {
namespace {

// In these and in advice, {name} is a figure or a term of the dialect, {one|several} agrees with
// the subject, and a part in [ ] is left out if it names a figure that is not given.
constexpr std::pair<Cause, std::string_view> kSentences[] = {
    {Cause::kUnfinished, "{subject} has not finished for {age}{history}"},
    {Cause::kCompilingAtLaunch,
     "the driver has been compiling {subject} for its first launch for {age}"},
    {Cause::kCompiling, "{subject} has not returned for {age}"},
    {Cause::kEventUnset, "user event {id} has not been set after {age} of waiting for it"},
    {Cause::kNeverFlushed,
     "{which} was never flushed, so {subject} has not started after {age} of waiting for it"},
    {Cause::kCallbackBlocked, "a callback has been blocked in {subject} for {age}"},
    {Cause::kCallbackBusy, "a callback has not returned for {age}, and the driver waits for it"},
    {Cause::kIdleCall,
     "{subject} has not returned for {age}, though it has no unfinished work to wait for"},
    {Cause::kExiting, "the process began to exit, but has been stuck for {age}[ in {subject}]"},
    {Cause::kFinished, "{subject} finished after {age}"},
    {Cause::kQueueWentOn, "a {queue} stood still for {age}, then went on"},
    {Cause::kCompiled, "the compiler finished after {age}"},
    {Cause::kEventSet, "a wait for a user event ended after {age}"},
    {Cause::kFlushed, "a wait for an unflushed {queue} ended after {age}"},
    {Cause::kCallbackReturned, "a callback held up the driver for {age}"},
    {Cause::kCallEnded, "{subject} ended after {age}"},
    {Cause::kExitWentOn, "exiting stood still for {age}, then went on"},
    {Cause::kForkedAndUses,
     "process {pid} was forked after its parent {parent} had set up {api}, and calls {subject} on "
     "an object of its parent"},
    {Cause::kForkedAndHangs,
     "process {pid} was forked after its parent {parent} had set up {api}, and hangs: the driver's "
     "threads do not survive a fork"},
    {Cause::kDeviceFailed, "the device failed"},
    {Cause::kCrashed, "the process crashed with {signal}"},
    {Cause::kKilled, "the process was killed with SIGKILL"},
    {Cause::kDied, "the process died"},
    {Cause::kTraceStops, "the trace stops"},
    {Cause::kLostIdle, "{event}, with no command known to be in flight"},
    {Cause::kLostInFlight, "{event} while {subject} had been in flight for {age}"},
    {Cause::kLostAmong, "{event} while {count} commands had been in flight for up to {age}"},
    {Cause::kFaulted, "{subject} failed on the device with {error}"},
    {Cause::kLostInEnqueue, "{event} inside the call that enqueues {subject}"},
    {Cause::kLostAfter, "{event} right after {subject} had run for {age}"},
    {Cause::kCrashedInCall, "the process crashed with {signal} inside {subject}"},
    {Cause::kStillUnfinished, "{wait} reported success while {subject} was still {state}"},
    {Cause::kTooQuick,
     "{subject} was reported complete after {took}, but it usually takes {usual}"},
    {Cause::kStayedQuick, "{subject} became much quicker with the same arguments, and stayed so"},
    {Cause::kResultChanged, "the result of {subject} changed after its wait had returned"},
    {Cause::kUnordered, "nothing orders two uses of buffer {id} ({size}): {first}, and {second}"},
    {Cause::kPastMemory,
     "{subject} of {size} took {device} past its memory by {excess}: {use}[; later {failure}][ in "
     "process {pid}]"},
    {Cause::kNearlyFull, "{subject} of {size} nearly filled {device}: {use}"},
    {Cause::kNoRoom,
     "{subject}[ of {size}] failed with {error}[: the device allows {largest} in one allocation]"},
    {Cause::kMemoryPilesUp,
     "{amount} from one call site piled up as the work went on, and are not released"},
    {Cause::kMemoryKept,
     "{amount} from one call site piled up as the work went on, and were released only after it"},
    {Cause::kMemoryReleased, "{count} buffers piled up, and were then released"},
    {Cause::kEventsLeft, "{count} events from {subject} were never released"},
    {Cause::kEventsPileUp, "{count} events from {subject} are not released, and more keep coming"},
    {Cause::kEventsReleased, "{count} events piled up, and were then released"},
    {Cause::kReallocated,
     "one call site allocated {amount} of sizes that it had just released, within {age}"},
    {Cause::kRebuilt,
     "the same program was built {count} times with the same options, which wasted {wasted}"},
    {Cause::kReloaded, "{subject} was loaded {count} times in {age}, each time from a new module"},
    {Cause::kRunsAhead,
     "the host is {depth} commands ahead of {queue} {id}, and they keep {count} released buffers "
     "({size}) pinned"},
    {Cause::kStepSlowed,
     "the repeating step fell from {before} to {after} steps/s over {age}: {why}"},
    {Cause::kRecovered, "{earlier}, then recovered"},
    {Cause::kPartGrew, "{part} grew"},
    {Cause::kWorkBetweenGrew, "the work between the collectives grew on all ranks"},
    {Cause::kCommunicationGrew, "communication grew, and no rank is late"},
    {Cause::kRanksTakeTurns, "the ranks take turns at being late"},
    {Cause::kRankIsLate, "{subject} comes late, and the rest wait"},
    {Cause::kRankIsStuck,
     "rank {rank} is behind on its GPU: {subject} has not finished for {age}{history}"},
    {Cause::kNotCome,
     "{subject} {has|have} not come to {call}[ for {age}][: {it is|they are} {doing}]"},
    {Cause::kNotThrough,
     "{subject} {has|have} not finished {call}[ for {age}][: {it is|they are} {doing}]"},
    {Cause::kCircle, "{subject} have waited for each other for {age}[: each is in {call}]"},
    {Cause::kUndecided,
     "{call} has not finished for {age}; who holds it up is undecided without the trace of "
     "{untraced}"},
    {Cause::kAllCame, "{call} has not finished for {age}, though every rank has come"},
    {Cause::kCameLate, "{subject} came {age} late to {call}"},
    {Cause::kTookLong, "{call} took {age}, then finished"},
    {Cause::kMismatch, "the {what} differs in {call}: {odd}, but {usual}"},
    {Cause::kTimedOut, "{subject} timed out in the firmware mailbox after {age} (ETIMEDOUT)"},
    {Cause::kFirmwareFailed,
     "{subject} failed after {age}: the firmware replied {reply}, which means a time-out"},
    {Cause::kFirmwareRefused, "{subject} was refused by the firmware after {age} ({error})"},
    {Cause::kRanOut, "{subject} ended after {age}, past its time-out: the firmware gave up on it"},
    {Cause::kJobUnfinished,
     "{subject} was reported complete before the completion of its QPU job had come"},
    {Cause::kAfterEarlyReturn,
     "an early return: {early}[ (#{id})]; that job may have been running still"},
    {Cause::kRefused, "{subject} was refused with {error}[: {why}]"},
    {Cause::kMadeUpFor, "{subject} was refused with {error}, and a later attempt succeeded"},
    {Cause::kBuildFailed, "{subject} failed with {error}[: {message}]"},
    {Cause::kUsedAfterRelease,
     "{subject} was given {object}[ as argument {argument}] after its last release"},
    {Cause::kReleasedTooOften, "{subject} released {object} once too often"},
    {Cause::kFreedInUse, "{subject} freed {object} without waiting for {user}, which uses it"},
    {Cause::kArgumentOverwritten,
     "thread {thread} launched {subject} with argument {argument} as thread {other} had set it"},
    {Cause::kFrameLeft,
     "{subject} uses a local variable of a function that returned without waiting for it"},
    {Cause::kSourceChanged, "the host changed the data of {subject} without waiting for it"},
    {Cause::kUsesMapped, "{subject} {does} {object} while that is mapped for {purpose}"},
    {Cause::kImageReadAndWritten,
     "{subject} reads and writes {object}, as arguments {first} and {second}"},
    {Cause::kOverlapWritten, "{subject} writes {object} and uses {other}, which share storage"},
    {Cause::kBreaksFlags, "{subject} {does} {object}, which was created {flag}"},
    {Cause::kOtherContext, "{subject} uses {object}, which belongs to another context"},
    {Cause::kReadsUnwritten,
     "{subject} reads[ {part} of] {object} ({size})[ through {argument}], which nothing has "
     "written"},
    {Cause::kObjectsPileUp,
     "{objects} from one call site piled up as the work went on, and are not released"},
    {Cause::kObjectsReleased, "{objects} piled up, and were then released"},
    {Cause::kContextsKept, "{holders} from one call site {keep} {contexts} alive"},
    {Cause::kWithdrawn, "withdrawn, as later evidence tells otherwise: {earlier}"},
    {Cause::kRecalled, "{summary}"},
};

std::string DescribeHistory(const CommandSnapshot& command) {
  const bool launch = command.kind == rec::CommandKind::kKernel;
  const std::string count = Counted(command.completed, launch ? "launch" : "time");
  if (command.timing.count != 0) {
    return " (it usually takes " + FormatDuration(command.timing.usual) + "; " + count + ")";
  }
  if (command.completed != 0) return " (" + count + " finished before)";
  if (!command.variant || command.history_dropped) return "";
  return command.last_good != 0 ? " (its first launch of this size)" : " (its first launch)";
}

std::optional<std::string> DescribeSubject(const Subject& subject) {
  const bool one = subject.count == 1;
  const std::string one_of = "one of " + std::to_string(subject.count);
  switch (subject.kind) {
    case Subject::Kind::kCall:
      return std::string(InfoOf(subject.api).name);
    case Subject::Kind::kCommand:
      return one ? subject.name : one_of + " commands";
    case Subject::Kind::kKernel:
      return (one ? "" : one_of + " launches of ") + "kernel " + subject.name;
    case Subject::Kind::kJob:
      if (!one) return "a QPU job of " + one_of + " launches";
      return subject.name.empty() ? "a QPU job" : "a QPU job of kernel " + subject.name;
    case Subject::Kind::kStrayJob:
      return "a QPU job that serves no known launch";
    case Subject::Kind::kRanks:
      return collective::NameRanks(subject.ranks);
    default:
      return std::nullopt;
  }
}

// Fills in the blanks of a text from one statement. What it fills in is never read for blanks.
struct Filler {
  const Finding& finding;
  const Statement& statement;

  std::string operator()(uint64_t number) const { return std::to_string(number); }
  std::string operator()(double rate) const {
    return Formatted(rate >= 100 ? "%.0f" : "%.3g", rate);
  }
  std::string operator()(Statement::Time time) const { return FormatDuration(time.value); }
  std::string operator()(Statement::Size size) const { return FormatSize(size.value); }
  std::string operator()(Api call) const { return std::string(InfoOf(call).name); }
  std::string operator()(const std::string& text) const { return text; }
  std::string operator()(const std::shared_ptr<const Statement>& other) const {
    return Filler{finding, *other}(other->cause);
  }
  std::string operator()(Cause cause) const {
    const auto* row = std::ranges::find(kSentences, cause, [](auto& each) { return each.first; });
    return row == std::end(kSentences) ? "" : Fill(row->second).value_or("");
  }

  std::optional<std::string> Blank(std::string_view name) const {
    for (auto figure = statement.figures.rbegin(); figure != statement.figures.rend(); ++figure) {
      if (figure->name == name) return std::visit(*this, figure->value);
    }
    if (const size_t bar = name.find('|'); bar != name.npos) {
      return std::string(statement.subject.count == 1 ? name.substr(0, bar) : name.substr(bar + 1));
    }
    if (name == "subject") return DescribeSubject(statement.subject);
    if (name == "history") return finding.command ? DescribeHistory(*finding.command) : "";
    const std::string_view word = DialectOf(finding.family).Word(name);
    return word.empty() ? std::nullopt : std::optional<std::string>(word);
  }

  std::optional<std::string> Fill(std::string_view text) const {
    std::string filled;
    for (size_t open = 0; (open = text.find_first_of("{[")) != text.npos;) {
      const bool blank = text[open] == '{';
      const size_t close = text.find(blank ? '}' : ']', open);
      const std::string_view inner = text.substr(open + 1, close - open - 1);
      const std::optional<std::string> part = blank ? Blank(inner) : Fill(inner).value_or("");
      if (!part) return std::nullopt;
      filled.append(text.substr(0, open)).append(*part);
      text.remove_prefix(close + 1);
    }
    return filled.append(text);
  }
};

}  // namespace

std::string SummaryOf(const Finding& finding) {
  const Statement& statement = finding.outcome ? *finding.outcome : finding.statement;
  return Filler{finding, statement}(statement.cause);
}

std::string AdviceOf(const Finding& finding) {
  const auto& own = DialectOf(finding.family).advice;
  const auto found = std::ranges::find(own, finding.kind, &Dialect::Advice::kind);
  const Filler filler{finding, finding.statement};
  return filler.Fill(found != own.end() ? found->text : finding.advice).value_or("");
}

std::string TextOf(const Finding& finding, const Evidence& evidence) {
  const std::optional<Statement>& quoted = evidence.statement;
  return quoted ? Filler{finding, *quoted}(quoted->cause) : evidence.text;
}

std::string_view TagOf(const Finding& finding) {
  if (finding.severity == Severity::kError) return finding.stall ? "HANG" : "ERROR";
  return finding.severity == Severity::kWarning ? "WARNING" : "NOTE";
}

}  // namespace clwatch
