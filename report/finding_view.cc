#include "report/finding_view.h"

#include <algorithm>
#include <functional>

#include "analysis/model/mentions.h"
#include "analysis/opencl_c/kernel_signature.h"
#include "base/notation.h"
#include "base/printable.h"
#include "base/text.h"
#include "base/units.h"
#include "report/inside.h"
#include "report/kernel_files.h"
#include "report/sentences.h"
#include "report/words/phrasebook.h"

namespace clwatch {
namespace {

constexpr size_t kMaxChanges = 8, kMaxLastWriters = 3, kMaxBlockedThreads = 8;
constexpr size_t kMaxShownLines = 3;
constexpr size_t kMaxOptionsSize = 600;

std::string CommandId(uint64_t id) { return "#" + std::to_string(id); }

std::string RanksText(const std::vector<int64_t>& ranks) {
  return ranks.empty() ? "" : (ranks.size() == 1 ? "rank " : "ranks ") + NumberRanges(ranks);
}

// How the arguments of a kernel compare with those of its last good launch.
Statement CompareWithLastGood(const CommandSnapshot& command,
                              const std::vector<KernelParameter>& parameters) {
  if (command.last_good == 0 || command.last_good_arguments.slots.empty()) return {};
  const std::vector<ArgumentChange> changes = ChangesSinceLastGood(command, parameters);
  if (changes.empty()) {
    return {"view.arguments-same"_phrase,
            {{"last_good", command.last_good}, {"has_memory", !command.memory.empty()}}};
  }
  Statement::List list{.total = changes.size()};
  for (size_t i = 0; i < std::min(changes.size(), kMaxChanges); ++i) {
    const auto& [before, now] = changes[i];
    list.items.emplace_back(
        Statement{"view.argument-change"_phrase,
                  {{"name", now.Label()}, {"now", now.text}, {"was", before.text}}});
  }
  return {"view.arguments-differ"_phrase, {{"last_good", command.last_good}, {"changes", list}}};
}

Statement WhyNoLine(const Frame& frame) {
  if (frame.line != 0 || frame.module.empty()) return {};
  const Phrase why = frame.missing                        ? "view.module-missing"_phrase
                     : frame.changed                      ? "view.module-changed"_phrase
                     : frame.owner == Frame::Owner::kUser ? "view.no-lines"_phrase
                                                          : "view.no-library-lines"_phrase;
  return {why, {{"module", frame.module}}};
}

// "train.py:16"
std::string FileAndLine(const NamedLine& line) {
  return Describe({.file = line.file, .line = line.line, .script = true});
}

Statement::List FirstLines(const std::vector<std::string>& lines) {
  Statement::List list{.total = lines.size()};
  for (size_t i = 0; i < std::min(lines.size(), kMaxShownLines); ++i)
    list.items.emplace_back(lines[i]);
  return list;
}

FindingView::Queue::Row WordRow(const QueueExcerpt::Row& row, bool failed) {
  const std::string_view states[] = {"done", failed ? "failed" : "stuck", "candidate", "waiting"};
  FindingView::Queue::Row worded{states[static_cast<size_t>(row.state)], CommandId(row.last),
                                 row.count > 1 ? Counted(row.count, "command") : row.text};
  if (row.first != row.last && row.count > 1)
    worded.ids.insert(0, row.first == 0 ? "to " : CommandId(row.first) + "-");
  const std::vector<uint32_t>& threads = row.blocked_threads;
  if (threads.size() == 1) {
    worded.blocked = "thread " + std::to_string(threads[0]) + " is blocked here";
  } else if (threads.size() > kMaxBlockedThreads) {
    worded.blocked = Counted(threads.size(), "thread") + " are blocked here";
  } else if (!threads.empty()) {
    worded.blocked =
        "threads " + NumberRanges({threads.begin(), threads.end()}) + " are blocked here";
  }
  return worded;
}

FindingView::Queue WordQueue(const QueueExcerpt& queue, const Finding& finding) {
  FindingView::Queue worded{TermOf("queue", finding.family)};
  if (queue.queue != 0) worded.title += " " + std::to_string(queue.queue);
  if (queue.out_of_order) worded.title += " (out of order)";
  if (!queue.device.empty()) worded.title += " on " + queue.device;
  for (const QueueExcerpt::Row& row : queue.rows)
    worded.rows.push_back(WordRow(row, finding.Has(KindInfo::kFatal)));
  return worded;
}

class ViewBuilder {
 public:
  ViewBuilder(FindingView& view, Symbolizer& symbolizer)
      : view_(view),
        finding_(view.finding),
        symbolizer_(symbolizer),
        files_(finding_.likeliest().get(), symbolizer) {}

  void Build() {
    AddOperator();
    if (finding_.likeliest()) AddCommand(*finding_.likeliest());
    for (const Statement& line : finding_.evidence) {
      // The name of a backward node says the same.
      if (!in_backward_ || line.phrase != "launch.borrowed-line"_phrase) AddRow(line);
    }
    if (finding_.build_line) AddFileOf(*finding_.build_line);
    AddSite();
    if (finding_.inside) view_.inside = files_.Locate(*finding_.inside);
    for (const SourceHint& hint : SourceHintsOf(finding_)) AddHint(hint);
    view_.candidates_are_of_graph = finding_.command != nullptr;
    for (const CommandRef& each : finding_.candidates) {
      view_.candidates.push_back(
          {each, finding_.command ? each->name : TextOf(finding_, Named(each->id, each->name)),
           TextOf(finding_, each->grounds), FramesOf(each->stack)});
    }
    view_.chain = WordSites(finding_.chain);
    view_.related = WordSites(finding_.related);
    view_.threads = WordSites(finding_.threads);
    if (finding_.queue) view_.queue = WordQueue(*finding_.queue, finding_);
  }

 private:
  std::vector<std::string> FramesOf(const StackRef& stack) {
    const Frames frames = symbolizer_.Resolve(stack, finding_.time);
    const CallSite site = FindCallSite(frames);
    if (site.frame == nullptr) return {};
    std::vector<std::string> texts = {Describe(*site.frame)};
    for (const Frame* caller : site.callers) texts.push_back(Describe(*caller));
    return texts;
  }

  std::vector<FindingView::Site> WordSites(const std::vector<Site>& sites) {
    std::vector<FindingView::Site> worded;
    worded.reserve(sites.size());
    for (const Site& site : sites)
      worded.push_back({site.what, TextOf(finding_, site.what), site.stack, FramesOf(site.stack)});
    return worded;
  }

  void AddRow(const Statement& line) {
    if (line.empty()) return;
    const Wording* wording = FindWording(line.phrase.id, finding_.family);
    view_.rows.push_back({line, LabelOf(line, finding_.family), TextOf(finding_, line),
                          wording != nullptr && wording->aside});
  }

  void AddFileOf(const BuildLine& build) {
    const CodePlace place = KernelFiles(build, finding_.stack, symbolizer_)
                                .Locate(PlaceInSource(build.source->content, build.line - 1));
    if (place.file.empty()) return;
    AddRow({"build.file"_phrase, {{"file", place.file}, {"line", place.line}}});
  }

  void AddOperator() {
    const StackRef& place = finding_.place();
    if (!place) return;
    const OperatorCall call = OperatorOf(symbolizer_.Resolve(place, finding_.time));
    in_backward_ = !call.node.empty();
    if (!call.Title().empty()) {
      AddRow({"view.operator"_phrase,
              {{"operator", call.Title()},
               {"inner", If(in_backward_ && !call.name.empty(), call.name)},
               {"module", IfAny(call.module)}}});
    }
    if (in_backward_ && finding_.likeliest()) AddForward(call.node, *finding_.likeliest());
    for (const NamedLine& frame : place->script) AddCompiledLines(frame);
  }

  void AddForward(const std::string& node, const CommandSnapshot& command) {
    const std::vector<StackRef> sites = NarrowBySavedTensors(
        node, FindForwardSites(node, command.forward_sites, symbolizer_, finding_.time),
        command.arguments.tensor_stacks);
    std::vector<std::string> lines;
    lines.reserve(sites.size());
    for (const StackRef& site : sites) lines.push_back(symbolizer_.Site(site, 0, finding_.time));
    if (!lines.empty())
      AddRow({"view.forward"_phrase, {{"count", lines.size()}, {"lines", FirstLines(lines)}}});
  }

  // A single line is the site itself.
  void AddCompiledLines(const NamedLine& frame) {
    std::vector<std::string> lines;
    for (const NamedLine& line : symbolizer_.SourcesOf(frame)) lines.push_back(FileAndLine(line));
    if (lines.size() > 1) AddRow({"view.compiled-from"_phrase, {{"lines", FirstLines(lines)}}});
  }

  void AddSite() {
    view_.role = finding_.stack ? finding_.stack_role : "enqueued";
    const Frames frames = symbolizer_.Resolve(finding_.place(), finding_.time);
    const CallSite site = FindCallSite(frames);
    if (site.frame == nullptr) return;
    view_.site = Describe(*site.frame);
    if (site.library != nullptr) view_.site += ", through " + Describe(*site.library);
    for (const Frame* caller : site.callers) view_.callers.push_back(Describe(*caller));
    AddRow(WhyNoLine(*site.frame));
  }

  void AddCommand(const CommandSnapshot& command) {
    view_.phase = command.phase;
    if (command.phase.empty() && command.step != 0) {
      const std::string line = FileAndLine(command.step_line);
      const bool is_site = symbolizer_.Site(finding_.place(), 0, finding_.time).ends_with(line);
      view_.phase = TextOf(
          finding_, {"view.step"_phrase, {{"step", command.step}, {"line", If(!is_site, line)}}});
    }
    if (command.variant)
      view_.options = Abridged(Trimmed(command.variant->build_options), kMaxOptionsSize);
    if (!command.global.empty()) {
      view_.sizes = DescribeSizes(command.api, command.global, command.local);
      if (command.local.empty()) view_.sizes += ", local left to the driver";
      if (std::ranges::any_of(command.offset, std::identity()))
        view_.sizes += ", offset " + Dimensions(command.offset);
    }
    const std::vector<KernelParameter> parameters = ParametersOf(command);
    view_.arguments = ArgumentValues(command, parameters);
    if (!SuspectsKernel(finding_)) return;
    AddRow(CompareWithLastGood(command, parameters));
    AddLastWriters(command);
  }

  // The latest first, since what has just changed is the likeliest cause.
  void AddLastWriters(const CommandSnapshot& command) {
    std::vector<CommandSnapshot::MemoryUse> uses = command.memory;
    std::ranges::stable_sort(uses, std::greater(), &CommandSnapshot::MemoryUse::last_writer);
    uses.resize(std::min(uses.size(), kMaxLastWriters));
    for (const CommandSnapshot::MemoryUse& use : uses) {
      const std::string site = symbolizer_.Site(use.last_writer_stack, 0, finding_.time);
      if (site.empty() || static_cast<size_t>(use.argument) >= view_.arguments.size()) continue;
      AddRow({"view.last-writer"_phrase,
              {{"argument", view_.arguments[use.argument].Label()},
               {"writer", Named(use.last_writer, Abridged(use.last_writer_name, 100))},
               {"site", site}}});
    }
  }

  void AddHint(const SourceHint& hint) {
    const CodePlace place = files_.Locate(PlaceInSource(hint.source, hint.line - 1));
    view_.hints.push_back({hint.line, LabelOf(hint.statement, finding_.family),
                           TextOf(finding_, files_.Locate(hint)), place,
                           PlaceName(place) + ": " + std::string(Trimmed(place.Line(place.line)))});
  }

  FindingView& view_;
  const Finding& finding_;
  Symbolizer& symbolizer_;
  KernelFiles files_;
  bool in_backward_ = false;
};

}  // namespace

FindingView::FindingView(const Finding& of, Symbolizer& symbolizer)
    : finding(of),
      tag(TagOf(of)),
      summary(SummaryOf(of)),
      advice(AdviceOf(of)),
      unsure(IsUnsure(of)),
      ranks(RanksText(of.ranks)),
      identity(std::string(NameOf(of.kind)) + ", " + std::string(NameOf(of.confidence)) +
               (of.resolved ? ", resolved" : "")) {
  ViewBuilder(*this, symbolizer).Build();
}

bool SuspectsKernel(const Finding& finding) {
  return finding.Has(KindInfo::kKernelCode) && finding.likeliest() && finding.likeliest()->variant;
}

std::vector<SourceHint> SourceHintsOf(const Finding& finding) {
  if (!SuspectsKernel(finding) || finding.resolved) return {};
  return HintsFor(*finding.likeliest()->variant, finding.likeliest()->arguments);
}

}  // namespace clwatch
