#include "report/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "analysis/apis/dialect.h"
#include "analysis/findings/recall.h"
#include "base/notation.h"
#include "base/text.h"
#include "report/finding_view.h"
#include "report/inside.h"
#include "report/operators.h"
#include "report/render.h"
#include "report/sentences.h"
#include "report/words/wording.h"

namespace clwatch {
namespace {

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json FrameJson(const Frame& frame) {
  Json json = {{"function", frame.function}, {"file", frame.file}, {"line", frame.line}};
  if (!frame.script) {
    json["module"] = frame.module;
    json["offset"] = frame.offset;
  }
  json["user"] = frame.owner == Frame::Owner::kUser;
  if (frame.inlined) json["inlined"] = true;
  if (frame.script) json["script"] = true;
  if (frame.changed) json["module_changed"] = true;
  if (frame.missing) json["module_missing"] = true;
  return json;
}

Json ValueJson(const ArgumentValue& value) {
  if (value.kind == "null" || value.kind == "unset") return {};
  if (value.lanes.empty()) return value.text;
  if (value.lanes.size() == 1) return NumberJson(value.lanes.front());
  Json lanes = Json::array();
  for (const Number& lane : value.lanes) lanes.push_back(NumberJson(lane));
  return lanes;
}

Json FiguresJson(const Statement& statement);

// Durations are in nanoseconds, and sizes in bytes.
struct FigureJson {
  Json operator()(std::monostate) const { return {}; }
  Json operator()(Statement::Time time) const { return time.value; }
  Json operator()(Statement::Size size) const { return size.value; }
  Json operator()(Statement::Share share) const {
    return {{"bytes", share.part}, {"of_bytes", share.whole}};
  }
  Json operator()(Statement::Address address) const { return Hex(address.value); }
  Json operator()(Api call) const { return InfoOf(call).name; }
  Json operator()(Statement::Result result) const {
    return {{"name", ResultName(result.api, result.code)}, {"code", result.code}};
  }
  Json operator()(const Statement::Numbers& numbers) const { return numbers.values; }
  Json operator()(const Statement::Ranks& ranks) const { return ranks.values; }
  Json operator()(Phrase clause) const { return clause.id; }
  Json operator()(const FigureValue::Quote& quoted) const {
    return {{"phrase", quoted->phrase.id}, {"figures", FiguresJson(*quoted)}};
  }
  Json operator()(const Statement::List& list) const {
    Json items = Json::array();
    for (const FigureValue& item : list.items) items.push_back(std::visit(*this, item.value));
    return items;
  }
  Json operator()(const auto& plain) const { return plain; }
};

Json FiguresJson(const Statement& statement) {
  Json json = Json::object();
  const Subject& subject = statement.subject;
  if (subject.api != Api::kNone) json["subject"]["call"] = InfoOf(subject.api).name;
  if (!subject.name.empty()) json["subject"]["name"] = subject.name;
  if (!subject.ranks.empty()) json["subject"]["ranks"] = subject.ranks;
  if (json.contains("subject")) json["subject"]["count"] = subject.count;
  for (const auto& [name, figure] : statement.figures) {
    if (std::holds_alternative<std::monostate>(figure.value)) continue;
    const char* unit = std::holds_alternative<Statement::Time>(figure.value)   ? "_ns"
                       : std::holds_alternative<Statement::Size>(figure.value) ? "_bytes"
                                                                               : "";
    json[std::string(name) + unit] = std::visit(FigureJson(), figure.value);
  }
  return json;
}

// What is behind the words, so that no script has to parse them.
Json WithFigures(Json json, const Statement& statement) {
  json["phrase"] = OriginalPhraseOf(statement);
  json["figures"] = FiguresJson(statement);
  return json;
}

Json SitesJson(const Finding& finding, const std::vector<FindingView::Site>& sites,
               Symbolizer& symbolizer) {
  Json list = Json::array();
  for (const FindingView::Site& site : sites) {
    list.push_back(WithFigures(
        {{"text", site.text}, {"stack", StackJson(site.stack, symbolizer, finding.time)}},
        site.what));
  }
  return list;
}

Json QueueJson(const QueueExcerpt& queue, const FindingView::Queue& worded) {
  static constexpr const char* kStates[] = {"done", "stuck", "candidate", "waiting"};
  Json json = {{"id", queue.queue},
               {"device", queue.device},
               {"out_of_order", queue.out_of_order},
               {"rows", Json::array()}};
  for (const QueueExcerpt::Row& row : queue.rows) {
    json["rows"].push_back({{"state", kStates[static_cast<size_t>(row.state)]},
                            {"first", row.first},
                            {"last", row.last},
                            {"count", row.count},
                            {"text", worded.rows[json["rows"].size()].text},
                            {"blocked_threads", row.blocked_threads}});
  }
  return json;
}

// What earlier launches like it did.
void AddHistory(const CommandSnapshot& command, const std::vector<KernelParameter>& parameters,
                Json& json) {
  json["completed_before"] = command.completed;
  if (command.timing.count != 0) json["usual_ns"] = command.timing.usual;
  if (command.last_good == 0) return;
  json["last_good"] = command.last_good;
  json["changed_args"] = Json::array();
  for (const auto& [before, now] : ChangesSinceLastGood(command, parameters)) {
    Json& change = json["changed_args"].emplace_back(ArgumentJson(now));
    change["was"] = ValueJson(before);
  }
}

struct CellJson {
  Json operator()(std::monostate) const { return {}; }
  Json operator()(const std::string& text) const { return text; }
  Json operator()(uint64_t count) const { return count; }
  Json operator()(double ratio) const { return ratio; }
  Json operator()(Table::Duration time) const { return time.value; }
  Json operator()(Table::Size size) const { return size.value; }
};

void AddOperator(const CommandSnapshot& command, Symbolizer& symbolizer, Nanos recorded,
                 Json& json) {
  const OperatorCall call = OperatorOf(symbolizer.Resolve(command.stack, recorded));
  json["operator"] = TextOrNull(call.Title());
  if (!call.module.empty()) json["module"] = call.module;
}

void AddWriterStacks(const CommandSnapshot& command, Symbolizer& symbolizer, Json& json) {
  if (!json.contains("args")) return;
  for (const CommandSnapshot::MemoryUse& use : command.memory) {
    if (!use.last_writer_stack || static_cast<size_t>(use.argument) >= json["args"].size())
      continue;
    json["args"][use.argument]["last_writer"]["stack"] =
        StackJson(use.last_writer_stack, symbolizer);
  }
}

}  // namespace

std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

Json NumberJson(const Number& number) {
  const double* real = std::get_if<double>(&number);
  if (real != nullptr && !std::isfinite(*real)) return NumberText(number);
  return std::visit([](auto value) { return Json(value); }, number);
}

Json StackJson(const StackRef& stack, Symbolizer& symbolizer, Nanos recorded) {
  const Frames frames = symbolizer.Resolve(stack, recorded);
  auto first = std::find_if(frames.begin(), frames.end(), [](const Frame& frame) {
    return frame.owner != Frame::Owner::kPlumbing;
  });
  if (first == frames.end()) first = frames.begin();
  Json list = Json::array();
  for (; first != frames.end(); ++first) list.push_back(FrameJson(*first));
  return list;
}

Json ArgumentJson(const ArgumentValue& value) {
  Json json = {{"index", value.index},
               {"name", TextOrNull(value.name)},
               {"value", ValueJson(value)},
               {"type", TextOrNull(value.type)},
               {"kind", value.kind}};
  if (value.kind == "bytes") {
    json["bytes"] = HexBytes(value.bytes);
    json["readings"] = Json::object();
    for (const auto& [type, number] : value.readings) {
      json["readings"][std::string(type)] = NumberJson(number);
    }
  }
  for (const auto& [id, size, line] : value.tensors)
    json["tensors"].push_back({{"id", id}, {"size", size}, {"line", TextOrNull(line)}});
  if (value.id != 0) json["id"] = value.id;
  if (!value.label.empty()) json["label"] = value.label;
  if (value.size != 0) json["size"] = value.size;
  if (value.last_writer != 0) {
    json["last_writer"]["id"] = value.last_writer;
    json["last_writer"]["name"] = value.last_writer_name;
  }
  return json;
}

Json CommandJson(const CommandSnapshot& command) {
  const std::vector<KernelParameter> parameters = ParametersOf(command);
  Json json = CommandJson(command, parameters);
  AddHistory(command, parameters, json);
  return json;
}

Json CommandJson(const CommandSnapshot& command, const std::vector<KernelParameter>& parameters) {
  Json json = {{"id", command.id}, {"type", InfoOf(command.api).name}, {"name", command.name}};
  if (command.variant) {
    json["kernel"] = command.variant->name;
    json["build_options"] = command.variant->build_options;
  }
  if (command.variant || !command.global.empty()) {
    json["global"] = command.global;
    json["local"] = command.local.empty() ? Json() : Json(command.local);
    json["offset"] = command.offset;
    if (DialectOf(command.api).sizes_are_grids) {
      json["grid"] = GridOf(command.global, command.local);
      json["block"] = command.local;
    }
    Json& args = json["args"] = Json::array();
    for (const ArgumentValue& value : ArgumentValues(command, parameters)) {
      args.push_back(ArgumentJson(value));
    }
  } else {
    json["bytes"] = command.bytes;
    Json& ids = json["memory"] = Json::array();
    for (const CommandSnapshot::MemoryUse& use : command.memory) ids.push_back(use.id);
  }
  json["queue"] = command.queue;
  json["device"] = command.device;
  json["thread"] = command.thread;
  json["enqueued_ns"] = command.enqueued;
  if (!command.phase.empty()) json["phase"] = command.phase;
  if (command.step != 0) json["step"] = command.step;
  return json;
}

Json EvidenceJson(const Statement& line, ApiFamily family) {
  return WithFigures({{"label", LabelOf(line, family)}, {"text", Worded(line, family)}}, line);
}

Json FindingJson(const Finding& finding, Symbolizer& symbolizer) {
  const FindingView view(finding, symbolizer);
  Json json = {{"kind", NameOf(finding.kind)},
               {"severity", NameOf(finding.severity)},
               {"confidence", NameOf(finding.confidence)},
               {"resolved", finding.resolved},
               {"pid", finding.pid},
               {"host", finding.host},
               {"summary", view.summary},
               {"advice", view.advice},
               {"command", finding.command ? CommandJson(*finding.command) : Json()},
               {"stack", StackJson(finding.stack, symbolizer, finding.time)},
               {"stack_role", finding.stack_role},
               {"began_ns", finding.began},
               {"found_ns", finding.time},
               {"evidence", Json::array()}};
  json = WithFigures(std::move(json), finding.outcome ? *finding.outcome : finding.statement);
  if (finding.command) AddWriterStacks(*finding.command, symbolizer, json["command"]);
  if (finding.command) AddOperator(*finding.command, symbolizer, finding.time, json["command"]);
  if (view.inside) json["inside"] = InsideJson(*view.inside);
  for (const FindingView::Row& row : view.rows)
    json["evidence"].push_back(WithFigures({{"label", row.label}, {"text", row.text}}, row.what));
  for (const FindingView::Hint& hint : view.hints) {
    const CodePlace& place = hint.place;
    const Json source = {
        {"file", place.file}, {"line", place.line}, {"text", Trimmed(place.Line(place.line))}};
    json["hints"].push_back({{"line", hint.line}, {"text", hint.text}, {"source", source}});
  }
  for (const FindingView::Candidate& candidate : view.candidates) {
    Json& entry = json["candidates"].emplace_back(CommandJson(*candidate.command));
    AddOperator(*candidate.command, symbolizer, finding.time, entry);
    entry["why"] = TextOrNull(candidate.grounds);
    entry["stack"] = StackJson(candidate.command->stack, symbolizer, finding.time);
  }
  if (!finding.chain.empty()) json["chain"] = SitesJson(finding, view.chain, symbolizer);
  if (finding.queue) json["queue"] = QueueJson(*finding.queue, *view.queue);
  if (!finding.related.empty()) {
    json["related"] = SitesJson(finding, view.related, symbolizer);
  }
  if (!finding.threads.empty()) json["threads"] = SitesJson(finding, view.threads, symbolizer);
  if (!finding.ranks.empty() || finding.Has(KindInfo::kOfRanks)) {
    json["ranks"] = finding.ranks;
  }
  if (finding.merged && !finding.merged->announcer.empty())
    json["announcer"] = finding.merged->announcer;
  return json;
}

Json TableJson(const Table& table) {
  Json list = Json::array();
  for (const std::vector<Table::Cell>& row : table.rows) {
    Json& json = list.emplace_back();
    for (size_t i = 0; i < table.columns.size(); ++i) {
      json[table.columns[i].key] = std::visit(CellJson(), row.at(i));
    }
  }
  return list;
}

std::string FindingRenderer::Json(const Finding& finding) {
  auto json = FindingJson(finding, symbolizer_);
  json["text"] = Text(finding, {});
  json["hang"] = finding.IsLiveStall();
  json["announced_here"] = !finding.merged || finding.merged->announced_here;
  return Dump(json, -1);
}

}  // namespace clwatch
