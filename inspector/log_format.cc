#include "inspector/log_format.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "analysis/apis/dialect.h"
#include "base/notation.h"
#include "base/printable.h"
#include "base/text.h"
#include "base/units.h"
#include "report/json.h"
#include "report/words/wording.h"

namespace clwatch {
namespace {

constexpr uint64_t kExecutionStatus = 0x11d3;  // CL_EVENT_COMMAND_EXECUTION_STATUS

std::string Right(const std::string& text, size_t width) {
  return std::string(width - std::min(TextWidth(text), width), ' ') + text;
}

std::string Seconds(Nanos time) { return Formatted("%.6f", static_cast<double>(time) / kSecond); }

const char* StateOf(const CallOutcome& outcome) {
  static constexpr const char* kStates[] = {"unfinished", "completed", "failed", "rejected",
                                            "unknown"};
  return kStates[static_cast<size_t>(outcome.command)];
}

// What a successful clGetEventInfo saw, if it asked for the status.
std::optional<std::string> PolledStatus(const LogEntry& entry) {
  const CallOutcome& outcome = entry.outcome;
  const bool polls = entry.api == Api::clGetEventInfo && entry.fields.size() > 1 &&
                     entry.fields[1].number == Number(kExecutionStatus);
  if (!polls || !outcome.returned || outcome.result != 0) return std::nullopt;
  static constexpr const char* kStates[] = {"CL_COMPLETE", "CL_RUNNING", "CL_SUBMITTED",
                                            "CL_QUEUED"};
  if (outcome.value >= 0 && outcome.value <= rec::kQueued) return kStates[outcome.value];
  return ResultName(entry.api, static_cast<int32_t>(outcome.value));
}

std::string LaunchText(const CommandSnapshot& command,
                       const std::vector<KernelParameter>& parameters) {
  std::string text;
  if (!command.global.empty())
    text += ", " + DescribeSizes(command.api, command.global, command.local, "=");
  if (std::any_of(command.offset.begin(), command.offset.end(), std::identity())) {
    text += ", offset=" + Dimensions(command.offset);
  }
  const char* separator = "; ";
  for (const ArgumentValue& value : ArgumentValues(command, parameters)) {
    text += std::exchange(separator, ", ") + value.Label() + "=" + value.text;
  }
  return text;
}

std::string CommandText(const LogEntry& entry, Nanos start) {
  const CallOutcome& outcome = entry.outcome;
  if (outcome.command == Command::Outcome::kRejected) return "";
  const std::string text = "  #" + std::to_string(entry.command->id) + " ";
  if (outcome.command == Command::Outcome::kUnfinished) return text + "UNFINISHED";
  if (outcome.command == Command::Outcome::kFailed) {
    return text + "FAILED with " + ResultName(entry.api, outcome.status);
  }
  if (outcome.measure != Command::Measure::kDevice) return text + StateOf(outcome);
  return text + "ran " + Seconds(outcome.device_start - start) + " to " +
         Seconds(outcome.device_start + outcome.device_duration - start) + " (" +
         std::string(SignOf(outcome.accuracy)) + FormatDuration(outcome.device_duration) + ")";
}

Json FieldJson(const CallField& field) {
  if (field.number) return NumberJson(*field.number);
  if (field.numbers) return *field.numbers;
  if (field.names) return *field.names;
  return field.text == "NULL" && !field.quoted ? Json() : Json(field.text);
}

}  // namespace

std::string LogFormat::Heading() const {
  return Right("seconds", 11) + (show_pid ? Right("pid", 8) : "") + Right("thread", 8) +
         Right("took", 10) + "  call\n";
}

std::string LogFormat::Text(const LogEntry& entry,
                            const std::vector<KernelParameter>& parameters) const {
  const CallOutcome& outcome = entry.outcome;
  std::string line = Right(Seconds(entry.time - start), 11);
  if (show_pid) line += " " + Right(std::to_string(entry.process->pid), 7);
  line += " " + Right(std::to_string(entry.thread), 7);
  line += " " + Right(outcome.returned ? FormatDuration(outcome.duration) : "-", 9);
  line.append("  ").append(InfoOf(entry.api).name).append("(");
  for (const CallField& field : entry.fields) {
    if (&field != &entry.fields.front()) line += ", ";
    // Prints "queue 1" and "stream 1" in place of "queue=queue 1" and "queue=stream 1".
    const std::string noun =
        field.name == "queue" ? TermOf("queue", InfoOf(entry.api).family) : std::string(field.name);
    const bool says_itself = !field.quoted && field.text.starts_with(noun + " ");
    if (!says_itself) line.append(field.name).append("=");
    line += field.quoted ? '"' + field.text + '"' : field.text;
  }
  if (entry.command) line += LaunchText(*entry.command, parameters);
  if (outcome.returned) {
    line += ") = " + ResultName(entry.api, outcome.result);
  } else {
    line += outcome.lost ? ") its return was lost" : ") NOT RETURNED";
  }
  if (!outcome.made.empty()) line += " -> " + outcome.made;
  if (!entry.reply.empty()) line += " (" + entry.reply + ")";
  if (const auto status = PolledStatus(entry)) line += " -> " + *status;
  if (entry.command) line += CommandText(entry, start);
  if (symbolizer != nullptr && entry.stack)
    line += "  in " + symbolizer->Site(entry.stack, 1, entry.time);
  return Printable(line) + "\n";
}

std::string LogFormat::JsonLine(const LogEntry& entry,
                                const std::vector<KernelParameter>& parameters) const {
  const CallOutcome& outcome = entry.outcome;
  Json json = {
      {"time_ns", entry.time},
      {"pid", entry.process->pid},
      {"thread", entry.thread},
      {"call", InfoOf(entry.api).name},
      {"returned", outcome.lost ? Json() : Json(outcome.returned)},
      {"duration_ns", outcome.returned ? Json(outcome.duration) : Json()},
      {"result", outcome.returned ? Json(outcome.result) : Json()},
      {"result_name", outcome.returned ? Json(ResultName(entry.api, outcome.result)) : Json()}};
  Json& args = json["args"] = Json::object();
  for (const CallField& field : entry.fields) args[std::string(field.name)] = FieldJson(field);
  if (!outcome.made.empty()) json["made"] = outcome.made;
  if (!entry.reply.empty()) json["reply"] = entry.reply;
  if (const auto status = PolledStatus(entry)) json["status"] = *status;
  if (entry.command) {
    Json& command = json["command"] = CommandJson(*entry.command, parameters);
    command["state"] = StateOf(outcome);
    if (outcome.command == Command::Outcome::kFailed) command["status"] = outcome.status;
    if (outcome.measure == Command::Measure::kDevice) {
      command["device_start_ns"] = outcome.device_start;
      command["device_end_ns"] = outcome.device_start + outcome.device_duration;
      command["accuracy"] = NameOf(outcome.accuracy);
    }
  }
  if (symbolizer != nullptr && entry.stack)
    json["stack"] = StackJson(entry.stack, *symbolizer, entry.time);
  return Dump(json, -1) + "\n";
}

}  // namespace clwatch
