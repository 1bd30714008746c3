#include <unistd.h>

#include <nlohmann/json.hpp>

#include "cli/terminal.h"
#include "inspector/coverage.h"
#include "inspector/playback.h"
#include "inspector/stats.h"
#include "report/json.h"
#include "report/page.h"

namespace clwatch {
namespace {

constexpr size_t kDefaultRows = 25;

int RunStats(const cli::Arguments& arguments) {
  const uint64_t top = arguments.Number("--top").value_or(kDefaultRows);
  std::vector<StatsSectionInfo>& infos = StatsSections();
  std::sort(infos.begin(), infos.end(), [](auto& a, auto& b) { return a.order < b.order; });
  std::vector<std::unique_ptr<StatsSection>> sections;
  Playback playback(arguments, Engine::Rules::kNone);
  for (const StatsSectionInfo& info : infos) {
    playback.engine().Attach(*sections.emplace_back(info.make()), info.hooks);
  }
  playback.Run();
  playback.WarnOfLosses();

  Json json;
  json["schema"] = 1;
  json["coverage"] = CoverageJson(playback.engine());
  std::string text;
  for (size_t i = 0; i < infos.size(); ++i) {
    const Table table = sections[i]->Result(playback.engine());
    json[infos[i].key] = TableJson(table);
    if (table.rows.empty()) continue;
    Page title(cli::UseColor(STDOUT_FILENO));
    title.Lead(0, infos[i].title, 0, Page::Ink::kBold, "");
    text += (text.empty() ? "" : "\n") + title.text() + table.Text(top == 0 ? SIZE_MAX : top);
  }
  cli::Print(arguments.Has("--json")
                 ? Dump(json) + "\n"
                 : CoverageText(playback.engine(), "the tables of collectives and ranks") + text);
  return 0;
}

const cli::Register kStats({
    .name = "stats",
    .order = 30,
    .summary = "count and time the calls, kernels, transfers and queues",
    .options = {TraceOption(),
                JsonOption(),
                {"--top", "N",
                 "show at most this many rows of each table; 0 is all (default: 25)"}},
    .examples = {"clinspect stats", "clinspect stats --json trace/"},
    .run = RunStats,
});

}  // namespace

std::vector<StatsSectionInfo>& StatsSections() {
  static std::vector<StatsSectionInfo> sections;
  return sections;
}

void Durations::AddColumns(Table& table) {
  for (const char* name : {"total", "mean", "min", "max"}) {
    table.columns.push_back({std::string(name) + "_ns", name});
  }
}

void Durations::AddCells(std::vector<Table::Cell>& row, std::optional<Nanos> whole) const {
  const Nanos mean = count == 0 ? 0 : total / static_cast<Nanos>(count);
  for (const Nanos value : {whole.value_or(total), mean, shortest, longest}) {
    row.emplace_back();
    if (count != 0) row.back() = Table::Duration{value};
  }
}

}  // namespace clwatch
