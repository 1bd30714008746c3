// The timeline, plots, kernels and sources of the page.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "analysis/model/times.h"
#include "report/finding_view.h"
#include "report/html/page_data.h"
#include "report/inside.h"
#include "report/kernel_files.h"
#include "report/words/wording.h"

namespace clwatch {
namespace {

constexpr size_t kLabelBytes = 1'000'000, kKernelBytes = 1'500'000;
constexpr size_t kMaxSitesOfKernel = 20;
constexpr size_t kPlotBytes = 250'000;  // For each plot.
constexpr size_t kSourceBytes = 1'200'000, kBytesOfOneSource = 300'000;
constexpr size_t kLinesAroundHint = 40;
constexpr size_t kMaxSourceLine = 400;

// One flat list, for size. Each span is six numbers: the time since the previous one began, its
// duration, its label, its state, how many spans it stands for, and its command.
Json SpansJson(const SpanStore::Row& row) {
  Json::array_t numbers;
  Nanos previous = 0;
  const auto add = [&](const SpanStore::Item& item) {
    numbers.insert(numbers.end(),
                   {item.begin - previous, item.duration, item.label, item.state, item.count,
                    item.count == 1 ? item.command % 10'000'000'000 : 0});
    previous = item.begin;
  };
  std::ranges::for_each(row.merged, add);
  std::ranges::for_each(row.exact, add);
  return numbers;
}

Json LevelJson(const std::string& name, const Series& series, Nanos origin) {
  Json points = Json::array();
  for (const Series::Point& point : series.points()) {
    points.push_back(Json::array({Elapsed(origin, point.time), point.highest, point.last}));
  }
  return {{"name", Shown(name, 200)}, {"points", std::move(points)}};
}

// Steps are found only in history that is whole, so a trimmed run also gets its commands a second.
Json PaceJson(const Process& process, const Throughput& throughput, Nanos origin) {
  constexpr size_t kStretches = 100;
  Json points = Json::array();
  for (const Throughput::Stretch& stretch : throughput.Of(process, kStretches)) {
    const double value = static_cast<float>(stretch.PerSecond());
    points.push_back(Json::array({Elapsed(origin, stretch.begin), value, value, stretch.duration}));
  }
  return {{"name", Shown(Identify(process), 200)}, {"points", std::move(points)}};
}

// Of a linked program, the part that mentions the kernel.
const Source* SourceOf(const Variant& variant) {
  const auto shows = [&](const Source& source) {
    return source.form == rec::Program::Form::kSource && !source.content.empty();
  };
  if (shows(*variant.source)) return variant.source.get();
  for (const auto& input : variant.source->inputs) {
    if (shows(*input) && input->content.find(variant.name) != std::string::npos) return input.get();
  }
  return nullptr;
}

std::string ShownLine(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  std::string spaced;
  for (const char c : line.substr(0, 2 * kMaxSourceLine)) {
    spaced.append(c == '\t' ? 4 - spaced.size() % 4 : 1, c == '\t' ? ' ' : c);
  }
  return Shown(spaced, kMaxSourceLine);
}

// Numbered lines: those near a hint, and as many others as fit.
Json SourceJson(const Source& source, const std::set<uint32_t>& hinted) {
  Json lines = Json::array();
  Budget near_hints(kBytesOfOneSource), others(kBytesOfOneSource);
  bool full = false;
  std::string_view rest = source.content;
  size_t number = 0;
  while (!rest.empty()) {
    const std::string_view text = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(text.size() + 1, rest.size()));
    ++number;
    const auto hint = hinted.lower_bound(number - std::min(number, kLinesAroundHint));
    const bool near = hint != hinted.end() && *hint <= number + kLinesAroundHint;
    if (full && !near) continue;
    Json line = Json::array({number, ShownLine(text)});
    if ((near ? near_hints : others).Takes(line)) {
      lines.push_back(std::move(line));
    } else {
      full = true;
    }
  }
  return {{"lines", std::move(lines)}, {"length", number}};
}

// Where it was launched from, and how often; the most frequent first.
Json LaunchSites(const History::KernelTotal& kernel, Symbolizer& symbolizer, Nanos recorded) {
  std::map<std::string, uint64_t> by_line;
  for (const auto& [stack, count] : kernel.sites)
    by_line[symbolizer.Site(stack, 0, recorded)] += count;
  by_line.erase("");
  std::vector<std::pair<std::string, uint64_t>> sites(by_line.begin(), by_line.end());
  std::ranges::stable_sort(sites, std::greater(), [](const auto& site) { return site.second; });
  sites.resize(std::min(sites.size(), kMaxSitesOfKernel));
  Json list = Json::array();
  for (const auto& [line, count] : sites) list.push_back(Json::array({Shown(line, 200), count}));
  return list;
}

Nanos EndOfRun(const Report& report) {
  Nanos end = 0;
  for (const ProcessSummary& summary : report.processes) end = std::max(end, summary.process->now);
  return end;
}

// What is stuck, and then by total time.
std::vector<const History::KernelTotal*> InTableOrder(const History& history) {
  std::vector<const History::KernelTotal*> order;
  order.reserve(history.kernels.size());
  for (const auto& [key, kernel] : history.kernels) order.push_back(&kernel);
  std::ranges::stable_sort(order, std::greater(), [](const History::KernelTotal* kernel) {
    return std::tuple(kernel->stuck, kernel->sum.time, kernel->launches);
  });
  return order;
}

// A line of a kernel's source that a finding points at.
struct Mark {
  const Variant* variant;
  uint32_t line;
  std::string text;
};

// The line itself if it is known, and otherwise the guesses.
std::vector<Mark> MarksOf(const Finding& finding) {
  if (!SuspectsKernel(finding)) return {};
  const Variant* variant = finding.likeliest()->variant.get();
  std::vector<Mark> marks;
  if (finding.inside) {
    const CodePlace& place = finding.inside->place;
    const Source* source = SourceOf(*variant);
    // The line may be in a header, whose numbers are its own.
    if (source != nullptr && place.line != 0 &&
        PlaceInSource(source->content, place.line - 1).Line(place.line) == place.Line(place.line))
      marks.push_back(
          {variant, place.line, DescribeInside(*finding.inside, finding.command.get())});
    return marks;
  }
  for (const SourceHint& hint : SourceHintsOf(finding)) {
    marks.push_back(
        {variant, hint.line,
         LabelOf(hint.statement, finding.family) + ": " + Worded(hint.statement, finding.family)});
  }
  return marks;
}

Json KernelJson(const History::KernelTotal& kernel) {
  Json json = {{"name", Shown(kernel.name, 200)},
               {"whole_name", Shown(kernel.variant ? kernel.variant->name : kernel.name)},
               {"timed", kernel.times.count},
               {"options", kernel.variant ? Shown(kernel.variant->build_options, 600) : ""},
               {"launches", kernel.launches},
               {"unfinished", kernel.unfinished},
               {"stuck", kernel.stuck}};
  if (kernel.times.count != 0) {
    json["total"] = kernel.sum.time;
    json["estimated"] = kernel.sum.estimated;
    json["upper_bound"] = kernel.sum.upper_bound;
    json["sign"] = SignOf(kernel.accuracy);
    json["mean"] =
        static_cast<double>(kernel.times.total) / static_cast<double>(kernel.times.count);
    json["min"] = kernel.times.shortest;
    json["max"] = kernel.times.longest;
  }
  return json;
}

bool SameBuild(const Variant& a, const Variant& b) {
  return a.name == b.name && a.build_options == b.build_options && a.source->hash == b.source->hash;
}

}  // namespace

void AddTimeline(const Report& report, const History& history, Symbolizer& symbolizer, Json& page) {
  const Nanos end = EndOfRun(report);
  std::map<const History::KernelTotal*, size_t> table_rows;
  for (const History::KernelTotal* kernel : InTableOrder(history))
    table_rows.emplace(kernel, table_rows.size());
  Json lanes = Json::array();
  for (size_t i = 0; i < history.lanes.size(); ++i) {
    const Lane& lane = history.lanes[i];
    lanes.push_back({{"process", lane.process},
                     {"kind", lane.kind},
                     {"id", lane.id},
                     {"row", lane.row},
                     {"name", lane.Name()},
                     {"device", Shown(lane.device, 60)},
                     {"spans", SpansJson(history.spans.rows()[i])}});
  }
  // From the last, since the labels of a stall's chain are made last.
  Json::array_t labels(history.labels.size());
  Budget budget(kLabelBytes);
  size_t labels_cut = 0;
  for (size_t i = labels.size(); i-- > 0;) {
    const History::Label& label = history.labels[i];
    Json json = Json::array({label.kind, Shown(label.name), Shown(label.detail),
                             Shown(symbolizer.Site(label.stack, 0, end), 200)});
    if (!budget.Takes(json)) {
      json = Json::array({label.kind, Shown(label.name, 40), "", ""});
      ++labels_cut;
    }
    json.push_back(SignOf(label.accuracy));
    if (label.kernel != nullptr) json.push_back(table_rows[label.kernel]);
    labels[i] = std::move(json);
  }
  page["timeline"] = {{"duration", Elapsed(history.origin(), end)},
                      {"calls", history.calls},
                      {"commands", history.commands},
                      {"left_out", history.left_out},
                      {"sites_dropped", history.without_site != 0 || labels_cut != 0},
                      {"grain", history.spans.grain()},
                      {"waits", history.waits},
                      {"labels", std::move(labels)},
                      {"lanes", std::move(lanes)}};
}

void AddPlots(const Report& report, History& history, Symbolizer& symbolizer, Json& page) {
  const Nanos origin = history.origin();
  Json plots;
  std::map<std::string, Budget> budgets;
  for (const char* name : {"memory", "tensors", "depth", "rate", "pace"}) {
    plots[name] = {{"series", Json::array()}, {"left_out", 0}};
    budgets.emplace(name, kPlotBytes);
  }
  const auto add = [&](const std::string& name, Json series) {
    if (series["points"].empty()) return;
    if (budgets.at(name).Takes(series)) {
      plots[name]["series"].push_back(std::move(series));
    } else {
      plots[name]["left_out"] = plots[name]["left_out"].get<size_t>() + 1;
    }
  };

  for (const MemoryAccount& account : history.memory.accounts()) {
    Json series = LevelJson(account.device + " on " + account.host, account.history, origin);
    series["limit"] = account.limit_at_peak.bytes;
    add("memory", std::move(series));
  }
  for (const auto& [key, account] : history.tensors.accounts()) {
    constexpr size_t kPlottedLines = 5;
    const std::string whose =
        report.processes.size() > 1 ? " of process " + std::to_string(account.pid) : "";
    add("tensors", LevelJson("all tensors" + whose, account.history, origin));
    const std::vector<const TensorLine*> lines = account.BiggestLines();
    for (size_t i = 0; i < std::min(lines.size(), kPlottedLines); ++i)
      add("tensors",
          LevelJson(symbolizer.Site(lines[i]->stack, 0) + whose, lines[i]->history, origin));
  }
  for (const ProcessSummary& summary : report.processes) {
    const Process& process = *summary.process;
    add("depth", LevelJson(Identify(process), history.depths[process.index], origin));
    Json points = Json::array();
    const std::vector<StepRate> rates = history.steps.Rates(process);
    for (const StepRate& rate : rates) {
      const double value = static_cast<float>(rate.steps_per_second);
      points.push_back(Json::array({Elapsed(origin, rate.begin), value, value, rate.duration}));
    }
    add("rate", {{"name", Shown(Identify(process), 200)}, {"points", std::move(points)}});
    if (process.has_totals) add("pace", PaceJson(process, history.throughput, origin));
  }
  page["plots"] = std::move(plots);
}

void AddKernels(const Report& report, const History& history, Symbolizer& symbolizer, Json& page) {
  std::vector<Mark> marks;
  std::map<uint64_t, std::set<uint32_t>> hinted_lines;
  for (const Finding& finding : report.findings) {
    for (Mark& mark : MarksOf(finding)) {
      if (const Source* source = SourceOf(*mark.variant))
        hinted_lines[source->hash].insert(mark.line);
      marks.push_back(std::move(mark));
    }
  }

  const std::vector<const History::KernelTotal*> order = InTableOrder(history);
  const Nanos end = EndOfRun(report);
  Json kernels = Json::array(), sources = Json::array();
  std::map<uint64_t, Json> source_numbers;
  Budget kernel_budget(kKernelBytes), source_budget(kSourceBytes);
  for (const History::KernelTotal* kernel : order) {
    Json json = KernelJson(*kernel);
    json["sites"] = LaunchSites(*kernel, symbolizer, end);
    if (const Source* source = kernel->variant ? SourceOf(*kernel->variant) : nullptr) {
      const auto [number, added] = source_numbers.try_emplace(source->hash, "left out");
      if (added) {
        Json lines = SourceJson(*source, hinted_lines[source->hash]);
        if (source_budget.Takes(lines)) {
          number->second = sources.size();
          sources.push_back(std::move(lines));
        }
      }
      json["source"] = number->second;
      for (const Mark& mark : marks) {
        if (SameBuild(*mark.variant, *kernel->variant))
          json["hints"][std::to_string(mark.line)] = Shown(mark.text);
      }
    }
    if (!kernel_budget.Takes(json)) break;
    kernels.push_back(std::move(json));
  }
  page["kernels_left_out"] = order.size() - kernels.size();
  page["launches_left_out"] = history.launches_left_out;
  page["kernels"] = std::move(kernels);
  page["sources"] = std::move(sources);
}

}  // namespace clwatch
