#include "report/words/wording.h"

#include <algorithm>

#include "analysis/apis/dialect.h"
#include "base/notation.h"
#include "base/text.h"
#include "base/units.h"
#include "report/words/phrasebook.h"

namespace clwatch {
namespace {

using Words = std::optional<std::string>;

// "a, b and c", "a, b and 4 more"
std::string Enumerated(std::vector<std::string> items, size_t total) {
  if (total > items.size()) items.push_back(std::to_string(total - items.size()) + " more");
  if (items.size() < 2) return Joined(items, "");
  const std::string last = std::move(items.back());
  items.pop_back();
  return Joined(items, ", ") + " and " + last;
}

std::string WordRanks(std::vector<int64_t> ranks, size_t total) {
  constexpr size_t kListed = 6, kMaxRangesSize = 40;
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  total = std::max(total, ranks.size());
  if (total > kListed && total == ranks.size()) {
    const std::string ranges = NumberRanges(ranks);
    if (ranges.size() <= kMaxRangesSize) return "ranks " + ranges;
  }
  std::vector<std::string> listed;
  for (size_t i = 0; i < std::min(ranks.size(), kListed); ++i)
    listed.push_back(std::to_string(ranks[i]));
  return (total == 1 ? "rank " : "ranks ") + Enumerated(std::move(listed), total);
}

Words WordSubject(const Subject& subject) {
  const bool one = subject.count == 1;
  const std::string one_of = "one of " + std::to_string(subject.count);
  switch (subject.kind) {
    case Subject::Kind::kCall:
      return std::string(InfoOf(subject.api).name);
    case Subject::Kind::kCommand:
      return one ? subject.name : one_of + " commands";
    case Subject::Kind::kKernel:
      return (one ? "" : one_of + " launches of ") + "kernel " + subject.name;
    case Subject::Kind::kJob:
      if (!one) return "a QPU job of " + one_of + " launches";
      return subject.name.empty() ? "a QPU job" : "a QPU job of kernel " + subject.name;
    case Subject::Kind::kStrayJob:
      return "a QPU job that serves no known launch";
    case Subject::Kind::kRanks:
      return WordRanks(subject.ranks, subject.count);
    default:
      return std::nullopt;
  }
}

// The first of `wanted` that is in no brackets.
size_t FindOutsideBrackets(std::string_view text, std::string_view wanted) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (depth == 0 && Contains(wanted, text.substr(i, 1))) return i;
    depth += text[i] == '{' || text[i] == '[' ? 1 : text[i] == '}' || text[i] == ']' ? -1 : 0;
  }
  return text.npos;
}

std::optional<uint64_t> CountIn(const FigureValue* figure) {
  if (figure == nullptr) return std::nullopt;
  if (const auto* count = std::get_if<uint64_t>(&figure->value)) return *count;
  if (const auto* count = std::get_if<int64_t>(&figure->value)) return *count;
  if (std::holds_alternative<bool>(figure->value)) return 1;
  return std::nullopt;
}

// Fills in the blanks of a text from one statement. Empty if a figure is missing.
struct Filler {
  const Statement& statement;
  ApiFamily family;
  const Statement* context = nullptr;

  Words operator()(std::monostate) const { return std::nullopt; }
  Words operator()(bool) const { return ""; }
  Words operator()(uint64_t number) const { return std::to_string(number); }
  Words operator()(int64_t number) const { return std::to_string(number); }
  Words operator()(double rate) const { return Formatted(rate >= 100 ? "%.0f" : "%.3g", rate); }
  Words operator()(Statement::Time time) const { return FormatDuration(time.value); }
  Words operator()(Statement::Size size) const { return FormatSize(size.value); }
  Words operator()(Statement::Share share) const {
    std::string part = FormatSize(share.part);
    if (share.whole == 0) return part;
    const std::string whole = FormatSize(share.whole);
    if (whole.ends_with(part.substr(part.find(' ')))) part.resize(part.find(' '));
    return part + " of " + whole;
  }
  Words operator()(Statement::Address address) const { return Hex(address.value); }
  Words operator()(Api call) const { return std::string(InfoOf(call).name); }
  Words operator()(Statement::Result result) const {
    return DescribeError(result.api, result.code);
  }
  Words operator()(const Statement::Numbers& numbers) const { return NumberRanges(numbers.values); }
  Words operator()(const Statement::Ranks& ranks) const {
    return WordRanks(ranks.values, ranks.total);
  }
  Words operator()(const std::string& text) const { return text; }
  Words operator()(Phrase clause) const { return Whole(clause); }
  Words operator()(const FigureValue::Quote& other) const { return Worded(*other, family); }
  Words operator()(const Statement::List& list) const {
    return Enumerated(Items(list), list.total);
  }

  std::vector<std::string> Items(const Statement::List& list) const {
    std::vector<std::string> items;
    for (const FigureValue& item : list.items) {
      if (Words words = std::visit(*this, item.value)) items.push_back(std::move(*words));
    }
    return items;
  }

  const FigureValue* Find(std::string_view name) const {
    const FigureValue* own = statement.Find(name);
    return own != nullptr || context == nullptr ? own : context->Find(name);
  }

  const Subject& subject() const {
    const bool borrowed = context != nullptr && statement.subject.kind == Subject::Kind::kNone;
    return borrowed ? context->subject : statement.subject;
  }

  Words Choose(bool first, std::string_view choices) const {
    const size_t bar = FindOutsideBrackets(choices, "|");
    return Fill(first ? choices.substr(0, bar) : choices.substr(bar + 1));
  }

  Words Named(std::string_view name) const {
    if (const FigureValue* figure = Find(name)) return std::visit(*this, figure->value);
    if (name == "subject") return WordSubject(subject());
    const Wording* term = FindWording("term." + std::string(name), family);
    return term != nullptr ? Fill(term->text) : std::nullopt;
  }

  Words Blank(std::string_view blank) const {
    if (blank.starts_with('@')) {
      const Wording* row = FindWording(blank.substr(1), family);
      return row != nullptr ? Fill(row->text) : std::nullopt;
    }
    const size_t mark = FindOutsideBrackets(blank, ":?/|");
    if (mark == blank.npos) return Named(blank);
    if (blank[mark] == '|') return Choose(subject().count == 1, blank);
    const FigureValue* figure = Find(blank.substr(0, mark));
    const std::string_view rest = blank.substr(mark + 1);
    if (blank[mark] == '?') return Choose(CountIn(figure) == 1U, rest);
    if (blank[mark] == ':') {
      const std::optional<uint64_t> count = CountIn(figure);
      const Words noun = Fill(rest);
      return count && noun ? Words(Counted(*count, *noun)) : std::nullopt;
    }
    const auto* list = figure != nullptr ? std::get_if<Statement::List>(&figure->value) : nullptr;
    if (list == nullptr) return std::nullopt;
    std::vector<std::string> items = Items(*list);
    if (list->total > items.size())
      items.push_back("and " + std::to_string(list->total - items.size()) + " more");
    return Joined(items, rest);
  }

  Words Fill(std::string_view text) const {
    std::string filled;
    for (size_t open = 0; (open = text.find_first_of("{[")) != text.npos;) {
      const std::string_view rest = text.substr(open + 1);
      const size_t size = FindOutsideBrackets(rest, "}]");
      if (size == rest.npos) return std::nullopt;
      const std::string_view inner = rest.substr(0, size);
      const Words part = text[open] == '{' ? Blank(inner) : Fill(inner).value_or("");
      if (!part) return std::nullopt;
      filled.append(text.substr(0, open)).append(*part);
      text = rest.substr(size + 1);
    }
    return filled.append(text);
  }

  std::string Whole(Phrase phrase) const {
    const Wording* row = FindWording(phrase.id, family);
    const Words words = row != nullptr ? Fill(row->text) : std::nullopt;
    return words ? *words : std::string(kMissingWords).append(phrase.id).append(">");
  }
};

}  // namespace

std::string Worded(const Statement& statement, ApiFamily family, const Statement* context) {
  return statement.empty() ? "" : Filler{statement, family, context}.Whole(statement.phrase);
}

std::string LabelOf(const Statement& evidence, ApiFamily family) {
  const Wording* row = FindWording(evidence.phrase.id, family);
  const Words label = row != nullptr ? Filler{evidence, family}.Fill(row->label) : std::nullopt;
  if (label && !label->empty()) return *label;
  return std::string(kMissingWords).append(evidence.phrase.id).append(">");
}

std::string TermOf(std::string_view term, ApiFamily family) {
  const std::string id = "term." + std::string(term);
  return Worded(Phrase{id}, family);
}

}  // namespace clwatch
