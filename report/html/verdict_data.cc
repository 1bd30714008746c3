// The findings and processes of the page.
#include <nlohmann/json.hpp>

#include "analysis/model/times.h"
#include "base/notation.h"
#include "base/text.h"
#include "base/units.h"
#include "report/finding_view.h"
#include "report/html/page_data.h"
#include "report/inside.h"
#include "report/sentences.h"

namespace clwatch {
namespace {

constexpr size_t kFindingBytes = 800'000, kProcessBytes = 400'000;
constexpr size_t kMaxPageList = 64;

// Every string of a value, made fit to show, and every list cut short.
Json Tamed(const Json& json) {
  if (json.is_string()) return Shown(json.get_ref<const std::string&>());
  if (json.is_primitive()) return json;
  Json tamed = json.is_array() ? Json::array() : Json::object();
  for (const auto& item : json.items()) {
    if (json.is_object()) {
      tamed[item.key()] = Tamed(item.value());
    } else if (tamed.size() < kMaxPageList) {
      tamed.push_back(Tamed(item.value()));
    }
  }
  return tamed;
}

std::string FirstOf(const std::vector<std::string>& frames) {
  return frames.empty() ? "" : frames.front();
}

Json SiteLines(const std::vector<FindingView::Site>& sites) {
  Json lines = Json::array();
  for (const FindingView::Site& site : sites)
    lines.push_back(Json::array({site.text, FirstOf(site.frames)}));
  return lines;
}

Json LaunchJson(const FindingView& view) {
  const CommandSnapshot& command = *view.finding.likeliest();
  Json json = {{"id", command.id},
               {"name", command.name},
               {"options", command.variant ? command.variant->build_options : ""},
               {"sizes", view.sizes},
               {"args", Json::array()}};
  for (const ArgumentValue& value : view.arguments)
    json["args"].push_back(
        Json::array({value.Label(), value.Describe().substr(value.Label().size() + 1)}));
  return json;
}

Json InsideData(const Inside& inside, const CommandSnapshot* launch) {
  const CodePlace& place = inside.place;
  Json lines = Json::array();
  for (uint32_t i = 0; i < place.quote.size(); ++i) {
    const uint32_t number = place.first_quoted + i;
    if (static_cast<int32_t>(number) <= 0) continue;  // Text that the program put before the file.
    lines.push_back(Json::array({number, Replaced(place.quote[i], "\t", "    ")}));
  }
  return {{"summary", DescribeInside(inside, launch)},
          {"line", place.line},
          {"lines", lines},
          {"values", ValuesOf(inside)}};
}

Json FindingData(const Finding& finding, Nanos origin, Symbolizer& symbolizer) {
  const FindingView view(finding, symbolizer);
  Json json = {{"kind", NameOf(finding.kind)},
               {"severity", NameOf(finding.severity)},
               {"resolved", finding.resolved},
               {"begins_with_command",
                finding.stall || finding.Has(KindInfo::kFatal) || finding.began == finding.time},
               {"process", finding.process},
               {"began", Elapsed(origin, finding.began)},
               {"tag", view.tag},
               {"summary", view.summary},
               {"unsure", view.unsure},
               {"advice", view.advice},
               {"identity", view.identity},
               {"ranks", view.ranks},
               {"stack_role", view.role},
               {"stack", view.callers},
               {"phase", view.phase},
               {"command", finding.likeliest() ? LaunchJson(view) : Json()},
               {"chain", SiteLines(view.chain)},
               {"related", SiteLines(view.related)},
               {"threads", SiteLines(view.threads)}};
  if (!view.site.empty()) json["stack"].insert(json["stack"].begin(), view.site);
  if (view.inside) json["inside"] = InsideData(*view.inside, finding.command.get());
  for (const char* list : {"evidence", "hints", "candidates"}) json[list] = Json::array();
  for (const FindingView::Row& row : view.rows) {
    if (!row.aside) json["evidence"].push_back({{"label", row.label}, {"text", row.text}});
  }
  for (const FindingView::Hint& hint : view.hints) {
    if (!view.inside)
      json["hints"].push_back({{"label", hint.label}, {"text", hint.text}, {"line", hint.line}});
  }
  for (const FindingView::Candidate& each : view.candidates) {
    json["candidates"].push_back(
        Json::array({each.name + (each.grounds.empty() ? "" : ", which " + each.grounds),
                     FirstOf(each.frames)}));
  }
  if (view.queue) {
    json["queue"] = {{"title", view.queue->title}, {"rows", Json::array()}};
    for (const auto& row : view.queue->rows)
      json["queue"]["rows"].push_back({row.state, row.ids, row.text, row.blocked});
  }
  return json;
}

Json ProcessFacts(const ProcessSummary& summary) {
  const Process& process = *summary.process;
  Json facts = Json::array();
  const auto add = [&facts](std::string_view name, const std::string& value) {
    facts.push_back(Json::array({name, value}));
  };
  add("State", DescribeEnding(process) + "; " + Counted(summary.calls, "call"));
  if (process.losses != 0) add("Lost", "records are missing in " + Counted(process.losses, "gap"));
  if (process.dropped_until != 0) {
    add("Dropped", "the first " + FormatDuration(process.dropped_until - process.started) +
                       ", to stay within --max-trace" +
                       (process.has_totals ? "; the kernels' totals, and the plots of memory and "
                                             "commands a second, still cover it"
                                           : ""));
  }
  const ApiFamily family = process.calls.MainFamily();
  for (const auto& [line, doubts] : summary.caveats)
    add(LabelOf(line, family), Worded(line, family));
  for (const auto& device : process.devices) {
    add("Device",
        device->name + " (" + device->platform + ", driver " + device->driver_version + ")");
  }
  for (const auto& [name, value] : process.facts) add(name, value);
  for (const std::string& line : summary.kernel_log) add("Kernel log", line);
  for (const std::string& variable : process.environment) add("Variable", variable);
  return facts;
}

}  // namespace

void AddFindings(const Report& report, Nanos origin, Symbolizer& symbolizer, Json& page) {
  std::map<size_t, std::string> names;
  for (const ProcessSummary& summary : report.processes) {
    names[summary.process->index] = Identify(*summary.process);
  }
  const std::vector<size_t> numbers = GroupFindings(report.findings, symbolizer);
  std::map<size_t, std::vector<const Finding*>> groups;
  for (size_t i = 0; i < numbers.size(); ++i) groups[numbers[i]].push_back(&report.findings[i]);

  Json list = Json::array();
  Budget budget(kFindingBytes);
  for (const auto& [number, group] : groups) {
    Json json = FindingData(*group.front(), origin, symbolizer);
    std::vector<std::string> whose;
    const std::vector<size_t> culprits = report.CulpritsOf(group);
    for (const size_t process : culprits) whose.push_back(names[process]);
    json["culprits"] = culprits;
    json["whose"] = whose.empty() ? kSeenFrom + names[group[0]->process] : Joined(whose, ", ");
    json = Tamed(json);
    if (!budget.Takes(json)) break;
    list.push_back(std::move(json));
  }
  page["findings_left_out"] = groups.size() - list.size();
  page["findings"] = std::move(list);
}

void AddProcesses(const Report& report, Json& page) {
  Json list = Json::array();
  Budget budget(kProcessBytes);
  for (const ProcessSummary& summary : report.processes) {
    Json json = Tamed({{"index", summary.process->index},
                       {"name", Identify(*summary.process)},
                       {"rank", summary.rank ? Json(*summary.rank) : Json()},
                       {"command", CommandLine(summary.process->argv)},
                       {"facts", ProcessFacts(summary)}});
    if (!budget.Takes(json)) break;
    list.push_back(std::move(json));
  }
  page["processes_left_out"] = report.processes.size() - list.size();
  page["processes"] = std::move(list);
  page["damage"] = Tamed(report.damage);
}

}  // namespace clwatch
