// clinspect memory: each device's peak, history and holders, and what was never released.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "analysis/memory/holders.h"
#include "analysis/memory/kept_contexts.h"
#include "analysis/model/times.h"
#include "base/printable.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "inspector/coverage.h"
#include "inspector/memory_history.h"
#include "inspector/memory_tensors.h"
#include "inspector/playback.h"
#include "report/json.h"
#include "report/words/wording.h"

namespace clwatch {
namespace {

constexpr size_t kHoldersInText = 10, kHoldersSymbolised = 100, kHoldersInJson = 1000;
constexpr size_t kHistoryRows = 12, kBarWidth = 40;

bool WasUsed(const MemoryAccount& account) {
  return account.history.Peak().highest != 0 || account.peaks != 0 || !account.driver.empty();
}

// The highest level in each of a few equal stretches of the run.
std::string HistoryText(const MemoryAccount& account, Nanos start, Nanos end) {
  const std::vector<Series::Point>& points = account.history.points();
  const uint64_t peak = account.history.Peak().highest;
  if (peak == 0) return "";
  const Nanos stretch = Elapsed(start, std::max(end, points.back().time)) / kHistoryRows + 1;
  Table table{{{"", "from"}, {"", "at most"}, {"", " "}}};
  for (const uint64_t highest : HighestLevels(account.history, start, stretch, kHistoryRows)) {
    const Nanos row = std::ssize(table.rows);
    const auto width = static_cast<size_t>(std::ceil(1.0 * highest / peak * kBarWidth));
    table.rows.push_back({Table::Duration{row * stretch}, Table::Size{highest},
                          std::string(std::min(width, kBarWidth), '#')});
  }
  return "\nHistory\n" + table.Text();
}

struct HolderRow {
  const MemoryHolder* holder;
  Amount amount;
  std::string site;
};

// Stacks that differ only inside a framework read alike, so they share a row. Biggest first.
std::vector<HolderRow> HolderRows(const MemoryAccount& account, HeldWhen when,
                                  Symbolizer& symbolizer) {
  std::vector<HolderRow> rows;
  for (const auto& [holder, amount] : BiggestHolders(account, when)) {
    const bool named = rows.size() < kHoldersSymbolised;
    const HolderRow next{holder, amount, named ? symbolizer.Site(holder->stack, 2) : ""};
    const auto same = !named ? rows.end() : std::ranges::find_if(rows, [&](const HolderRow& row) {
      return row.holder->process == next.holder->process && row.holder->api == next.holder->api &&
             row.site == next.site;
    });
    if (same == rows.end()) {
      rows.push_back(next);
    } else {
      same->amount.bytes += amount.bytes;
      same->amount.count += amount.count;
    }
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const HolderRow& row) { return row.amount.bytes; });
  return rows;
}

std::string HoldersText(const std::string& title, const MemoryAccount& account, HeldWhen when,
                        bool with_pids, Symbolizer& symbolizer) {
  Table table{{{"", "size"}, {"", "allocations"}, {"", "pid"}, {"", "call"}, {"", "allocated by"}}};
  for (const HolderRow& row : HolderRows(account, when, symbolizer)) {
    table.rows.push_back({Table::Size{row.amount.bytes}, row.amount.count,
                          with_pids ? Table::Cell(std::to_string(row.holder->pid)) : Table::Cell(),
                          std::string(InfoOf(row.holder->api).name), row.site});
  }
  return table.rows.empty() ? "" : "\n" + title + "\n" + table.Text(kHoldersInText);
}

std::string AccountText(const MemoryAccount& account, const Engine& engine, bool contexts_kept,
                        Symbolizer& symbolizer) {
  Nanos start = INT64_MAX, end = 0;
  bool running = false;
  for (const Process* process : engine.processes()) {
    if (process->host != account.host) continue;
    start = std::min(start, process->started);
    end = std::max(end, process->now);
    running |= !process->end;
  }
  std::string text = Printable(account.device + " on " + account.host) + "\n";
  const Peak peak = PeakOf(account.history, account.peak, account.peak_time);
  text += "  Peak     " + Worded(DescribeUse(peak.bytes, account.limit_at_peak), {}) +
          " allocated, " + FormatDuration(Elapsed(start, peak.time)) + " into the run\n";
  if (account.pinned_at_peak != 0 && !peak.in_totals) {
    text += "           " + FormatSize(account.pinned_at_peak) +
            " of it was released, but still needed by commands or sub-buffers\n";
  }
  if (running) text += "  Now      " + FormatSize(account.live) + "\n";
  for (const DriverFigure& figure : account.driver) {
    text += "  Driver   " + Printable(Worded(DescribeDriverFigure(figure), {})) +
            " (its peak: " + FormatSize(figure.peak) + ")\n";
  }
  const bool with_pids = engine.processes().size() > 1;
  text += HistoryText(account, start, end);
  text += HoldersText(
      peak.in_totals ? "Held at the later peak of " + FormatSize(account.peak) : "Held at the peak",
      account, HeldWhen::kAtPeak, with_pids, symbolizer);
  const std::string left = HoldersText(running ? "Not released so far" : "Never released", account,
                                       HeldWhen::kUnreleased, with_pids, symbolizer);
  return text + (left.empty() && !contexts_kept ? "\nEverything was released.\n" : left);
}

Json HoldersJson(const MemoryAccount& account, HeldWhen when, Symbolizer& symbolizer) {
  Json list = Json::array();
  for (const auto& [holder, amount] : BiggestHolders(account, when)) {
    if (list.size() == kHoldersInJson) break;
    list.push_back({{"pid", holder->pid},
                    {"call", InfoOf(holder->api).name},
                    {"count", amount.count},
                    {"bytes", amount.bytes},
                    {"ever_allocated", holder->allocated.count},
                    {"stack", StackJson(holder->stack, symbolizer)}});
  }
  return list;
}

Json AccountJson(const MemoryAccount& account, Symbolizer& symbolizer) {
  Json driver = Json::array();
  for (const DriverFigure& figure : account.driver) {
    driver.push_back({{"source", figure.source},
                      {"pid", figure.pid == 0 ? Json() : Json(figure.pid)},
                      {"used_bytes", figure.used},
                      {"peak_bytes", figure.peak},
                      {"total_bytes", figure.total}});
  }
  const Peak peak = PeakOf(account.history, account.peak, account.peak_time);
  return {{"host", account.host},
          {"device", account.device},
          {"limit_bytes", account.limit_at_peak.bytes},
          {"peak_bytes", peak.bytes},
          {"peak_in_totals", peak.in_totals},
          {"pinned_at_peak_bytes", account.pinned_at_peak},
          {"peak_time_ns", peak.time},
          {"live_bytes", account.live},
          {"holders", HoldersJson(account, HeldWhen::kAtPeak, symbolizer)},
          {"leaks", HoldersJson(account, HeldWhen::kUnreleased, symbolizer)},
          {"driver", std::move(driver)},
          {"history", HistoryJson(account.history)}};
}

int ShowMemory(const cli::Arguments& arguments) {
  MemoryLedger ledger;
  TensorLedger tensors;
  Playback playback(arguments, Engine::Rules::kNone);
  playback.engine().Attach(ledger);
  playback.engine().Attach(tensors);
  playback.Run();
  playback.WarnOfLosses();
  const bool incomplete = std::ranges::any_of(playback.engine().processes(), [](const Process* p) {
    return p->losses != 0 || p->dropped_until != 0;
  });

  Symbolizer symbolizer;
  Json devices = Json::array(), kept = Json::array();
  std::string text, kept_text;
  for (const Process* process : playback.engine().processes()) {
    for (const ContextKeepers& keepers : FindContextKeepers(*process)) {
      const StackRef stack = process->StackOf(keepers.stack);
      if (kept.size() < kHoldersInText) {
        kept_text += "  " + Counted(keepers.contexts.size(), "context") + " by " +
                     Counted(keepers.count, Worded(keepers.noun, {})) + " from " +
                     Printable(symbolizer.Site(stack, 2)) + "\n";
      }
      if (kept.size() == kHoldersInJson) break;
      kept.push_back({{"pid", process->pid},
                      {"contexts", keepers.contexts.size()},
                      {"by", Worded(keepers.noun, {})},
                      {"count", keepers.count},
                      {"stack", StackJson(stack, symbolizer)}});
    }
  }
  for (const MemoryAccount& account : ledger.accounts()) {
    if (!WasUsed(account)) continue;
    if (arguments.Has("--json")) {
      devices.push_back(AccountJson(account, symbolizer));
    } else {
      text += (text.empty() ? "" : "\n") +
              AccountText(account, playback.engine(), !kept.empty(), symbolizer);
    }
  }
  if (arguments.Has("--json")) {
    cli::Print(Dump({{"schema", 1},
                     {"complete", !incomplete},
                     {"coverage", CoverageJson(playback.engine())},
                     {"devices", devices},
                     {"tensors", TensorsJson(tensors, symbolizer)},
                     {"kept_contexts", kept}}) +
               "\n");
    return 0;
  }
  if (text.empty()) text = "No device memory was allocated.\n";
  text += TensorsText(tensors, ledger, playback.engine(), symbolizer);
  if (!kept.empty())
    text += "\nReleased, but kept alive with all that the driver holds for them\n" + kept_text;
  cli::Print(CoverageText(playback.engine(), "the lists of who held memory") + text);
  return 0;
}

const cli::Register kRegistered({
    .name = "memory",
    .order = 40,
    .summary = "show each device's peak memory, its history, who held it and what leaked",
    .options = {TraceOption(), JsonOption()},
    .examples = {"clinspect memory", "clinspect memory trace/ --json"},
    .run = ShowMemory,
});

}  // namespace
}  // namespace clwatch
