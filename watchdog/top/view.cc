#include "watchdog/top/view.h"

#include "analysis/model/times.h"
#include "base/clock.h"
#include "base/notation.h"
#include "base/printable.h"
#include "base/text.h"
#include "base/units.h"
#include "report/process_summary.h"
#include "report/sentences.h"
#include "report/table.h"

namespace clwatch {
namespace {

using TopTone = TopLine::Tone;

constexpr size_t kMaxEndedShown = 10;
constexpr size_t kMaxQueuesShown = 64;
constexpr size_t kLongestDeviceName = 28;

Table TableWith(std::initializer_list<const char*> titles) {
  Table table;
  for (const char* title : titles) table.columns.push_back({.title = title});
  return table;
}

// `tones` are for the first rows.
void WriteTable(const Table& table, const std::vector<TopTone>& tones, TopLines& lines,
                size_t max_rows = SIZE_MAX) {
  if (table.rows.empty()) return;
  const std::vector<std::string> texts = Split(table.Text(max_rows), "\n");
  lines.emplace_back();
  lines.push_back({texts.front(), TopTone::kHeading});
  for (size_t row = 0; row + 1 < texts.size(); ++row) {
    lines.push_back({texts[row + 1], row < tones.size() ? tones[row] : TopTone::kPlain});
  }
}

template <typename T>
Table::Cell CellOf(const std::optional<T>& value) {
  return value ? Table::Cell(static_cast<uint64_t>(*value)) : Table::Cell();
}

uint64_t BytesHeld(const MemoryLedger& ledger, const Process& process) {
  uint64_t bytes = 0;
  for (const MemoryAccount& account : ledger.accounts()) {
    for (auto holder = account.holders.lower_bound({process.index, 0});
         holder != account.holders.end() && holder->first.first == process.index; ++holder) {
      bytes += holder->second.live.bytes;
    }
  }
  return bytes;
}

std::string StateName(const ProcessSummary& summary, bool hung) {
  const Process& process = *summary.process;
  if (process.end && process.end->how == rec::End::How::kExited) {
    return "exited " + std::to_string(process.end->code);
  }
  if (process.end) return std::string(EndingName(process));
  const auto status = ReadProcessStatus(static_cast<pid_t>(process.pid));
  if (status && (status->state == 'T' || status->state == 't')) return "stopped";
  if (hung) return "HUNG";
  const bool recent_call = Elapsed(process.last_call, process.now) < kSecond;
  return summary.idle() && !recent_call ? "idle" : "busy";
}

// The program without its folder, which would push all else off the screen.
std::string ShortCommandLine(std::vector<std::string> argv) {
  if (!argv.empty()) argv[0].erase(0, argv[0].rfind('/') + 1);
  return CommandLine(argv);
}

void WriteQueues(const std::vector<const Process*>& running, TopLines& lines) {
  struct Row {
    Nanos age;
    std::vector<Table::Cell> cells;
  };
  std::vector<Row> rows;
  for (const Process* process : running) {
    for (const auto& queue : process->queues) {
      const Command* head = queue->first_in_flight;
      const Nanos age = head ? Elapsed(head->enqueued, process->now) : -1;
      rows.push_back(
          {age,
           {uint64_t{process->pid}, queue->id, queue->ended, uint64_t{head ? queue->depth : 0},
            head ? Table::Cell(Table::Duration{age}) : Table::Cell(),
            head ? "#" + std::to_string(head->id) + " " + head->shape->Name() : "",
            Abridged(queue->device->name, kLongestDeviceName)}});
    }
  }
  std::ranges::stable_sort(rows, std::greater(), &Row::age);
  const std::string queue = Uppercase(QueueTermOf(running));
  Table table =
      TableWith({"PID", queue.c_str(), "DONE", "QUEUED", "AGE", "OLDEST COMMAND", "DEVICE"});
  for (Row& row : rows) table.rows.push_back(std::move(row.cells));
  WriteTable(table, {}, lines, kMaxQueuesShown);
}

void WriteDeviceMemory(const MemoryLedger& ledger, TopLines& lines) {
  Table table = TableWith({"MEMORY", "PEAK", "LIMIT", "PCI", "DEVICE"});
  std::vector<TopTone> tones;
  for (const MemoryAccount& account : ledger.accounts()) {
    const bool limited = account.limit.bytes != 0;
    table.rows.push_back({Table::Size{account.live}, Table::Size{account.peak},
                          limited ? Table::Cell(Table::Size{account.limit.bytes}) : Table::Cell(),
                          account.pci, account.device});
    tones.push_back(limited && account.live > account.limit.bytes ? TopTone::kWarning
                                                                  : TopTone::kPlain);
  }
  WriteTable(table, tones, lines);
}

}  // namespace

TopView::TopView(pid_t pid) : watchdog_({}, Discovery::OfUserAsPeers(pid)) {
  watchdog_.engine().Attach(ledger_);
  watchdog_.BeforeForgetting([this](const Process& process) { Remember(process); });
}

bool TopView::AwaitsAnEnding() {
  return std::ranges::any_of(watchdog_.processes().all(), &WatchedProcess::gone);
}

void TopView::Remember(const Process& process) {
  Ended& ended = ended_.emplace_front(Ended{&process, watchdog_.engine().AllFindings()});
  std::erase_if(ended.findings,
                [&](const Finding& finding) { return finding.process != process.index; });
  if (ended_.size() <= kMaxEndedShown) return;
  // A run of healthy processes must not push out the one that failed.
  const auto healthy = std::find_if(ended_.rbegin(), ended_.rend(),
                                    [](const Ended& old) { return old.findings.empty(); });
  ended_.erase(std::prev(healthy == ended_.rend() ? ended_.end() : healthy.base()));
}

std::optional<uint64_t> TopView::CallsPerSecond(const Process& process, uint64_t calls) {
  Pace& pace = paces_[process];
  const Nanos span = Elapsed(pace.time, process.now);
  if (span < kSecond / 2) return pace.per_second;
  if (pace.time != 0 && calls >= pace.calls) {
    pace.per_second = (calls - pace.calls) * 1000 / static_cast<uint64_t>(span / kMillisecond);
  }
  pace.time = process.now;
  pace.calls = calls;
  return pace.per_second;
}

void TopView::WriteFinding(const Finding& finding, bool evidence, TopLines& lines) {
  FindingRenderer& renderer = watchdog_.renderer();
  const TopTone tone = finding.severity == Severity::kError     ? TopTone::kError
                       : finding.severity == Severity::kWarning ? TopTone::kWarning
                                                                : TopTone::kPlain;
  std::string where = "      pid " + std::to_string(finding.pid);
  const Process& process = watchdog_.engine().process(finding.process);
  if (process.end) where += " (ended)";
  if (finding.stack) {
    where += finding.stack_role.empty() ? ", in " : ", " + finding.stack_role + " by ";
    where += renderer.symbolizer().Site(finding.stack);
  }
  const std::vector<std::string> texts =
      Split(evidence ? renderer.Text(finding, {.rank = RankOf(process)})
                     : renderer.Headline(finding) + "\n" + Printable(where),
            "\n");
  lines.emplace_back();
  for (const std::string& text : texts) {
    lines.push_back({text, &text == &texts.front() ? tone : TopTone::kPlain, /*wrap=*/true});
  }
}

void TopView::WriteProcesses(const std::vector<const Process*>& running,
                             const std::set<size_t>& hung, TopLines& lines) {
  Table table = TableWith(
      {"PID", "RANK", "STATE", "CALLS", "CALLS/S", "MEMORY", "LOST", "IN CALL", "FOR", "PROGRAM"});
  std::vector<TopTone> tones;
  std::vector<const Process*> shown = running;
  for (const Ended& ended : ended_) shown.push_back(ended.process);
  for (const Process* process : shown) {
    const ProcessSummary summary(*process);
    const bool hangs = hung.contains(process->index);
    const bool live = !process->end;
    const auto* call = summary.open_calls.empty() ? nullptr : &summary.open_calls.front();
    const Table::Cell none;
    table.rows.push_back(
        {uint64_t{process->pid}, CellOf(summary.rank), StateName(summary, hangs), summary.calls,
         live ? CellOf(CallsPerSecond(*process, summary.calls)) : none,
         live ? Table::Size{BytesHeld(ledger_, *process)} : none,
         process->lost_records != 0 ? process->lost_records : none,
         call ? std::string(InfoOf(call->api).name) : none,
         call ? Table::Duration{call->age} : none, ShortCommandLine(process->argv)});
    tones.push_back(hangs ? TopTone::kError : live ? TopTone::kPlain : TopTone::kPast);
  }
  WriteTable(table, tones, lines);
}

TopLines TopView::Lines(bool evidence) {
  std::vector<Finding> findings = watchdog_.engine().AllFindings();
  std::set<size_t> hung;
  for (const Finding& finding : findings) {
    if (finding.IsLiveStall()) hung.insert(finding.process);
  }
  for (const Ended& ended : ended_) {
    findings.insert(findings.end(), ended.findings.begin(), ended.findings.end());
  }
  std::vector<const Process*> running;
  for (const WatchedProcess& watched : watchdog_.processes().all()) {
    if (watched.process().pid != 0) running.push_back(&watched.process());
  }
  std::stable_partition(running.begin(), running.end(),
                        [&](const Process* process) { return hung.contains(process->index); });

  const std::string now = ClockTime(ReadClock(CLOCK_REALTIME));
  TopLines lines = {{"clwatch top  " + now.substr(0, now.rfind('.')) + "  " +
                         Counted(running.size(), "process") + ", " + std::to_string(hung.size()) +
                         " hung, " + Counted(findings.size(), "finding"),
                     TopTone::kTitle}};
  if (!caught_up_) {
    lines.push_back({"Still reading earlier records: this is not the present.", TopTone::kWarning});
  }
  if (running.empty() && ended_.empty()) {
    lines.emplace_back();
    lines.push_back({"No process of this user is being recorded. Start one with"});
    lines.push_back({"clwatch run -- PROGRAM, or with LD_PRELOAD=libclwatch.so."});
  }
  // Only the worst few findings go above the tables, so that those stay on the screen.
  constexpr size_t kFindingsOnTop = 3;
  const size_t on_top = std::min(findings.size(), kFindingsOnTop);
  for (size_t i = 0; i < on_top; ++i) WriteFinding(findings[i], evidence, lines);
  WriteProcesses(running, hung, lines);
  WriteQueues(running, lines);
  WriteDeviceMemory(ledger_, lines);
  for (size_t i = on_top; i < findings.size(); ++i) WriteFinding(findings[i], evidence, lines);
  return lines;
}

}  // namespace clwatch
