// What `clwatch attach` says of a process without the shim.
#include <nlohmann/json.hpp>

#include "base/notation.h"
#include "base/printable.h"
#include "base/units.h"
#include "report/json.h"
#include "report/page.h"
#include "report/terminal_finding.h"
#include "report/words/wording.h"
#include "watchdog/attach/outside_view.h"
#include "watchdog/attach/running_kernels.h"

namespace clwatch {
namespace {

using Threads = OutsideView::Threads;

constexpr size_t kMaxShownGroups = 8, kMaxShownCallers = 3;

std::string Who(const SeenThreads& seen) {
  if (seen.ids.size() > 4) return Counted(seen.ids.size(), "thread");
  return (seen.ids.size() == 1 ? "thread " : "threads ") +
         NumberRanges({seen.ids.begin(), seen.ids.end()});
}

std::string What(const Threads& threads) {
  const SeenThreads& seen = threads.seen;
  std::string what = seen.ids.size() == 1 ? " is " : " are ";
  if (!threads.kernel.empty()) return what + "running kernel " + threads.kernel;
  if (threads.waits_for_gpu()) {
    what += threads.call.empty() ? "in a call of " + threads.driver : "in " + threads.call;
    if (seen.state != 'D') return what;
    what += ", ";
  }
  if (seen.state == 'D')
    return what + "stuck in the Linux kernel" +
           (seen.kernel_function.empty() ? "" : " (" + seen.kernel_function + ")");
  return what + (seen.state == 'R' ? "running" : seen.state == 'S' ? "waiting" : "stopped");
}

std::string Headline(const OutsideView& view) {
  if (!view.readable)
    return "its memory cannot be read now: Linux has it locked, as happens when a driver is stuck";
  const auto waiting = std::ranges::find_if(view.threads, &Threads::waits_for_gpu);
  const auto running =
      std::ranges::find_if(view.threads, [](const Threads& each) { return !each.kernel.empty(); });
  std::string text = "no thread is in a GPU call";
  if (waiting != view.threads.end())
    text = Who(waiting->seen) + What(*waiting) +
           (waiting->stayed ? "" : ", but was elsewhere a moment before");
  if (running != view.threads.end()) return text + "; kernel " + running->kernel + " is running";
  return view.has_driver || waiting != view.threads.end() ? text
                                                          : text + ", and no GPU driver is loaded";
}

std::string DescribeFigure(const MemoryFigure& figure) {
  std::string text = figure.device + (figure.whole_device ? ": " : ", this process: ");
  if (figure.busy_percent)
    text += "busy " + std::to_string(*figure.busy_percent) + "% of the time, ";
  text += FormatSize(figure.used) + (figure.total != 0 ? " of " + FormatSize(figure.total) : "");
  return text + " in use (" + std::string(figure.source) + ")";
}

std::string Unknown(const OutsideView& view) {
  return std::string("how long it has waited, ") +
         (view.gpu_look.empty() ? "which kernel runs on a GPU (for CUDA, add --inside), " : "") +
         "the kernel's arguments, and the line that launched it";
}

std::string NextStep(const OutsideView& view) {
  return "to learn these, start it as: clwatch run -- " +
         (view.argv.empty() ? "PROGRAM" : Abridged(CommandLine(view.argv), 200));
}

void WriteThreads(const Threads& threads, Symbolizer& symbolizer, Page& page) {
  page.Line(2, Who(threads.seen) + What(threads));
  if (!threads.kernel.empty()) return;
  const Frames frames = symbolizer.Resolve(threads.seen.stack);
  const CallSite site = FindCallSite(frames);
  if (site.frame == nullptr) return page.Line(6, "its stack could not be read");
  page.Line(6, (threads.waits_for_gpu() ? "called from " : "in ") + Describe(*site.frame) +
                   (site.library != nullptr && !threads.waits_for_gpu()
                        ? ", through " + Describe(*site.library)
                        : ""));
  for (size_t i = 0; i < std::min(site.callers.size(), kMaxShownCallers); ++i)
    page.Line(6, "called from " + Describe(*site.callers[i]));
}

}  // namespace

std::string OutsideText(const OutsideView& view, Symbolizer& symbolizer, bool color) {
  Page page(color);
  for (const Finding& finding : view.findings) {
    WriteFinding({finding, symbolizer}, "pid " + std::to_string(finding.pid), page);
    page.Gap();
  }
  page.Lead(0, "pid " + std::to_string(view.pid) + ":", 0, Page::Ink::kBold, " " + Headline(view));
  page.Gap();
  if (!view.gpu_look.empty()) WriteRunningKernels(view.gpu_look, symbolizer, page);
  size_t shown = 0, others = 0;
  for (const Threads& threads : view.threads) {
    const bool matters = threads.own || threads.waits_for_gpu() || !threads.kernel.empty() ||
                         threads.seen.state == 'D' || threads.seen.state == 'R';
    if (matters && ++shown <= kMaxShownGroups) {
      WriteThreads(threads, symbolizer, page);
    } else {
      others += threads.seen.ids.size();
    }
  }
  if (others != 0) page.Line(2, "and " + Counted(others, "other thread") + " (see --json)");
  page.Gap();
  for (const MemoryFigure& figure : view.figures) page.Field("Device", DescribeFigure(figure));
  if (view.figures.empty())
    page.Field("Device", view.driver_answers
                             ? "load and memory use are unknown: no GPU driver here reports them"
                             : "the GPU driver does not answer, so it may be stuck");
  for (const std::string& line : view.kernel_log) page.Field("Kernel log", line);
  if (!view.unreadable_python.empty()) {
    page.Field("Python", Worded({"python.unreadable"_phrase, {{"name", view.unreadable_python}}},
                                ApiFamily{}));
  }
  if (view.watched || !view.findings.empty()) return page.text();
  page.Field("Unknown", Unknown(view));
  page.Field("Next", NextStep(view));
  return page.text();
}

std::string OutsideJson(const OutsideView& view, Symbolizer& symbolizer) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json json = {{"schema", 1},
               {"pid", view.pid},
               {"argv", view.argv},
               {"watched", false},
               {"summary", Headline(view)},
               {"threads", Json::array()},
               {"devices", Json::array()},
               {"driver_answers", view.driver_answers},
               {"kernel_log", view.kernel_log},
               {"unreadable_python", or_null(view.unreadable_python)},
               {"unknown", Unknown(view)},
               {"advice", NextStep(view)}};
  if (!view.gpu_look.empty()) json["inside"] = RunningKernelsJson(view.gpu_look, symbolizer);
  json["findings"] = Json::array();
  for (const Finding& finding : view.findings)
    json["findings"].push_back(FindingJson(finding, symbolizer));
  for (const Threads& threads : view.threads) {
    json["threads"].push_back({{"ids", threads.seen.ids},
                               {"state", std::string(1, threads.seen.state)},
                               {"call", or_null(threads.call)},
                               {"driver", or_null(threads.driver)},
                               {"kernel", or_null(threads.kernel)},
                               {"kernel_function", or_null(threads.seen.kernel_function)},
                               {"own", threads.own},
                               {"stayed", threads.stayed},
                               {"stack", StackJson(threads.seen.stack, symbolizer, 0)}});
  }
  for (const MemoryFigure& figure : view.figures) {
    json["devices"].push_back(
        {{"device", figure.device},
         {"source", figure.source},
         {"whole_device", figure.whole_device},
         {"used", figure.used},
         {"total", figure.total},
         {"busy_percent", figure.busy_percent ? Json(*figure.busy_percent) : Json()}});
  }
  return Dump(json) + "\n";
}

}  // namespace clwatch
