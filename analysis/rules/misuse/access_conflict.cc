// access-conflict: a use of memory that the specification leaves undefined, and drivers accept.
#include <algorithm>
#include <set>
#include <unordered_map>

#include "analysis/apis/dialect.h"
#include "analysis/model/mentions.h"
#include "analysis/opencl_c/kernel_signature.h"
#include "analysis/rule.h"

namespace clwatch {
namespace {

constexpr size_t kMaxMappings = 256, kMaxHostBacked = 65536, kMaxConflicts = 1024,
                 kMaxPairedUses = 64;

bool SurelyWrites(const Use& use) { return use.writes() && (use.mode & Use::kUnsure) == 0; }

// A range of the object that owns the storage, or of the host's memory if that is the storage.
struct Extent {
  uint64_t owner = 0, begin = 0, end = 0;
  bool Overlaps(const Extent& other) const {
    return owner == other.owner && begin < other.end && other.begin < end;
  }
  bool Contains(const Extent& other) const { return begin <= other.begin && other.end <= end; }
};

Extent ExtentOf(const Use& use) {
  const Memory& memory = *use.memory;
  const uint64_t begin = memory.offset + use.offset;
  return {memory.parent ? memory.parent->id : memory.id, begin, begin + use.size};
}

class AccessConflict : public Rule {
 public:
  bool WantsCommands(ApiFamily family) const override {
    return DialectOf(family).CanJudge(FindingKind::kAccessConflict);
  }

  bool WantsCalls(Role role) const override {
    return role == Role::kEnqueue || role == Role::kAllocate;
  }

  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    if (result.result != 0) return;
    if (call.role == Role::kAllocate) return OnAllocated(process, call);
    const Command* command = process.commands.Find(call.command);
    if (command == nullptr) return;
    State& state = states_[process];
    if (call.info().Has(ApiInfo::kMaps)) return OnMapped(process, *command, result);
    if (call.info().Has(ApiInfo::kUnmaps)) {
      const auto mapping =
          std::ranges::find(state.mappings, call.detail().number, &Mapping::address);
      if (mapping != state.mappings.end()) state.mappings.erase(mapping);
      return;
    }
    for (const Use& use : command->uses) {
      if (!state.mappings.empty()) CheckMapped(process, *command, use);
      if (command->shape->variant) CheckArgument(process, *command, use);
    }
  }

  void OnDestroyed(const Process& process, const Object& object) override {
    if (object.type != Memory::kType) return;
    State& state = states_[process];
    state.host_addresses.erase(object.id);
    std::erase_if(state.mappings, [&](const Mapping& each) { return each.memory == object.id; });
  }

  // An unmap may be among what is missing.
  void OnGap(const Process& process, bool) override { states_[process].mappings.clear(); }

 private:
  struct Mapping {
    uint64_t address = 0, memory = 0;
    Extent extent;
    bool writes = false, partial = false;
    uint64_t queue = 0;  // 0 if it blocked, and so holds for all queues.
    StackId stack = 0;
  };
  struct State {
    std::vector<Mapping> mappings;
    std::unordered_map<uint64_t, uint64_t> host_addresses;  // Of memory that is the program's own.
    std::set<std::tuple<Phrase, uint64_t, Severity>> reported;
  };

  void OnAllocated(const Process& process, const Call& call) {
    const Memory* memory = call.made ? call.made->As<Memory>() : nullptr;
    auto& addresses = states_[process].host_addresses;
    if (memory == nullptr || (memory->flags & rec::Memory::kUsesHostMemory) == 0 ||
        memory->kind != rec::Memory::Kind::kBuffer || addresses.size() == kMaxHostBacked) {
      return;
    }
    for (const rec::Value& value : call.values()) {
      if (value.kind == rec::Value::Kind::kAddress && value.number != 0)
        addresses[memory->id] = value.number;
    }
  }

  void OnMapped(const Process& process, const Command& map, const rec::Return& result) {
    State& state = states_[process];
    if (map.uses.size() != 1) return;
    if (state.mappings.size() == kMaxMappings)
      return findings().CountForgotten(process, FindingKind::kAccessConflict, 1);
    const Use& use = map.uses.front();
    const Memory& memory = *use.memory;
    if (memory.addressed() && (memory.flags & rec::Memory::kFineGrained) != 0) return;
    if (!map.blocking && map.queue->out_of_order) return;
    state.mappings.push_back(
        {memory.addressed() ? memory.handle + use.offset : static_cast<uint64_t>(result.value),
         memory.id, ExtentOf(use), use.writes(),
         (use.mode & rec::Access::kPartial) != 0 && map.shape->bytes < memory.size,
         map.blocking ? 0 : map.queue->id, map.shape->stack});
  }

  void CheckMapped(const Process& process, const Command& command, const Use& use) {
    const Extent extent = ExtentOf(use);
    for (const Mapping& mapping : states_[process].mappings) {
      if (!mapping.extent.Overlaps(extent) || mapping.partial || use.mode == 0) continue;
      if (mapping.queue != 0 && mapping.queue != command.queue->id) continue;
      if (!mapping.writes && !SurelyWrites(use)) continue;
      // Which part a kernel or a rectangle touches is not known.
      const bool vague = command.shape->variant || (use.mode & rec::Access::kPartial) != 0;
      if (vague && !mapping.extent.Contains(extent)) continue;
      // A transfer between mapped shared memory and another place is the host's own access.
      if (use.memory->addressed() && !command.shape->variant) continue;
      // The program may let it go only after an unmap on another queue.
      if (command.MayWaitForUserEvent()) return;
      std::optional<Finding> finding = Start(process, command, use, "conflict.uses-mapped"_phrase);
      if (!finding) return;
      finding->statement.Set("does", SurelyWrites(use) ? "verb.writes"_phrase : "verb.uses"_phrase);
      finding->statement.Set("for_writing", mapping.writes);
      finding->related.insert(finding->related.begin(),
                              Site{"conflict.mapped-here"_phrase, process.StackOf(mapping.stack)});
      finding->advice = "conflict.advice-unmap"_phrase;
      return Publish(process, std::move(*finding));
    }
  }

  void CheckArgument(const Process& process, const Command& command, const Use& use) {
    const Memory& memory = *use.memory;
    const uint64_t flags = memory.flags | (memory.parent ? memory.parent->flags : 0);
    if ((flags & (rec::Memory::kReadOnly | rec::Memory::kWriteOnly)) != 0)
      CheckFlags(process, command, use, flags);
    if (memory.context != command.queue->context && memory.context && command.queue->context &&
        !memory.addressed()) {
      if (std::optional<Finding> finding =
              Start(process, command, use, "conflict.other-context"_phrase)) {
        finding->advice = "conflict.advice-context"_phrase;
        Publish(process, std::move(*finding));
      }
    }
    const bool may_share =
        memory.parent || memory.holds > 1 || (flags & rec::Memory::kUsesHostMemory) != 0;
    if (!may_share || !SurelyWrites(use) || command.uses.size() > kMaxPairedUses) return;
    for (const Use& other : command.uses) {
      if (&other != &use) CheckPair(process, command, use, other);
    }
  }

  void CheckFlags(const Process& process, const Command& command, const Use& use, uint64_t flags) {
    const Variant& variant = *command.shape->variant;
    const SureUse sure = variant.SureUseOf(use.argument, command.arguments);
    const uint8_t mode = variant.ModeOf(use.argument, command.arguments);
    const bool read_only = (flags & rec::Memory::kReadOnly) != 0;
    const bool stores = (mode & rec::Access::kWrite) != 0 && (mode & Use::kUnsure) == 0;
    if (read_only ? !stores : !sure.reads) return;
    // Reading back what it has just written does no harm on any known driver.
    const bool doubtful = read_only ? !sure.writes : !sure.reads_first;
    std::optional<Finding> finding = Start(process, command, use, "conflict.breaks-flags"_phrase,
                                           doubtful ? Severity::kNote : Severity::kWarning);
    if (!finding) return;
    finding->confidence = Confidence::kLikely;
    finding->statement.Set("read_only_memory", read_only);
    finding->advice = "conflict.advice-flags"_phrase;
    if (doubtful && read_only) finding->evidence.emplace_back("conflict.unless-unreached"_phrase);
    Publish(process, std::move(*finding));
  }

  void CheckPair(const Process& process, const Command& command, const Use& written,
                 const Use& other) {
    std::optional<Finding> finding;
    if (written.memory == other.memory) {
      if (written.memory->kind != rec::Memory::Kind::kImage || other.writes()) return;
      if (!(finding = Start(process, command, written, "conflict.image-read-and-written"_phrase)))
        return;
      const Variant& variant = *command.shape->variant;
      finding->statement.Set("first", NameOfArgument(variant, command.arguments, other.argument));
      finding->statement.Set("second",
                             NameOfArgument(variant, command.arguments, written.argument));
      finding->advice = "conflict.advice-second-image"_phrase;
    } else {
      if (!StorageOf(process, written).Overlaps(StorageOf(process, other))) return;
      if (!(finding = Start(process, command, written, "conflict.overlap-written"_phrase))) return;
      finding->confidence = Confidence::kLikely;
      finding->statement.Set("other", Named(*other.memory));
      finding->related.push_back({{"site.allocated"_phrase, {{"what", Named(*other.memory)}}},
                                  process.StackOf(other.memory->stack)});
      finding->advice = "conflict.advice-one-buffer"_phrase;
    }
    Publish(process, std::move(*finding));
  }

  Extent StorageOf(const Process& process, const Use& use) {
    const Extent extent = ExtentOf(use);
    const auto& addresses = states_[process].host_addresses;
    const auto host = addresses.find(extent.owner);
    return host == addresses.end()
               ? extent
               : Extent{0, host->second + extent.begin, host->second + extent.end};
  }

  // Nothing if this has been reported: once for each kernel, or for each site of a transfer.
  std::optional<Finding> Start(const Process& process, const Command& command, const Use& use,
                               Phrase phrase, Severity severity = Severity::kWarning) {
    const Shape& shape = *command.shape;
    auto& reported = states_[process].reported;
    const uint64_t who =
        shape.variant ? std::hash<std::string>()(shape.variant->name) : shape.stack;
    if (reported.contains({phrase, who, severity})) return std::nullopt;
    if (reported.size() == kMaxConflicts) {
      findings().CountDropped(process, FindingKind::kAccessConflict, severity);
      return std::nullopt;
    }
    reported.emplace(phrase, who, severity);
    Finding finding{FindingKind::kAccessConflict,
                    {phrase, Subject::Of(shape), {{"object", Named(*use.memory)}}},
                    severity};
    finding.Blame(Snapshot(process, command));
    finding.related.push_back({{"site.allocated"_phrase, {{"what", Named(*use.memory)}}},
                               process.StackOf(use.memory->stack)});
    return finding;
  }

  void Publish(const Process& process, Finding finding) {
    findings().Publish(process,
                       "access-conflict/" + std::to_string(states_[process].reported.size()),
                       std::move(finding));
  }

  PerProcess<State> states_;
};

const RegisterRule<AccessConflict> kAccessConflictRule("access-conflict");

}  // namespace
}  // namespace clwatch
