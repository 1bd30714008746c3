// invalid-object: an object is used after its last release, or released once too often.
#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "analysis/apis/dialect.h"
#include "analysis/misuse/graves.h"
#include "analysis/model/mentions.h"
#include "analysis/opencl_c/kernel_signature.h"
#include "analysis/rule.h"
#include "base/notation.h"

namespace clwatch {
namespace {

// A crash this soon after a misuse is taken to follow from it.
constexpr Nanos kAftermath = kSecond;

// An unfinished command that works on `memory`, and that no wait of any kind has followed. A map or
// an unmap does no such work, and programs commonly free right after one.
const Command* UnawaitedUserOf(const Process& process, const Memory& memory) {
  constexpr size_t kMaxSearched = 1024;
  size_t searched = 0;
  for (const auto& queue : process.queues) {
    for (const Command* command = queue->last;
         command != nullptr && command->position > process.last_wait && ++searched <= kMaxSearched;
         command = command->previous) {
      const ApiInfo& call = InfoOf(command->shape->api);
      if (!call.Has(ApiInfo::kMaps) && !call.Has(ApiInfo::kUnmaps) &&
          std::ranges::count(command->uses, &memory, &Use::memory) != 0)
        return command;
    }
  }
  return nullptr;
}

class InvalidObject : public Rule {
 public:
  bool WantsCommands(ApiFamily family) const override {
    return DialectOf(family).CanJudge(FindingKind::kInvalidObject);
  }

  void OnCreated(const Process& process, const Object& object) override {
    State& state = states_[process];
    state.graves.Remove(object.handle);
    const Memory* memory = object.As<Memory>();
    if (memory != nullptr && memory->parent && state.parents.size() < kMaxParents)
      state.parents.insert(memory->parent->id);
  }

  void OnEventCreated(const Process& process, const Event& event) override {
    states_[process].graves.Remove(event.handle);
  }

  void OnReleased(const Process& process, const Object& object) override {
    if (object.id == 0 || object.type == UserEvent::kType) return;
    State& state = states_[process];
    Grave grave = Grave::Of(object);
    grave.release = state.releasing;
    if (object.type == Memory::kType) grave.may_live_on = state.parents.erase(object.id) != 0;
    state.graves.Add(grave);
    if (const Memory* memory = object.As<Memory>(); memory != nullptr && memory->holds != 0)
      CheckFreed(process, *memory, grave);
  }

  void OnEventReleased(const Process& process, const Event& event) override {
    State& state = states_[process];
    Grave grave = Grave::Of(event);
    grave.release = state.releasing;
    state.graves.Add(grave);
  }

  void OnCallBegin(const Process& process, const Call& call) override {
    State& state = states_[process];
    if (call.role == Role::kSetArg) return Check(process, state, call, call.set_arg.kernel);
    state.releasing = call.stack;
    if (call.role == Role::kFree) {
      ForEachObject(call.info(), call.values(),
                    [&](Handle address) { Check(process, state, call, address); });
    }
    for (const rec::Value& value : call.values()) {
      if (value.kind == rec::Value::Kind::kHandle) Check(process, state, call, value.number);
      if (value.kind != rec::Value::Kind::kHandleList) continue;
      for (const Handle handle : value.List()) Check(process, state, call, handle);
    }
  }

  void OnEnqueue(const Process& process, const Command& command,
                 const rec::Enqueue& record) override {
    const Call* call = command.placeholder ? nullptr : process.CurrentCall(/*returned=*/false);
    if (call == nullptr) return;
    State& state = states_[process];
    if (record.values.empty() && command.queue->id == 0) Check(process, state, *call, record.queue);
    if (record.values.empty() && !command.shape->variant)
      Check(process, state, *call, record.kernel);
    for (const Handle event : record.waits) Check(process, state, *call, event);
    if (command.shape->variant) CheckArguments(process, *call, command, record.kernel);
  }

  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    State& state = states_[process];
    if (call.role == Role::kSetArg && result.data.size() == process.pointer_size &&
        !call.info().Has(ApiInfo::kByAddress)) {
      Handle value = 0;
      std::memcpy(&value, result.data.data(), result.data.size());
      const Grave* grave = state.graves.Find(value);
      if (grave != nullptr && (grave->type == Memory::kType || grave->type == Sampler::kType)) {
        Check(process, state, call, value);
      }
    } else if (call.role == Role::kCreate && !call.made) {
      // We know neither what it made nor all of the handles that they took.
      if (result.result == 0) state.graves.Clear();
    }
    if (state.misuse && state.misuse->call == call.position) Conclude(process, call, result.result);
  }

  void OnGap(const Process& process, bool) override { states_[process].graves.Clear(); }
  void AfterEnd(const Process& process) override { states_[process].graves.Clear(); }

  void OnLastWord(const Process& process) override {
    State& state = states_[process];
    if (!state.misuse || !process.end) return;
    Misuse& misuse = *state.misuse;
    misuse.finding.crashed =
        process.crashed() &&
        (misuse.open || (misuse.told && process.now - misuse.finding.began < kAftermath));
    if (!misuse.finding.crashed) return;
    misuse.finding.severity = Severity::kError;
    SetEvidence(misuse.finding.evidence,
                {"invalid-object.crash"_phrase,
                 {{"signal", SignalName(process.end->code)}, {"in_call", misuse.open}}});
    Publish(process);
  }

 private:
  static constexpr size_t kMaxParents = 65536;

  struct Misuse {
    std::string key;
    Finding finding;
    uint64_t call = 0;  // Its position.
    bool open = true;
    bool told = false;  // It is a finding even if its call succeeds.
  };
  struct State {
    Graves graves;
    std::set<uint64_t> parents;    // Memory that other memory was made of.
    StackId releasing = 0;         // The latest call's.
    std::optional<Misuse> misuse;  // The latest.
  };

  void Check(const Process& process, State& state, const Call& call, Handle handle) {
    if (Grave* grave = state.graves.Find(handle)) [[unlikely]] {
      OnDeadHandle(process, call, *grave);
    }
  }

  void OnDeadHandle(const Process& process, const Call& call, Grave& grave) {
    const bool releases = call.role == Role::kRelease || call.role == Role::kFree;
    // The host's allocator may give the address of shared memory to anything next.
    if (grave.addressed && call.role != Role::kFree) return;
    if (grave.regained != 0) {
      grave.regained += call.role == Role::kRetain ? 1 : releases ? -1 : 0;
      return;
    }
    // The driver gives a callback its object, whoever still holds that.
    const auto thread = process.threads.find(call.thread);
    const bool in_callback = thread != process.threads.end() && !thread->second.callbacks.empty();
    const bool lives_on = !releases && (grave.may_live_on || in_callback);
    if (lives_on && call.role == Role::kRetain) grave.regained = 1;
    Finding finding = Describe(process, call, grave, releases);
    if (lives_on) {
      finding.severity = Severity::kNote;
      finding.evidence.emplace_back("invalid-object.unless-kept"_phrase);
    }
    const bool lawful =
        lives_on && (in_callback || call.role == Role::kRetain || call.role == Role::kQuery);
    Open(process, call, grave, std::move(finding), !lawful);
  }

  // Setting an argument takes no reference.
  void CheckArguments(const Process& process, const Call& call, const Command& command,
                      Handle handle) {
    const auto released = [](const Use& use) { return use.memory->released(); };
    const auto bound = std::ranges::count(command.arguments.slots, Arguments::Kind::kMemory,
                                          &Arguments::Slot::kind);
    if (bound == std::ssize(command.uses) && std::ranges::none_of(command.uses, released)) return;
    const auto kernel = process.kernels.find(handle);
    if (kernel == process.kernels.end()) return;
    const auto& all = kernel->second->bound;
    const auto dead =
        std::ranges::find_if(all, [](const auto& memory) { return memory && memory->released(); });
    if (dead == all.end()) return;
    const Grave* known = states_[process].graves.Find((*dead)->handle);
    const Grave grave = known != nullptr && known->id == (*dead)->id ? *known : Grave::Of(**dead);
    if (grave.regained != 0) return;
    Finding finding = Describe(process, call, grave, /*releases=*/false);
    finding.Blame(Snapshot(process, command));
    finding.statement.subject = Subject::Of(*command.shape);
    finding.statement.Set(
        "argument", NameOfArgument(*command.shape->variant, command.arguments, dead - all.begin()));
    finding.advice = "invalid-object.advice-after-launch"_phrase;
    Open(process, call, grave, std::move(finding), /*told=*/true);
  }

  void CheckFreed(const Process& process, const Memory& memory, const Grave& grave) {
    const Call* call = process.CurrentCall(/*returned=*/false);
    if (call == nullptr || !call->info().Has(ApiInfo::kFreesAtOnce)) return;
    // Through such memory a kernel can itself tell the host that it is done.
    if ((memory.flags & rec::Memory::kFineGrained) != 0) return;
    const Command* user = UnawaitedUserOf(process, memory);
    if (user == nullptr) return;
    const Statement mention = Named(*user);
    Finding finding{FindingKind::kInvalidObject,
                    {"invalid-object.freed-in-use"_phrase,
                     Subject::Of(call->api),
                     {{"object", grave.Name()}, {"user", mention}}},
                    Severity::kWarning};
    finding.began = process.now;
    finding.At(process.StackOf(call->stack), "called");
    finding.related = {
        {{"site.enqueued"_phrase, {{"what", mention}}}, process.StackOf(user->shape->stack)},
        {"site.it-was-created"_phrase, process.StackOf(grave.creation)}};
    finding.advice = "invalid-object.advice-wait"_phrase;
    Open(process, *call, grave, std::move(finding), /*told=*/true);
  }

  static Finding Describe(const Process& process, const Call& call, const Grave& grave,
                          bool releases) {
    Finding finding{FindingKind::kInvalidObject,
                    {releases ? "invalid-object.released-too-often"_phrase
                              : "invalid-object.used-after-release"_phrase,
                     Subject::Of(call.api),
                     {{"object", grave.Name()}}},
                    Severity::kWarning};
    finding.began = process.now;
    if (call.stack != 0) {
      finding.At(process.StackOf(call.stack), "called");
      finding.related.push_back(
          {"invalid-object.last-release"_phrase, process.StackOf(grave.release)});
    } else {
      finding.At(process.StackOf(grave.release), "released");
    }
    finding.related.push_back({"site.it-was-created"_phrase, process.StackOf(grave.creation)});
    finding.advice = releases ? "invalid-object.advice-release-once"_phrase
                              : "invalid-object.advice-retain"_phrase;
    return finding;
  }

  // Where we may have missed a retain or a creation, only the driver's answer makes it a finding.
  void Open(const Process& process, const Call& call, const Grave& grave, Finding finding,
            bool told) {
    if (!process.SawAllSince(grave.created)) {
      finding.confidence = Confidence::kLikely;
      told = false;
    }
    // One early release is one mistake, however many uses follow it.
    const std::string key =
        "invalid-object/" + std::to_string(grave.release) + "/" + std::to_string(grave.creation);
    const Finding* first = findings().Find(process, key);
    if (first != nullptr && first->severity <= finding.severity) {
      finding = *first;
      finding.began = process.now;
    }
    states_[process].misuse = {key, std::move(finding), call.position, /*open=*/true, told};
    if (told && (first == nullptr || first->severity > states_[process].misuse->finding.severity))
      Publish(process);
  }

  void Conclude(const Process& process, const Call& call, int32_t result) {
    State& state = states_[process];
    if (!state.misuse) return;
    Misuse& misuse = *state.misuse;
    misuse.open = false;
    const ResultClass meaning = ClassOf(call.api, result);
    if (meaning != ResultClass::kBadObject && meaning != ResultClass::kQueueLost) return;
    misuse.told = true;
    Finding& finding = misuse.finding;
    if (std::ranges::count(finding.refused_at, call.stack) != 0) return;
    finding.refused_at.push_back(call.stack);
    if (std::exchange(finding.severity, Severity::kError) != Severity::kError)
      finding.evidence = {
          Evidence("invalid-object.refused"_phrase,
                   {{"call", call.api}, {"error", Statement::Result{call.api, result}}})};
    Publish(process);
  }

  void Publish(const Process& process) {
    if (const std::optional<Misuse>& misuse = states_[process].misuse)
      findings().Publish(process, misuse->key, misuse->finding);
  }

  PerProcess<State> states_;
};

const RegisterRule<InvalidObject> kInvalidObjectRule("invalid-object");

}  // namespace
}  // namespace clwatch
