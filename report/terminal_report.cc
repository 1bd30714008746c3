#include <algorithm>
#include <functional>
#include <set>

#include "analysis/apis/dialect.h"
#include "base/notation.h"
#include "base/printable.h"
#include "base/units.h"
#include "report/report.h"
#include "report/sentences.h"
#include "report/terminal_finding.h"
#include "trace/store/folder.h"

namespace clwatch {
namespace {

using Ink = Page::Ink;
using Group = std::vector<const Finding*>;

constexpr size_t kMaxDetailedProcesses = 3;
constexpr size_t kMaxListedProcesses = 16, kMaxListedBesideFinding = 4;
constexpr size_t kMaxEntries = 5, kMaxShownOfKind = 20;
constexpr size_t kMaxCommandLineSize = 200;

// As on a full disk: the process went on, so its last stored record says nothing of its end.
bool LostItsEnd(const Process& process) {
  return process.losses != 0 && EndingName(process) == "cut-off";
}

std::string IdleWords(const Process& process) {
  if (LostItsEnd(process)) return "how it went on is not known";
  return TermOf("all_idle", process.calls.MainFamily());
}

class ReportWriter {
 public:
  ReportWriter(const Report& report, Symbolizer& symbolizer, Page page)
      : report_(report), symbolizer_(symbolizer), page_(std::move(page)) {
    for (const ProcessSummary& summary : report.processes) {
      by_index_[summary.process->index] = &summary;
    }
  }

  std::string Write(const Report& earlier) {
    if (!report_.HasProblems() && !report_.LeadsWithNote()) WriteAllClear();
    WriteFindings();
    if (report_.LeadsWithNote() && !report_.Doubts().empty()) {
      page_.Gap();
      WriteAllClear();
    }
    WriteCaveats();
    WriteProcesses();
    WriteEarlier(earlier);
    page_.Gap();
    Listed(report_.damage, kMaxEntries, "Damage", std::identity());
    if (report_.dropped_processes != 0) {
      page_.Field("Dropped", Counted(report_.dropped_processes, "process", "processes") +
                                 " that exited with no finding, to stay within --max-trace");
    }
    WriteSkipped();
    WriteUnread();
    if (report_.at) page_.Field("Moment", "all this is as it was at " + ClockTime(*report_.at));
    Listed(report_.traces, kMaxEntries, "Trace", std::identity());
    return page_.text();
  }

 private:
  void Listed(const auto& items, size_t limit, const char* label, auto describe) {
    for (auto& text : FirstFew(items, limit, describe, "more (see --json)"))
      page_.Field(label, text);
  }

  bool AnyProcess(auto test) const { return std::ranges::any_of(report_.processes, test); }

  void WriteAllClear() {
    if (report_.CallCount() == 0) {
      page_.Lead(0, "NO CALLS", 10, Ink::kYellow, report_.at ? kNoCallsYet : kNoCallsExplanation);
      return;
    }
    const std::vector<std::string> doubts = report_.Doubts();
    const bool gaps = !doubts.empty();
    std::string verdict = "no fault found in " + Counted(report_.CallCount(), "call");
    if (report_.processes.size() > 1) {
      verdict += " of " + Counted(report_.processes.size(), "process");
    }
    if (report_.skipped.sound)
      verdict += ", nor by the watchdogs of " + Counted(report_.skipped.count, "more rank");
    if (!report_.ignored.empty())
      verdict += ", apart from " + std::to_string(report_.ignored.size()) + " ignored";
    // Whoever stopped it may have taken it for hung.
    const auto stopped = std::ranges::find_if(report_.processes, [](const ProcessSummary& each) {
      return each.process->end && each.process->end->how == rec::End::How::kSignal;
    });
    if (stopped != report_.processes.end())
      verdict += ", until " + SignalName(stopped->process->end->code) + " ended it";
    if (gaps) verdict += ", but " + Joined(doubts, ", and ");
    if (!AnyProcess([](const ProcessSummary& summary) { return !summary.idle(); })) {
      // The first process may be a launcher, which does none of the work.
      const auto worker = std::ranges::max_element(
          report_.processes, {},
          [](const ProcessSummary& each) { return each.process->calls.Main(); });
      verdict += "; " + IdleWords(*worker->process);
    } else {
      verdict += "; some work is unfinished, but none of it counts as a stall";
    }
    page_.Lead(0, gaps ? "UNSURE" : "OK", gaps ? 8 : 4, gaps ? Ink::kYellow : Ink::kGreen, verdict);
  }

  // Many processes of one program have the same ones, and a finding may have told of one.
  void WriteCaveats() {
    std::set<std::string> labels;
    for (const Finding& finding : report_.findings) {
      if (finding.severity == Severity::kNote) continue;
      for (const Evidence& line : finding.evidence) labels.insert(LabelOf(line, finding.family));
    }
    page_.Gap();
    Listed(report_.ignored, kMaxEntries, "Ignored",
           [](const Finding& each) { return SummaryOf(each); });
    for (const ProcessSummary& summary : report_.processes) {
      for (const auto& [line, doubts] : summary.caveats) {
        const ApiFamily family = summary.process->calls.MainFamily();
        const std::string label = LabelOf(line, family);
        if (labels.insert(label).second) page_.Field(label, Worded(line, family));
      }
    }
  }

  std::string Whose(const Group& group) const {
    if (group.size() == 1) {
      const auto name = [&](size_t index) { return Identify(*by_index_.at(index)->process); };
      const std::vector<size_t> culprits = report_.CulpritsOf(group);
      return culprits.empty() ? kSeenFrom + name(group[0]->process)
                              : Joined(FirstFew(culprits, kMaxDetailedProcesses, name), ", ");
    }
    if (group[0]->Has(KindInfo::kOfRanks))
      return "the same " + Counted(group.size(), "time") + "; shown for " + Whose({group[0]});
    std::vector<int64_t> ranks, pids;
    std::set<std::string> hosts;
    for (const Finding* finding : group) {
      if (const auto rank = by_index_.at(finding->process)->rank) ranks.push_back(*rank);
      pids.push_back(finding->pid);
      hosts.insert(finding->host);
    }
    // Ranks of different jobs have the same numbers.
    const bool by_rank = std::set(ranks.begin(), ranks.end()).size() == group.size();
    const std::string who = by_rank ? "ranks " + NumberRanges(ranks) : "pids " + NumberRanges(pids);
    const std::string where = hosts.size() > kMaxEntries
                                  ? Counted(hosts.size(), "host")
                                  : Joined({hosts.begin(), hosts.end()}, ", ");
    return "the same in " + Counted(group.size(), "process") + ": " + Abridged(who, 300) + " on " +
           where + "; shown for pid " + std::to_string(group[0]->pid);
  }

  void WriteFindings() {
    const std::vector<size_t> numbers = GroupFindings(report_.findings, symbolizer_);
    std::map<size_t, Group> groups;
    for (size_t i = 0; i < numbers.size(); ++i) groups[numbers[i]].push_back(&report_.findings[i]);
    size_t notes = 0;
    std::map<FindingKind, size_t> of_kind;
    for (const auto& [number, group] : groups) {
      const Finding& finding = *group.front();
      page_.Gap();
      const bool is_verdict = groups.size() == 1 || (report_.LeadsWithNote() && number == 1);
      if (finding.severity != Severity::kNote || (is_verdict && !finding.resolved)) {
        if (++of_kind[finding.kind] <= kMaxShownOfKind)
          WriteFinding({finding, symbolizer_}, Whose(group), page_);
      } else if (++notes <= kMaxEntries) {
        WriteBrief({finding, symbolizer_}, page_);
        if (report_.processes.size() > 1) page_.Line(6, Whose(group));
      }
    }
    for (const auto& [kind, count] : of_kind) {
      if (count > kMaxShownOfKind)
        page_.Line(0, "and " + std::to_string(count - kMaxShownOfKind) + " more of " +
                          std::string(NameOf(kind)) + " (see --json)");
    }
    if (notes > kMaxEntries) {
      page_.Line(0, "and " + Counted(notes - kMaxEntries, "more note") + " (see --json)");
    }
  }

  void WriteEarlier(const Report& earlier) {
    if (earlier.processes.empty()) return;
    page_.Gap();
    page_.Lead(0, "Earlier runs in this folder:", 0, Ink::kBold,
               " " + Counted(earlier.processes.size(), "process") +
                   (earlier.HasProblems() ? "" : ", with no fault found"));
    std::vector<Finding> problems = earlier.findings;
    std::erase_if(problems, [](const Finding& each) { return each.severity == Severity::kNote; });
    Listed(problems, kMaxEntries, "Earlier", [](const Finding& each) {
      return ClockTime(each.time) + ", pid " + std::to_string(each.pid) + ": " + SummaryOf(each);
    });
  }

  bool HasStall(const Process& process) const {
    return std::any_of(report_.findings.begin(), report_.findings.end(), [&](const Finding& f) {
      return f.process == process.index && f.IsLiveStall();
    });
  }

  void WriteProcesses() {
    std::vector<const ProcessSummary*> order;
    order.reserve(report_.processes.size());
    for (const ProcessSummary& summary : report_.processes) order.push_back(&summary);
    if (order.size() <= kMaxDetailedProcesses) {
      for (const ProcessSummary* summary : order) WriteProcess(*summary);
      return;
    }
    page_.Gap();
    page_.Lead(0, Counted(order.size(), "process"), 0, Ink::kBold, "");
    std::stable_partition(order.begin(), order.end(), [](const ProcessSummary* summary) {
      return !summary->idle() || summary->process->losses != 0;
    });
    std::set<int64_t> at_fault;
    for (const Finding& finding : report_.findings)
      at_fault.insert(finding.ranks.begin(), finding.ranks.end());
    std::stable_partition(order.begin(), order.end(), [&](const ProcessSummary* summary) {
      return summary->rank && at_fault.contains(*summary->rank);
    });
    const bool crowded = report_.HasProblems() && order.size() > kMaxListedProcesses;
    const size_t listed =
        std::min(order.size(), crowded ? kMaxListedBesideFinding : kMaxListedProcesses);
    for (size_t i = 0; i < listed; ++i) {
      const ProcessSummary& summary = *order[i];
      std::string doing = summary.idle() ? IdleWords(*summary.process) : "work is unfinished";
      if (!summary.open_calls.empty()) {
        doing = "in " + std::string(InfoOf(summary.open_calls[0].api).name);
      }
      if (summary.process->losses != 0) doing += "; records were lost";
      page_.Line(2, Identify(*summary.process) + ": " + DescribeEnding(*summary.process) + "; " +
                        Counted(summary.calls, "call") + "; " + doing);
      for (const std::string& line : summary.kernel_log) page_.Line(4, line);
    }
    const size_t rest = order.size() - listed;
    if (rest != 0) page_.Line(2, "and " + std::to_string(rest) + " more (see --json)");
  }

  void WriteProcess(const ProcessSummary& summary) {
    const Process& process = *summary.process;
    page_.Gap();
    page_.Lead(0, Identify(process) + ":", 0, Ink::kBold,
               " " + Abridged(CommandLine(process.argv), kMaxCommandLineSize));
    page_.Field("State", DescribeEnding(process) + "; " + Counted(summary.calls, "call"));
    WriteActivity(summary);
    Listed(process.devices, kMaxEntries, "Device", [](const std::shared_ptr<Device>& device) {
      return device->name + " (" + device->platform + ", driver " + device->driver_version + ")";
    });
    WriteSetup(process);
    WriteGaps(summary);
    for (const std::string& line : summary.kernel_log) page_.Field("Kernel log", line);
  }

  void WriteSetup(const Process& process) {
    constexpr std::string_view kLibrary = "library ";
    std::vector<std::string> libraries, others;
    for (const auto& [name, value] : process.facts) {
      if (name.starts_with(kLibrary)) {
        libraries.push_back(name.substr(kLibrary.size()) + " " + value);
      } else {
        others.push_back(name + ": " + Abridged(value, 300));
      }
    }
    if (!libraries.empty()) page_.Field("Libraries", Joined(libraries, ", "));
    Listed(others, 2 * kMaxEntries, "Setup", std::identity());
  }

  void WriteActivity(const ProcessSummary& summary) {
    const Process& process = *summary.process;
    if (summary.calls == 0) return;
    if (summary.idle()) {
      const bool finished = EndingName(process) == "exited" || EndingName(process) == "replaced";
      if (finished || HasStall(process) || LostItsEnd(process)) return;
      page_.Field("In flight", TermOf("nothing_in_flight", process.calls.MainFamily()));
      return;
    }
    // A stall's own finding has shown the only thread and queue that there are to show.
    if (HasStall(process) && summary.open_calls.size() <= 1 && summary.busy_queues.size() <= 1)
      return;
    Listed(summary.open_calls, kMaxEntries, "In flight", [&](const ProcessSummary::OpenCall& call) {
      const std::string site = symbolizer_.Site(call.stack, 0, process.now);
      return "thread " + std::to_string(call.thread) + " in " + std::string(InfoOf(call.api).name) +
             " for " + FormatDuration(call.age) + (site.empty() ? "" : ", from " + site);
    });
    Listed(summary.busy_queues, kMaxEntries, "In flight",
           [&](const ProcessSummary::BusyQueue& queue) {
             const CommandSnapshot& oldest = *queue.oldest;
             const std::string site = symbolizer_.Site(oldest.stack, 0, process.now);
             return TermOf("queue", InfoOf(oldest.api).family) + " " +
                    std::to_string(oldest.queue) + " holds " + Counted(queue.commands, "command") +
                    "; the oldest, #" + std::to_string(oldest.id) + " " + oldest.name +
                    ", was enqueued " + FormatDuration(process.now - oldest.enqueued) + " before" +
                    (site.empty() ? "" : " by " + site);
           });
    if (summary.callbacks != 0) page_.Field("In flight", Counted(summary.callbacks, "callback"));
  }

  void WriteGaps(const ProcessSummary& summary) {
    const Process& process = *summary.process;
    if (process.losses != 0) {
      const std::string what =
          process.lost_records == 0 ? "some records" : Counted(process.lost_records, "record");
      page_.Field("Lost", what + " in " + Counted(process.losses, "gap") +
                              "; findings that span a gap are less sure");
    }
    if (process.untracked != 0) {
      page_.Field("Lost", Counted(process.untracked, "object") + " did not fit in the analysis");
    }
    if (process.dropped_until != 0 && !summary.unread) {
      page_.Field("Dropped", "the first " +
                                 FormatDuration(process.dropped_until - process.started) +
                                 " of history, to stay within --max-trace" +
                                 (process.has_totals ? "; totals and trends are kept" : ""));
    }
    if (process.dropped_notes != 0)
      page_.Field("Dropped", Counted(process.dropped_notes, "old note") + " of the watchdog");
  }

  void WriteSkipped() {
    const SkippedTraces& skipped = report_.skipped;
    if (skipped.count == 0) return;
    page_.Field("Skipped",
                std::to_string(skipped.count) + " of " +
                    Counted(skipped.count + report_.processes.size(), "trace") +
                    (skipped.sound
                         ? ": watchdogs have checked them to their end, and the ranks' calls agree"
                         : ": those ranks were judged by their snapshots alone") +
                    " (--all reads them)");
  }

  void WriteUnread() {
    Nanos longest = 0;
    for (const ProcessSummary& summary : report_.processes) {
      const Process& process = *summary.process;
      if (summary.unread) longest = std::max(longest, process.dropped_until - process.started);
    }
    if (!AnyProcess(&ProcessSummary::unread)) return;
    const bool trimmed = AnyProcess([](auto& each) { return each.unread && each.trimmed; });
    page_.Field(
        "Not read",
        "the first " + FormatDuration(longest) +
            (report_.LeftUncheckedUnread()
                 ? ", which no watchdog has checked in full"
                 : ", which a watchdog checked as it ran; its findings are shown") +
            (trimmed ? "; --all reads what --max-trace has kept of it" : "; --all reads it"));
  }

  const Report& report_;
  Symbolizer& symbolizer_;
  Page page_;
  std::map<size_t, const ProcessSummary*> by_index_;
};

}  // namespace

std::string ReportText(const Report& report, Symbolizer& symbolizer, bool color, size_t width) {
  const Report latest = report.Part(/*earlier=*/false);
  return ReportWriter(latest, symbolizer, Page(color, width)).Write(report.Part(/*earlier=*/true));
}

}  // namespace clwatch
