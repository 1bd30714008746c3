// early-return, as --verify shows it: memory changed after a wait had vouched for the last command
// that could write to it. It takes the place of the guess from timing for the same launches.
#include <algorithm>
#include <unordered_map>

#include "analysis/rule.h"
#include "base/units.h"
#include "trace/capture/records.h"

namespace clwatch {
namespace {

constexpr const char* kChangedResultKey = "result-changed";
constexpr size_t kMaxWriters = 65536;

class ResultChanged : public Rule {
 public:
  // A command has ended long before its result is read again.
  void OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) override {
    if (!process.settings.verify || command.uses.empty()) return;
    auto& writers = states_[process].writers;
    CommandRef snapshot;
    for (const Use& use : command.uses) {
      if (!command.shape->variant && !use.writes()) continue;
      if (writers.size() >= kMaxWriters && !writers.contains(use.memory->handle)) continue;
      if (!snapshot) snapshot = Snapshot(process, command);
      writers[use.memory->handle] = {snapshot, command.shape, use.memory->id};
    }
  }

  void OnDestroyed(const Process& process, const Object& object) override {
    if (!process.settings.verify || !object.As<Memory>()) return;
    states_[process].writers.erase(object.handle);
  }

  void OnOtherRecord(const Process& process, const Record& record) override {
    if (record.type != rec::ResultChanged::kType) return;
    const auto change = record.As<rec::ResultChanged>();
    State& state = states_[process];
    const auto writer = state.writers.find(change.memory);
    const Writer* known = writer != state.writers.end() ? &writer->second : nullptr;
    const bool better = change.alone && state.finding.confidence == Confidence::kLikely;
    if (++state.changes == 1 || better) state.finding = Describe(process, record.id, change, known);
    findings().WithdrawIf(process, [&](const Finding& other) { return Withholds(process, other); });
    const std::vector<Finding*> all = findings().Of(process);
    const auto proof = std::ranges::find_if(all, [](auto* each) { return IsDriversWord(*each); });
    if (proof != all.end()) return AddEvidence(process, **proof, (*proof)->evidence);
    findings().Publish(process, kChangedResultKey, state.finding);
  }

  bool Withholds(const Process& process, const Finding& finding) override {
    if (finding.statement.cause != Cause::kTooQuick) return false;
    const CommandRef& ours = states_[process].finding.command;
    return ours && finding.command->stack == ours->stack &&
           finding.command->variant == ours->variant;
  }

  void AddEvidence(const Process& process, const Finding& finding,
                   std::vector<Evidence>& evidence) override {
    if (!IsDriversWord(finding) && finding.statement.cause != Cause::kResultChanged) return;
    const uint64_t changes = states_[process].changes;
    if (changes == 0) return;
    if (IsDriversWord(finding)) findings().Withdraw(process, kChangedResultKey);
    SetEvidence(evidence, {"Verified", Counted(changes, "result") +
                                           " changed after a wait, with no command to do it"});
  }

 private:
  struct Writer {
    CommandRef command;
    std::shared_ptr<const Shape> shape;
    uint64_t memory = 0;
  };
  struct State {
    std::unordered_map<Handle, Writer> writers;
    uint64_t changes = 0;
    Finding finding;
  };

  // That is better proof than ours.
  static bool IsDriversWord(const Finding& finding) {
    return finding.statement.cause == Cause::kStillUnfinished;
  }

  static Finding Describe(const Process& process, uint64_t command,
                          const rec::ResultChanged& change, const Writer* writer) {
    const bool named = writer != nullptr && writer->command->id == command;
    const Subject unnamed{.kind = Subject::Kind::kCommand,
                          .name = "command #" + std::to_string(command)};
    Finding finding{FindingKind::kEarlyReturn,
                    {Cause::kResultChanged, named ? Subject::Of(*writer->shape) : unnamed}};
    finding.advice =
        "treat what was read after that wait as stale, and report it to the makers of the driver "
        "or firmware, which called the work complete before it was";
    finding.began = process.now;
    if (named) finding.Blame(writer->command);
    const std::string memory =
        writer ? "memory object " + std::to_string(writer->memory) : "its memory";
    finding.evidence.push_back({"Changed", memory + " held other bytes " +
                                               FormatDuration(change.within) + " after the wait"});
    if (!change.alone) {
      finding.confidence = Confidence::kLikely;
      finding.evidence.push_back({"Unless", "a kernel that ran meanwhile wrote out of its bounds"});
    }
    return finding;
  }

  PerProcess<State> states_;
};

const RegisterRule<ResultChanged> kResultChangedRule("result-changed");

}  // namespace
}  // namespace clwatch
