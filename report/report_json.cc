#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/host/last_words.h"
#include "report/json.h"
#include "report/report.h"

namespace clwatch {
namespace {

constexpr int kSchema = 1;

Json DeviceJson(const Device& device) {
  return {{"id", device.id},           {"name", device.name},
          {"vendor", device.vendor},   {"platform", device.platform},
          {"version", device.version}, {"driver_version", device.driver_version},
          {"memory", device.memory}};
}

void AddActivity(const ProcessSummary& summary, Symbolizer& symbolizer, Json& json) {
  const Nanos now = summary.process->now;
  json["idle"] = summary.idle();
  json["open_calls"] = Json::array();
  for (const ProcessSummary::OpenCall& call : summary.open_calls) {
    json["open_calls"].push_back({{"thread", call.thread},
                                  {"call", InfoOf(call.api).name},
                                  {"age_ns", call.age},
                                  {"stack", StackJson(call.stack, symbolizer, now)}});
  }
  json["in_flight"] = Json::array();
  for (const ProcessSummary::BusyQueue& queue : summary.busy_queues) {
    json["in_flight"].push_back({{"queue", queue.oldest->queue},
                                 {"commands", queue.commands},
                                 {"oldest", CommandJson(*queue.oldest)},
                                 {"stack", StackJson(queue.oldest->stack, symbolizer, now)}});
  }
}

Json ProcessJson(const ProcessSummary& summary, Symbolizer& symbolizer) {
  const Process& process = *summary.process;
  Json json = {{"pid", process.pid},
               {"host", process.host},
               {"argv", process.argv},
               {"lost_records", process.lost_records},
               {"calls", Json::object()}};
  for (const auto& [api, count] : process.calls.List())
    json["calls"][std::string(InfoOf(api).name)] = count;
  json["rank"] = summary.rank ? Json(*summary.rank) : Json();
  json["parent_pid"] = process.parent_pid;
  json["earlier_run"] = summary.earlier;
  json["executable"] = process.executable;
  json["started_ns"] = process.started;
  json["duration_ns"] = process.now - process.started;
  json["state"] = EndingName(process);
  if (process.end && process.end->how == rec::End::How::kExited) json["status"] = process.end->code;
  if (process.end && process.end->how == rec::End::How::kSignal) json["signal"] = process.end->code;
  if (const ScriptException* exception = host::FatalExceptionOf(process)) {
    json["exception"] = {{"type", exception->type},
                         {"text", exception->text},
                         {"caught", exception->caught},
                         {"stack", StackJson(exception->stack, symbolizer)}};
  }
  json["gaps"] = process.losses;
  json["history_dropped"] = summary.trimmed;
  json["whole_from_ns"] = std::max(process.started, process.dropped_until);
  json["history_unread"] = summary.unread;
  json["dropped_notes"] = process.dropped_notes;
  json["stall_after_ns"] = process.settings.stall_after;
  json["devices"] = Json::array();
  for (const auto& device : process.devices) json["devices"].push_back(DeviceJson(*device));
  json["facts"] = Json::object();
  for (const auto& [name, value] : process.facts) json["facts"][name] = value;
  json["unchecked"] = Json::array();
  for (const auto& [line, doubts] : summary.caveats) {
    json["unchecked"].push_back(EvidenceJson(line, process.calls.MainFamily()));
  }
  AddActivity(summary, symbolizer, json);
  for (const ThreadGroup& group : process.seen_threads) {
    json["threads"].push_back({{"ids", group.ids},
                               {"count", group.count},
                               {"stack", StackJson(group.stack, symbolizer, process.now)}});
  }
  if (!summary.kernel_log.empty()) json["kernel_log"] = summary.kernel_log;
  return json;
}

}  // namespace

Json ReportJson(const Report& report, Symbolizer& symbolizer) {
  Json json = {{"schema", kSchema},
               {"verdict", report.Verdict()},
               {"latest_verdict", report.Part(/*earlier=*/false).Verdict()},
               {"doubts", report.Doubts()},
               {"processes", Json::array()}};
  std::map<size_t, int64_t> ranks;
  for (const ProcessSummary& summary : report.processes) {
    json["processes"].push_back(ProcessJson(summary, symbolizer));
    if (summary.rank) ranks[summary.process->index] = *summary.rank;
  }
  json["findings"] = Json::array();
  const std::vector<size_t> groups = GroupFindings(report.findings, symbolizer);
  for (size_t i = 0; i < report.findings.size(); ++i) {
    const Finding& finding = report.findings[i];
    Json& entry = json["findings"].emplace_back(FindingJson(finding, symbolizer));
    entry["group"] = groups[i];
    if (ranks.contains(finding.process)) entry["rank"] = ranks[finding.process];
  }
  json["ignored"] = Json::array();
  for (const Finding& finding : report.ignored)
    json["ignored"].push_back(FindingJson(finding, symbolizer));
  json["traces"] = report.traces;
  json["damage"] = report.damage;
  json["dropped_processes"] = report.dropped_processes;
  json["skipped_processes"] = report.skipped.count;
  if (report.at) json["at_ns"] = *report.at;
  return json;
}

}  // namespace clwatch
