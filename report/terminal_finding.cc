#include "report/terminal_finding.h"

#include <algorithm>
#include <functional>
#include <span>

#include "base/notation.h"
#include "base/printable.h"
#include "base/units.h"
#include "report/inside.h"
#include "report/sentences.h"

namespace clwatch {
namespace {

using Ink = Page::Ink;

constexpr size_t kIndent = 6;
constexpr size_t kOpeningLines = 16;
constexpr size_t kMaxArguments = 40;
constexpr size_t kMaxListed = 8;
constexpr size_t kMaxRunnersUp = 2;
constexpr size_t kMaxThreads = 4;
constexpr size_t kMaxHints = 3;
constexpr size_t kMaxOptionsBesideSite = 29;

// How much stands before the advice. The rest of the hints and rows come after it.
struct Opening {
  size_t callers = 0, hints = 0, rows = 0;
  bool long_options = false;
};
// The fullest one that keeps to kOpeningLines is taken.
constexpr Opening kOpenings[] = {{5, 1, 3, true}, {3, 1, 2, true}, {2, 1, 1, true},
                                 {2, 1, 1},       {1, 1, 0},       {0, 0, 0}};

std::string Padded(std::string text, size_t width) {
  text.append(width - std::min(TextWidth(text), width), ' ');
  return text;
}

// "f at file.cc:12, called from g at file.cc:40"
std::string WithCallers(const std::vector<std::string>& frames, size_t callers) {
  std::string text;
  for (size_t i = 0; i < std::min(frames.size(), 1 + callers); ++i)
    text += (i == 0 ? "" : i == 1 ? ", called from " : ", from ") + frames[i];
  return text;
}

class FindingWriter {
 public:
  FindingWriter(const FindingView& view, Page& page) : view_(view), page_(page) {
    for (const FindingView::Row& row : view.rows) {
      if (!row.aside) rows_.push_back(&row);
    }
    if (!view.inside) hints_ = std::span(view.hints).first(std::min(view.hints.size(), kMaxHints));
  }

  void WriteSite(const Opening& opening) {
    if (!view_.candidates_are_of_graph && !view_.candidates.empty()) {
      const FindingView::Candidate& first = view_.candidates.front();
      page_.Line(kIndent, first.grounds.empty()
                              ? "nothing tells them apart; the first is " + first.name
                              : "the likeliest is " + first.name + ", which " + first.grounds);
    }
    if (!view_.site.empty()) {
      std::string line = (view_.role.empty() ? "in " : view_.role + " by ") + view_.site;
      // The headline is about another rank.
      if (view_.finding.kind == FindingKind::kCollectiveHang && !view_.role.empty())
        line.insert(0, "the waiting call was ");
      if (!view_.phase.empty()) line += ", in " + view_.phase;
      if (!view_.options.empty() && !HasLongOptions()) line += ", built with " + view_.options;
      page_.Line(kIndent, line);
    }
    for (size_t i = 0; i < std::min(view_.callers.size(), opening.callers); ++i)
      page_.Line(kIndent + 2, "called from " + view_.callers[i]);
    if (opening.long_options) WriteLongOptions();
  }

  void WriteOpening(const Opening& opening) {
    WriteHeadline(view_.finding, page_);
    WriteSite(opening);
    if (view_.inside) WriteInside(*view_.inside, view_.finding.command.get(), page_);
    page_.Gap();
    WriteHints(0, opening.hints);
    WriteRows(0, opening.rows);
    if (!view_.advice.empty()) page_.Field("Next", view_.advice);
  }

  void WriteEvidence(const Opening& opening, const std::string& whose) {
    page_.Gap();
    WriteLaunch();
    if (!opening.long_options) WriteLongOptions();
    view_.candidates_are_of_graph ? WriteKernelsOfGraph() : WriteRunnersUp();
    WriteSites(view_.chain, /*chained=*/true);
    if (view_.queue) WriteQueue(*view_.queue);
    WriteSites(view_.related, /*chained=*/false);
    WriteThreads();
    page_.Gap();
    WriteRows(opening.rows, SIZE_MAX);
    WriteHints(opening.hints, SIZE_MAX);
    if (!view_.ranks.empty()) page_.Field("Concerns", view_.ranks);
    page_.Field("Finding", view_.identity + "; " + whose);
  }

 private:
  bool HasLongOptions() const {
    return view_.options.size() > (view_.site.empty() ? 0 : kMaxOptionsBesideSite);
  }

  void WriteLongOptions() {
    if (HasLongOptions()) page_.Line(kIndent, "built with " + view_.options);
  }

  void WriteHints(size_t begin, size_t end) {
    for (size_t i = begin; i < std::min(end, hints_.size()); ++i) {
      page_.Field(hints_[i].label, hints_[i].text);
      page_.Field(hints_[i].label, "  " + hints_[i].quote);
    }
  }

  void WriteRows(size_t begin, size_t end) {
    for (size_t i = begin; i < std::min(end, rows_.size()); ++i)
      page_.Field(rows_[i]->label, rows_[i]->text);
  }

  void WriteLaunch() {
    std::vector<std::string> items =
        FirstFew(view_.arguments, kMaxArguments, std::mem_fn(&ArgumentValue::Describe), "more");
    if (!view_.sizes.empty()) items.insert(items.begin(), view_.sizes + (items.empty() ? "" : ";"));
    page_.ListField("Launch", items);
  }

  void WriteCandidate(const std::string& lead, const FindingView::Candidate& candidate,
                      const char* role, bool with_grounds) {
    std::string line = lead + candidate.name;
    if (!candidate.frames.empty()) line += role + WithCallers(candidate.frames, 1);
    if (with_grounds && !candidate.grounds.empty()) line += ", which " + candidate.grounds;
    page_.Line(2, line);
  }

  void WriteKernelsOfGraph() {
    const auto& all = view_.candidates;
    page_.Gap();
    for (size_t i = 0; i < std::min(all.size(), kMaxListed); ++i)
      WriteCandidate(i == 0 ? "in its kernel " : "or ", all[i], ", captured by ", true);
    if (all.size() > kMaxListed)
      page_.Line(2, "or " + std::to_string(all.size() - kMaxListed) + " more, which --json lists");
  }

  // They get a line each, and the rest one together.
  void WriteRunnersUp() {
    const auto& all = view_.candidates;
    page_.Gap();
    const size_t listed = std::min(all.size(), 1 + kMaxRunnersUp);
    for (size_t i = 1; i < listed; ++i)
      WriteCandidate("or ", all[i], ", enqueued by ", all[i].grounds != all[0].grounds);
    std::vector<std::string> kernels;
    for (size_t i = listed; i < all.size() && kernels.size() <= kMaxListed; ++i) {
      const std::string& name = all[i].command->name;
      if (std::ranges::find(kernels, name) == kernels.end()) kernels.push_back(name);
    }
    if (kernels.empty()) return;
    if (kernels.size() > kMaxListed) kernels.back() = "...";
    const size_t rest = std::max(all.size(), view_.finding.statement.subject.count) - listed;
    page_.Line(2, "or " + std::to_string(rest) + " more: " + Joined(kernels, ", "));
  }

  void WriteSites(std::span<const FindingView::Site> sites, bool chained) {
    page_.Gap();
    for (const FindingView::Site& site : sites) {
      const std::string text = (chained && &site != &sites.front() ? "-> " : "") + site.text;
      if (site.frames.empty()) {
        page_.Line(2, text);
        continue;
      }
      const std::string where = "in " + WithCallers(site.frames, chained ? 0 : 2);
      if (const std::string joined = text + ", " + where; page_.Fits(2, joined)) {
        page_.Line(2, joined);
      } else {
        page_.Line(2, text);
        page_.Line(kIndent, where);
      }
    }
  }

  void WriteThreads() {
    const size_t all = view_.threads.size(), shown = std::min(all, kMaxThreads);
    WriteSites(std::span(view_.threads).first(shown), /*chained=*/false);
    if (all > shown) page_.Line(2, "and " + Counted(all - shown, "more stack") + " (see --json)");
  }

  void WriteQueue(const FindingView::Queue& queue) {
    page_.Gap();
    page_.Line(2, queue.title);
    size_t id_width = 0;
    for (const auto& row : queue.rows) id_width = std::max(id_width, row.ids.size());
    for (const auto& row : queue.rows) {
      const bool blamed = row.state != "done" && row.state != "waiting";
      const std::string_view state = row.state == "stuck"       ? "STUCK"
                                     : row.state == "failed"    ? "FAILED"
                                     : row.state == "candidate" ? "SUSPECT"
                                                                : row.state;
      page_.Lead(
          4, state, 9, blamed ? Ink::kRed : Ink::kPlain,
          Padded(row.ids, id_width + 3) +
              (row.blocked.empty() ? row.text : Padded(row.text, 15) + " <- " + row.blocked));
    }
  }

  const FindingView& view_;
  Page& page_;
  std::vector<const FindingView::Row*> rows_;
  std::span<const FindingView::Hint> hints_;
};

}  // namespace

void WriteHeadline(const Finding& finding, Page& page) {
  constexpr Ink kBySeverity[] = {Ink::kRed, Ink::kYellow, Ink::kCyan};
  const std::string_view tag = TagOf(finding);
  page.Lead(0, tag, tag.size() + 2, kBySeverity[static_cast<size_t>(finding.severity)],
            SummaryOf(finding) + (IsUnsure(finding) ? " [likely]" : ""));
}

void WriteBrief(const FindingView& view, Page& page) {
  WriteHeadline(view.finding, page);
  FindingWriter(view, page).WriteSite({.callers = 1, .long_options = true});
}

void WriteFinding(const FindingView& view, const std::string& whose, Page& page) {
  const Opening* opening =
      std::find_if(std::begin(kOpenings), std::end(kOpenings) - 1, [&](const Opening& each) {
        Page trial(/*color=*/false, page.width());
        FindingWriter(view, trial).WriteOpening(each);
        return static_cast<size_t>(std::ranges::count(trial.text(), '\n')) <= kOpeningLines;
      });
  FindingWriter writer(view, page);
  writer.WriteOpening(*opening);
  writer.WriteEvidence(*opening, whose);
}

}  // namespace clwatch
