// uninitialised-read: a command reads memory that nothing has written. Whatever may have written
// to it counts as having done so.
#include <algorithm>
#include <unordered_map>

#include "analysis/apis/dialect.h"
#include "analysis/model/mentions.h"
#include "analysis/opencl_c/kernel_signature.h"
#include "analysis/rule.h"

namespace clwatch {
namespace {

constexpr size_t kMaxBlank = 65536;

class UninitialisedRead : public Rule {
 public:
  bool WantsCommands(ApiFamily family) const override {
    return DialectOf(family).CanJudge(FindingKind::kUninitialisedRead);
  }

  bool WantsCalls(Role role) const override {
    return role == Role::kAllocate || role == Role::kEnqueue;
  }

  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    if (call.role == Role::kEnqueue) {
      // A command that was refused has read nothing.
      std::unique_ptr<Finding>& pending = states_[process].pending;
      if (!pending || pending->command->id != call.command) return;
      if (result.result == 0) Publish(process, std::move(*pending));
      pending.reset();
      return;
    }
    const Memory* memory = call.made ? call.made->As<Memory>() : nullptr;
    if (memory == nullptr || memory->handle == 0 || memory->parent) return;
    const bool plain =
        memory->kind == rec::Memory::Kind::kBuffer || memory->kind == rec::Memory::Kind::kImage;
    bool filled =
        (memory->flags & (rec::Memory::kUsesHostMemory | rec::Memory::kCopiesHostMemory)) != 0;
    // Properties may import it from elsewhere, or have it cleared.
    for (const rec::Value& value : call.values())
      filled |= value.kind == rec::Value::Kind::kNumberList && !value.bytes.empty();
    auto& blank = states_[process].blank;
    if (!plain || filled) return;
    if (blank.size() == kMaxBlank)
      return findings().CountForgotten(process, FindingKind::kUninitialisedRead, 1);
    blank[memory->id] = {};
  }

  void OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) override {
    State& state = states_[process];
    if (!state.unseen.empty() && ReachesHost(command)) {
      for (const std::string& key : std::exchange(state.unseen, {})) Raise(process, key);
    }
    if (state.blank.empty()) return;

    // A native kernel or a recorded list of commands may write to anything.
    if (command.shape->kind == rec::CommandKind::kKernel && !command.shape->variant)
      return state.blank.clear();
    for (const Use& use : command.uses) {
      const auto found = state.blank.find(OwnerOf(use).id);
      if (found != state.blank.end() && ReadsBlank(command, use, found->second)) {
        if (!command.MayWaitForUserEvent() && process.SawAllSince(OwnerOf(use).created))
          state.pending = std::make_unique<Finding>(Describe(process, command, use, found->second));
        state.blank.erase(found);
      }
    }
    for (const Use& use : command.uses) {
      const auto found = state.blank.find(OwnerOf(use).id);
      if (found != state.blank.end() && MayWrite(command, use))
        NoteWritten(state, found, command, use);
    }
  }

  void OnDestroyed(const Process& process, const Object& object) override {
    if (object.type == Memory::kType) states_[process].blank.erase(object.id);
  }

 private:
  // No byte outside it has been written.
  struct Written {
    uint64_t begin = UINT64_MAX, end = 0;
  };
  struct State {
    std::unordered_map<uint64_t, Written> blank;  // By the id of the storage's owner.
    std::unique_ptr<Finding> pending;
    // Keys of kernels' findings that are notes until the host reads a result: a benchmark never
    // does.
    std::vector<std::string> unseen;
  };

  static bool ReachesHost(const Command& command) {
    return !command.shape->variant && command.uses.size() == 1 &&
           (command.uses[0].mode & rec::Access::kRead) != 0;
  }

  void Raise(const Process& process, const std::string& key) {
    const Finding* note = findings().Find(process, key);
    if (note == nullptr) return;
    Finding warning = *note;
    warning.severity = Severity::kWarning;
    findings().Publish(process, key, std::move(warning));
  }

  static const Memory& OwnerOf(const Use& use) {
    return use.memory->parent ? *use.memory->parent : *use.memory;
  }

  // Use::mode trusts the flags of the memory, which kernels break.
  static bool MayWrite(const Command& command, const Use& use) {
    const Variant* kernel = command.shape->variant.get();
    return use.writes() || InfoOf(command.shape->api).Has(ApiInfo::kMaps) ||
           (kernel != nullptr &&
            (kernel->ModeOf(use.argument, command.arguments) & rec::Access::kWrite) != 0);
  }

  static bool ReadsBlank(const Command& command, const Use& use, const Written& written) {
    const uint64_t begin = use.memory->offset + use.offset;
    if (begin < written.end && written.begin < begin + use.size) return false;
    const Variant* kernel = command.shape->variant.get();
    // Programs map a new buffer to get at its memory, and copy a whole one of which they use a
    // part.
    if (kernel == nullptr) return command.uses.size() == 1 && !MayWrite(command, use);
    const auto fills_it = [&](const Use& other) {
      return &other != &use && &OwnerOf(other) == &OwnerOf(use) && MayWrite(command, other);
    };
    return kernel->SureUseOf(use.argument, command.arguments).reads_first &&
           std::ranges::none_of(command.uses, fills_it);
  }

  static void NoteWritten(State& state, auto found, const Command& command, const Use& use) {
    Written& written = found->second;
    written.begin = std::min(written.begin, use.memory->offset + use.offset);
    written.end = std::max(written.end, use.memory->offset + use.offset + use.size);
    const bool exact = !command.shape->variant && OwnerOf(use).kind == rec::Memory::Kind::kBuffer;
    if (!exact || written.end - written.begin >= OwnerOf(use).size) state.blank.erase(found);
  }

  static Finding Describe(const Process& process, const Command& command, const Use& use,
                          const Written& written) {
    const Shape& shape = *command.shape;
    Finding finding{FindingKind::kUninitialisedRead,
                    {"uninitialised.reads-unwritten"_phrase,
                     Subject::Of(shape),
                     {{"object", Named(*use.memory)}, {"size", Statement::Size{use.memory->size}}}},
                    Severity::kWarning};
    finding.command = Snapshot(process, command);
    finding.At(process.StackOf(OwnerOf(use).stack), "allocated");
    finding.related.push_back(
        {{"site.enqueued"_phrase, {{"what", Named(command)}}}, finding.command->stack});
    finding.advice = "uninitialised.advice-fill"_phrase;
    if (shape.variant) {
      finding.confidence = Confidence::kLikely;
      finding.statement.Set("argument",
                            NameOfArgument(*shape.variant, command.arguments, use.argument));
    } else if (written.end != 0) {
      finding.statement.Set("part", true);
    }
    return finding;
  }

  void Publish(const Process& process, Finding finding) {
    const std::string key =
        "uninitialised-read/" + std::to_string(finding.stack ? finding.stack->id : 0);
    if (findings().Find(process, key) != nullptr) return;
    if (finding.command->variant) {
      finding.severity = Severity::kNote;
      std::vector<std::string>& unseen = states_[process].unseen;
      if (unseen.size() < Findings::kMaxOfKind) unseen.push_back(key);
    }
    findings().Publish(process, key, std::move(finding));
  }

  PerProcess<State> states_;
};

const RegisterRule<UninitialisedRead> kUninitialisedReadRule("uninitialised-read");

}  // namespace
}  // namespace clwatch
