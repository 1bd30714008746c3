// early-return, as --verify shows it: memory changed after a wait had vouched for the last command
// that could write to it. It takes the place of the guess from timing for the same launches.
#include <unordered_map>

#include "analysis/model/mentions.h"
#include "analysis/rule.h"
#include "base/units.h"
#include "trace/capture/records.h"

namespace clwatch {
namespace {

constexpr const char* kChangedResultKind = "early-return";
constexpr const char* kProvenByStatus = "early-return/proven";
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

  // The rule that guesses from timing resolves its finding when the launches stay quick.
  void OnCommandEnd(const Process& process, const Command&) override {
    if (!process.settings.verify) return;
    const State& state = states_[process];
    const Finding* ours = state.changes != 0 ? findings().Find(process, state.key) : nullptr;
    if (ours != nullptr && ours->resolved) findings().Publish(process, state.key, state.finding);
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
    if (++state.changes == 1 || better) {
      if (!state.key.empty()) findings().Withdraw(process, state.key);
      state.finding = Describe(process, record.id, change, known);
      state.key = "early-return/" + (known ? std::to_string(known->shape->id) : "changed");
    }
    if (const Finding* proven = findings().Find(process, kProvenByStatus)) {
      findings().Publish(process, kProvenByStatus, *proven);
    } else {
      findings().Publish(process, state.key, state.finding);
    }
  }

  void Annotate(const Process& process, Finding& finding) override {
    if (!process.settings.verify || finding.kind != kChangedResultKind) return;
    const State& state = states_[process];
    if (state.changes == 0) return;
    const CommandRef& ours = state.finding.command;
    const bool same_launches = ours && finding.command && finding.command->stack == ours->stack &&
                               finding.command->variant == ours->variant;
    if (finding.confidence == Confidence::kLikely) {
      if (same_launches) {
        Adopt(state.finding, finding);
      } else if (finding.summary != state.finding.summary) {
        return;
      }
    } else if (finding.summary != state.finding.summary) {
      findings().Withdraw(process, state.key);  // The driver's own word is better proof.
    }
    std::erase_if(finding.evidence, [](const Evidence& line) { return line.label == "Verified"; });
    finding.evidence.push_back({"Verified", Counted(state.changes, "result") +
                                                " changed after a wait, with no command to do it"});
  }

  void OnEnd(const Process& process) override { states_.Erase(process); }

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
    std::string key;
  };

  static void Adopt(const Finding& verdict, Finding& finding) {
    finding.severity = verdict.severity;
    finding.confidence = verdict.confidence;
    finding.summary = verdict.summary;
    finding.advice = verdict.advice;
    finding.command = verdict.command;
    finding.evidence = verdict.evidence;
  }

  static Finding Describe(const Process& process, uint64_t command,
                          const rec::ResultChanged& change, const Writer* writer) {
    Finding finding{kChangedResultKind};
    const bool named = writer != nullptr && writer->command->id == command;
    const std::string subject =
        named ? Subject(*writer->shape) : "command #" + std::to_string(command);
    finding.summary = "the result of " + subject + " changed after its wait had returned";
    finding.advice =
        "treat what was read after that wait as stale, and report it to the makers of the driver "
        "or firmware, which called the work complete before it was";
    finding.began = process.now;
    if (named) {
      finding.command = writer->command;
      finding.stack = writer->command->stack;
      finding.stack_role = "enqueued";
    }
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

const RegisterRule<ResultChanged> kRegistered("result-changed");

}  // namespace
}  // namespace clwatch
