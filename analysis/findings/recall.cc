#include "analysis/findings/recall.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "analysis/model/times.h"
#include "analysis/tracking/code.h"

namespace clwatch {
namespace {

constexpr size_t kMaxRecalledLines = 64, kMaxRecalledRanks = 65536, kMaxRecalledText = 4096;

template <typename T>
std::vector<T> FirstOf(Packed<T> packed, size_t limit = kMaxRecalledLines) {
  std::vector<T> values;
  for (auto next = packed.begin(); next != packed.end() && values.size() < limit; ++next)
    values.push_back(*next);
  return values;
}

CommandRef RecallCommand(const rec::Announcement::Command& command, const StackRef& stack) {
  auto snapshot =
      std::make_shared<CommandSnapshot>(CommandSnapshot{.id = command.id,
                                                        .api = InfoOf(command.api).api,
                                                        .kind = command.kind,
                                                        .name = std::string(command.name),
                                                        .global = FirstOf(command.global),
                                                        .local = FirstOf(command.local),
                                                        .bytes = command.bytes,
                                                        .stack = stack,
                                                        .queue = command.queue,
                                                        .device = std::string(command.device),
                                                        .thread = command.thread,
                                                        .enqueued = command.enqueued,
                                                        .history_dropped = true});
  if (!command.global.empty()) {
    auto variant = std::make_shared<Variant>();
    variant->name = command.name;
    variant->build_options = command.build_options;
    variant->source = std::make_shared<Source>();
    snapshot->variant = std::move(variant);
  }
  return snapshot;
}

Statement AsWorded(std::string_view text) {
  return {"recalled.text"_phrase, {{"text", text.substr(0, kMaxRecalledText)}}};
}

}  // namespace

std::optional<Finding> Recall(const rec::Announcement& said,
                              const std::function<StackRef(StackId)>& stack_of) {
  const std::optional<FindingKind> kind = FindKind(said.kind);
  if (!kind) return std::nullopt;
  std::vector<StackRef> own;
  for (const rec::NamedStack& stack : FirstOf(said.stacks))
    own.push_back(ScriptStack(stack.frames));
  const auto stack = [&](StackId id) -> StackRef {
    if (stack_of) return stack_of(id);
    return id - 1 < own.size() ? own[id - 1] : nullptr;
  };
  const auto sites = [&](Packed<rec::Announcement::Line> lines) {
    std::vector<Site> recalled;
    for (const auto& line : FirstOf(lines))
      recalled.push_back({AsWorded(line.text), stack(line.stack)});
    return recalled;
  };

  Finding finding{*kind, AsWorded(said.summary),
                  std::min(static_cast<Severity>(said.severity), Severity::kNote),
                  said.proven ? Confidence::kProven : Confidence::kLikely, said.resolved};
  finding.advice = AsWorded(said.advice);
  finding.At(stack(said.stack), said.stack_role);
  if (said.command.id != 0) finding.command = RecallCommand(said.command, finding.stack);
  for (const auto& line : FirstOf(said.evidence)) {
    finding.evidence.push_back(
        {"recalled.evidence"_phrase,
         {{"label", line.label.empty() ? "?" : line.label.substr(0, kMaxRecalledLines)},
          {"text", line.text.substr(0, kMaxRecalledText)}}});
  }
  const std::vector<std::string_view> phrases = FirstOf(said.phrases, finding.evidence.size() + 1);
  for (size_t i = 0; i < phrases.size(); ++i)
    (i == 0 ? finding.statement : finding.evidence[i - 1]).Set("phrase", phrases[i]);
  finding.related = sites(said.related);
  finding.chain = sites(said.chain);
  finding.threads = sites(said.threads);
  finding.ranks = FirstOf(said.ranks, kMaxRecalledRanks);
  finding.began = Sane(said.began);
  finding.time = finding.updated = Sane(said.found);
  return finding;
}

std::string_view OriginalPhraseOf(const Statement& statement) {
  const bool recalled =
      statement.phrase == "recalled.text"_phrase || statement.phrase == "recalled.evidence"_phrase;
  const FigureValue* figure = recalled ? statement.Find("phrase") : nullptr;
  return figure != nullptr ? std::string_view(std::get<std::string>(figure->value))
                           : statement.phrase.id;
}

}  // namespace clwatch
