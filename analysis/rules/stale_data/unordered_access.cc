// unordered-access: two commands touch the same bytes, one writes, and nothing orders them. It
// costs nothing until a process has a second queue, or one that is out of order.
#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "analysis/apis/dialect.h"
#include "analysis/model/command_order.h"
#include "analysis/model/mentions.h"
#include "analysis/opencl_c/kernel_signature.h"
#include "analysis/rule.h"

namespace clwatch {
namespace {

constexpr size_t kMaxAccesses = 16;  // For each buffer.
constexpr size_t kMaxBuffers = 16384;
constexpr size_t kMaxPairs = 256;  // Of call sites.
constexpr size_t kMaxOtherPlaces = 4;

// One command's use of a range of the object that owns the storage.
struct Touch {
  uint64_t command = 0;
  std::shared_ptr<const Shape> shape;
  uint64_t queue = 0;
  StackId queue_site = 0;
  uint64_t begin = 0, end = 0;
  uint8_t mode = 0;
  uint64_t arguments = 0;       // A fingerprint.
  bool has_offset = false;      // A global one.
  bool blocking = false;        // A blocking write.
  uint64_t precedes_queue = 0;  // An in-order queue whose further commands all follow it.

  bool by_kernel() const { return shape->kind == rec::CommandKind::kKernel; }
  bool surely_writes() const {
    return (mode & rec::Access::kWrite) != 0 && (mode & Use::kUnsure) == 0;
  }
  // With a kernel that came from a binary, nothing shows whether it does.
  bool may_write() const {
    return surely_writes() ||
           ((mode & Use::kUnsure) != 0 && shape->variant && shape->variant->source->opaque());
  }
  bool partial() const { return (mode & rec::Access::kPartial) != 0; }
  bool Contains(const Touch& other) const { return begin <= other.begin && other.end <= end; }
};

struct History {
  std::vector<Touch> touches;
  // Transfers to different parts show a buffer that is worked on piece by piece.
  uint64_t first_piece = UINT64_MAX;
  bool in_pieces = false;
};

// We do not know which part of its buffer a kernel touches. It is taken to be all, unless something
// suggests that the program has divided the buffer up.
bool Conflict(const Touch& a, const Touch& b, const History& history) {
  if (a.end <= b.begin || b.end <= a.begin) return false;
  if (!a.may_write() && !b.may_write()) return false;
  if (a.by_kernel() && b.by_kernel()) {
    if ((a.mode & b.mode & Use::kAtomic) != 0) return false;
    if (a.has_offset || b.has_offset || history.in_pieces) return false;
    return a.shape->variant != b.shape->variant || a.arguments == b.arguments;
  }
  if (!a.by_kernel() && !b.by_kernel()) return !a.partial() && !b.partial();
  const Touch& kernel = a.by_kernel() ? a : b;
  const Touch& transfer = a.by_kernel() ? b : a;
  if (transfer.partial()) return false;
  return transfer.Contains(kernel) || !(kernel.has_offset || history.in_pieces);
}

// Pipes and fine-grained SVM are made for use by several commands at once.
bool MayBeShared(const Memory& memory) {
  return memory.kind == rec::Memory::Kind::kPipe ||
         (memory.kind == rec::Memory::Kind::kSvm &&
          (memory.flags & rec::Memory::kFineGrained) != 0);
}

Statement CommandOf(const Touch& touch) { return Named(touch.command, touch.shape->Name()); }

Statement Describe(const Touch& touch) {
  const Phrase does = touch.surely_writes()              ? "verb.writes"_phrase
                      : (touch.mode & Use::kUnsure) != 0 ? "verb.uses"_phrase
                                                         : "verb.reads"_phrase;
  return {"unordered.access"_phrase,
          {{"command", CommandOf(touch)}, {"queue_id", touch.queue}, {"does", does}}};
}

Finding Describe(const Process& process, const Command& command, const Memory& memory,
                 const Touch& earlier, const Touch& later) {
  Finding finding{FindingKind::kUnorderedAccess, {"unordered.race"_phrase}, Severity::kWarning};
  const bool exact = !earlier.by_kernel() && !later.by_kernel();
  finding.confidence = exact ? Confidence::kProven : Confidence::kLikely;
  finding.statement.figures = {{"id", memory.id},
                               {"size", Statement::Size{memory.size}},
                               {"first", Describe(earlier)},
                               {"second", Describe(later)},
                               {"earlier", earlier.command},
                               {"later", later.command},
                               {"earlier_queue", earlier.queue}};
  finding.Blame(Snapshot(process, command));
  finding.related.push_back({{"site.enqueued"_phrase, {{"what", CommandOf(earlier)}}},
                             process.StackOf(earlier.shape->stack)});
  finding.related.push_back({"unordered.buffer-allocated"_phrase, process.StackOf(memory.stack)});
  finding.advice = earlier.queue == later.queue ? "unordered.advice-barrier"_phrase
                                                : "unordered.advice-event"_phrase;
  finding.kernels = {earlier.shape->variant, later.shape->variant};
  if (earlier.blocking) finding.evidence.emplace_back("unordered.blocking-write"_phrase);
  if (!exact) finding.evidence.emplace_back("unordered.unless-apart"_phrase);
  return finding;
}

bool WaitsForFlag(const Command& command) {
  if (!command.shape->variant) return false;
  const std::vector<SourceHint> hints = HintsFor(*command.shape->variant, command.arguments);
  return std::ranges::count(hints, SourceHint::Kind::kSpin, &SourceHint::kind) != 0;
}

class UnorderedAccess : public Rule {
 public:
  bool WantsCommands(ApiFamily family) const override {
    return DialectOf(family).accesses_are_known;
  }

  void OnCreated(const Process& process, const Object& object) override {
    const Queue* queue = object.As<Queue>();
    if (queue == nullptr || queue->id == 0 || Active(process) != nullptr) return;
    if (!DialectOf(queue->api).accesses_are_known) return;
    if (process.queues.size() < 2 && !queue->out_of_order) return;
    states_[process] = std::make_unique<State>();
    for (const auto& each : process.queues) {
      for (const Command* command = each->first_in_flight; command != nullptr;
           command = command->next) {
        if (!command->covered) Add(process, *command);
      }
    }
  }

  void OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) override {
    if (State* state = Active(process)) state->order.Add(command);
  }

  bool WantsCalls(Role role) const override {
    return role == Role::kEnqueue || role == Role::kFinish || role == Role::kWaitEvents ||
           role == Role::kPoll || role == Role::kQuery;
  }

  // A command is judged when its call returns: one that was refused touches nothing.
  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    State* const state = Active(process);
    if (state == nullptr) return;
    if (call.role == Role::kEnqueue) {
      const Command* command = process.commands.Find(call.command);
      if (command == nullptr) return;
      Check(process, *command);
      if (command->ReturnsComplete()) {
        state->order.Finished(command->id);
      } else if (command->blocking) {
        state->order.FinishedAllBefore(command->id);
      }
    } else if (call.role == Role::kFinish && call.object) {
      state->order.FinishedQueue(static_cast<const Queue&>(*call.object));
    } else if (call.role == Role::kWaitEvents ||
               (call.role == Role::kPoll && result.value <= rec::kComplete) ||
               (call.info().Has(ApiInfo::kProvesEnd) && result.result == 0)) {
      for (const Dependency& event : call.awaited) OnEventEnded(*state, event);
    }
  }

  void OnCallbackBegin(const Process& process, const Thread&, const Callback& callback) override {
    State* const state = Active(process);
    if (state != nullptr && InfoOf(callback.registered_by).object == ObjectType::kEvent) {
      OnEventEnded(*state, callback.event);
    }
  }

  void OnDestroyed(const Process& process, const Object& object) override {
    State* const state = Active(process);
    if (state == nullptr) return;
    if (object.type == Memory::kType) state->buffers.erase(object.id);
    if (const Queue* queue = object.As<Queue>()) state->order.Forget(*queue);
  }

  // It did not wait in vain, so its race is no part of a hang.
  void OnCommandEnd(const Process& process, const Command& command) override {
    State* const state = Active(process);
    if (state == nullptr || state->spinning.empty()) return;
    for (auto node = state->spinning.extract(command.id); node;
         node = state->spinning.extract(command.id)) {
      Publish(process, std::move(node.mapped()));
    }
  }

  void AddEvidence(const Process& process, const Finding& finding,
                   std::vector<Evidence>& evidence) override {
    State* const state = Active(process);
    if (state == nullptr || !finding.stall || !finding.likeliest()) return;
    const auto race = state->spinning.find(finding.likeliest()->id);
    if (race == state->spinning.end()) return;
    const CommandSnapshot& other = *race->second.finding.command;
    SetEvidence(evidence, {"unordered.flag"_phrase,
                           {{"command", Named(other.id, other.name)}, {"queue_id", other.queue}}});
  }

  // The waits that put things in order may be among what is missing.
  void OnGap(const Process& process, bool dropped) override {
    State* const state = Active(process);
    if (state == nullptr) return;
    state->order.FinishedEverything();
    if (!dropped) return;
    state->reported.clear();
    for (size_t i = 0; i < state->groups.size(); ++i)
      findings().Erase(process, "unordered-access/" + std::to_string(i));
    state->groups.clear();
    state->spinning.clear();
  }

 private:
  struct Race {
    Finding finding;
    std::set<StackId> queue_sites;
  };
  // Races that share a queue have one cause, that it is not waited for, and so one finding.
  struct Group {
    Race first;
    std::set<StackRef> places;
  };
  struct State {
    CommandOrder order;
    std::unordered_map<uint64_t, History> buffers;     // By the id of the storage's owner.
    std::set<std::pair<uint64_t, uint64_t>> reported;  // Pairs of call sites.
    std::vector<Group> groups;
    // Races with an unfinished kernel that waits for a flag, by its id. If it hangs, that is the
    // finding, and ordering the two would only make it certain.
    std::multimap<uint64_t, Race> spinning;
  };

  State* Active(const Process& process) { return states_[process].get(); }

  // An event that we do not know may stand for any command.
  static void OnEventEnded(State& state, const Dependency& event) {
    if (event.command != 0) {
      state.order.Finished(event.command);
    } else if (!event.user) {
      state.order.FinishedEverything();
    }
  }

  void Add(const Process& process, const Command& command) {
    Active(process)->order.Add(command);
    Check(process, command);
  }

  void Check(const Process& process, const Command& command) {
    State& state = *Active(process);
    if (command.queue->id == 0) return;
    if (state.buffers.size() >= kMaxBuffers)
      ForgetAll(process, FindingKind::kUnorderedAccess, state.buffers);
    Touch touch{command.id, command.shape, command.queue->id, command.queue->stack};
    touch.blocking = command.blocking && !command.ReturnsComplete();
    touch.has_offset = command.has_offset();
    if (touch.by_kernel()) touch.arguments = command.arguments.Fingerprint();
    for (const Use& use : command.uses) {
      const Memory& owner = use.memory->parent ? *use.memory->parent : *use.memory;
      if (use.mode == 0 || MayBeShared(owner)) continue;
      touch.begin = use.memory->offset + use.offset;
      touch.end = touch.begin + use.size;
      touch.mode = use.mode;
      // A region with as many bytes as its image or buffer is all of it.
      if (command.shape->bytes >= use.memory->size) touch.mode &= ~rec::Access::kPartial;
      History& history = state.buffers[owner.id];
      // A pointer into shared memory may be to the kernel's own piece.
      if (use.size < use.memory->size || (touch.by_kernel() && use.offset != 0)) {
        if (history.first_piece == UINT64_MAX) history.first_piece = touch.begin;
        history.in_pieces |= touch.begin != history.first_piece || touch.by_kernel();
      }
      Compare(process, command, owner, touch, history);
    }
  }

  void Compare(const Process& process, const Command& command, const Memory& owner,
               const Touch& touch, History& history) {
    State& state = *Active(process);
    const bool in_order = !command.queue->out_of_order;
    std::erase_if(history.touches, [&](const Touch& old) {
      const bool superseded =
          in_order && old.queue == touch.queue && old.mode == touch.mode && touch.Contains(old);
      return superseded || state.order.IsFinished(old.command);
    });
    for (Touch& old : history.touches) {
      if (old.command == touch.command || (in_order && old.queue == touch.queue)) continue;
      if (old.precedes_queue == touch.queue || !Conflict(old, touch, history)) continue;
      // Calls return in any order, so the one recorded first is not always the earlier.
      const auto [earlier, later] = std::minmax(old.command, touch.command);
      if (!state.order.Precedes(earlier, later)) {
        Report(process, command, owner, old, touch);
      } else if (in_order && later == touch.command) {
        old.precedes_queue = touch.queue;
      }
    }
    if (history.touches.size() == kMaxAccesses) history.touches.erase(history.touches.begin());
    history.touches.push_back(touch);
  }

  void Report(const Process& process, const Command& command, const Memory& owner,
              const Touch& earlier, const Touch& later) {
    const auto site = [](const Touch& touch) {
      return uint64_t{touch.shape->stack} << 16 | static_cast<uint16_t>(touch.shape->api);
    };
    const std::pair<uint64_t, uint64_t> sites = std::minmax({site(earlier), site(later)});
    State& state = *Active(process);
    if (!earlier.surely_writes() && !later.surely_writes()) {
      const Statement line{
          "unordered.unchecked"_phrase,
          {{"first", CommandOf(earlier)}, {"second", CommandOf(later)}, {"id", owner.id}}};
      return findings().AddCaveat(process, {line, /*doubts=*/true});
    }
    if (state.reported.contains(sites)) return;
    if (state.reported.size() == kMaxPairs)
      return findings().CountDropped(process, FindingKind::kUnorderedAccess, Severity::kWarning);
    state.reported.insert(sites);
    Race race{Describe(process, command, owner, earlier, later),
              {earlier.queue_site, later.queue_site}};
    const Command* first = process.commands.Find(earlier.command);
    if (first == nullptr || !WaitsForFlag(*first) || !later.surely_writes()) {
      return Publish(process, std::move(race));
    }
    race.finding.advice = "unordered.advice-flag"_phrase;
    state.spinning.emplace(earlier.command, std::move(race));
  }

  void Publish(const Process& process, Race race) {
    std::vector<Group>& groups = Active(process)->groups;
    auto group = std::ranges::find_if(groups, [&](const Group& each) {
      return std::ranges::find_first_of(each.first.queue_sites, race.queue_sites) !=
             each.first.queue_sites.end();
    });
    const StackRef place = race.finding.stack;
    if (group == groups.end()) {
      group = groups.insert(group, {std::move(race), {place}});
    } else if (group->first.queue_sites.merge(race.queue_sites);
               group->places.insert(place).second) {
      Finding& finding = group->first.finding;
      // A kernel that threads share explains the finding only if it takes part in every race.
      std::erase_if(finding.kernels, [&](const auto& kernel) {
        return std::ranges::count(race.finding.kernels, kernel) == 0;
      });
      const size_t others = group->places.size() - 1;
      if (others <= kMaxOtherPlaces) {
        const CommandSnapshot& command = *race.finding.command;
        finding.related.push_back(
            {{"unordered.also"_phrase, {{"command", Named(command.id, command.name)}}}, place});
      }
      SetEvidence(finding.evidence, {"unordered.places"_phrase, {{"count", others + 1}}});
    }
    findings().Publish(process, "unordered-access/" + std::to_string(group - groups.begin()),
                       group->first.finding);
  }

  PerProcess<std::unique_ptr<State>> states_;  // Null while there is nothing to find.
};

const RegisterRule<UnorderedAccess> kUnorderedAccessRule("unordered-access");

}  // namespace
}  // namespace clwatch
