// object-leak: equal kernels, programs, queues, contexts or samplers pile up, or a forgotten object
// keeps released contexts alive. A cache holds different ones, and a pool uses its older ones.
#include <algorithm>
#include <map>

#include "analysis/apis/dialect.h"
#include "analysis/memory/kept_contexts.h"
#include "analysis/model/mentions.h"
#include "analysis/model/times.h"
#include "analysis/rule.h"

namespace clwatch {
namespace {

constexpr size_t kMaxPiles = 8192;
// How often a pile must have grown, with work in between. Queues and contexts cost far more.
constexpr uint64_t kLightRounds = 64, kHeavyRounds = 16;
constexpr uint64_t kRunningFactor = 8;
constexpr Nanos kPileGrowth = 10 * kSecond;
constexpr size_t kManyContexts = 4;

struct Pile {
  Phrase noun;
  Api api{};
  uint64_t live = 0, most = 0, rounds = 0, needed = 0;
  uint64_t work = 0, first_work = 0;  // The commands so far, when it last and first grew.
  uint64_t newest = 0;
  uint64_t reused = 0;  // Commands on one that is far from the newest.
  Nanos first = 0, last = 0;
  bool reported = false;
};

// A call site, a type, and what is equal among its objects.
using PileKey = std::tuple<StackId, ObjectType, uint64_t>;

std::optional<PileKey> PileOf(const Object& object) {
  if (object.id == 0 || object.stack == 0) return std::nullopt;
  if (const Kernel* kernel = object.As<Kernel>())
    return PileKey{object.stack, object.type, kernel->variant->id};
  if (const Program* program = object.As<Program>())
    return PileKey{object.stack, object.type, program->source->hash};
  const bool counted =
      object.type == Queue::kType || object.type == Context::kType || object.type == Sampler::kType;
  return counted ? std::optional(PileKey{object.stack, object.type, 0}) : std::nullopt;
}

class ObjectLeak : public Rule {
 public:
  bool WantsCommands(ApiFamily family) const override {
    return DialectOf(family).CanJudge(FindingKind::kObjectLeak);
  }

  void OnCreated(const Process& process, const Object& object) override {
    State& state = states_[process];
    const std::optional<PileKey> key = PileOf(object);
    if (!key) return;
    if (state.piles.size() == kMaxPiles && !state.piles.contains(*key))
      return findings().CountForgotten(process, FindingKind::kObjectLeak, 1);
    Pile& pile = state.piles[*key];
    pile.newest = object.id;
    if (++pile.live <= pile.most) return;
    if (pile.most == 0) {
      const bool heavy = object.type == Queue::kType || object.type == Context::kType;
      pile = {.noun = NounFor(object),
              .api = object.api,
              .live = 1,
              .needed = heavy ? kHeavyRounds : kLightRounds,
              .work = state.work,
              .first_work = state.work,
              .newest = object.id,
              .first = process.now};
    }
    pile.most = pile.live;
    pile.rounds += std::exchange(pile.work, state.work) != state.work;
    pile.last = process.now;
    state.any_large |= pile.rounds >= pile.needed / 4;
  }

  void OnReleased(const Process& process, const Object& object) override {
    State& state = states_[process];
    state.released_contexts += object.type == Context::kType;
    const std::optional<PileKey> key = PileOf(object);
    const auto found = key ? state.piles.find(*key) : state.piles.end();
    if (found == state.piles.end() || object.created <= state.last_gap) return;
    Pile& pile = found->second;
    if (--pile.live <= pile.most / 2 && std::exchange(pile.reported, false)) {
      findings().Resolve(
          process, KeyOf(found->first),
          {"object-leak.released"_phrase, {{"count", pile.most}, {"noun", pile.noun}}});
    }
    if (pile.live == 0) state.piles.erase(found);
  }

  void OnEnqueue(const Process& process, const Command& command,
                 const rec::Enqueue& record) override {
    State& state = states_[process];
    ++state.work;
    if (!state.any_large) return;
    NoteUse(state, *command.queue);
    if (command.queue->context) NoteUse(state, *command.queue->context);
    const auto kernel = process.kernels.find(record.kernel);
    if (kernel == process.kernels.end()) return;
    NoteUse(state, *kernel->second);
    if (kernel->second->program) NoteUse(state, *kernel->second->program);
  }

  void OnGap(const Process& process, bool) override {
    states_[process].piles.clear();
    states_[process].last_gap = process.now;
  }

  void OnTick(const Process& process) override {
    State& state = states_[process];
    if (state.released_contexts >= std::max<uint64_t>(2 * state.contexts_examined, kHeavyRounds)) {
      state.contexts_examined = state.released_contexts;
      ReportKeptContexts(process, kHeavyRounds);
    }
    if (!state.any_large) return;
    for (auto& [key, pile] : state.piles) {
      if (!pile.reported && pile.rounds >= kRunningFactor * pile.needed &&
          Elapsed(pile.first, pile.last) >= kPileGrowth && Leaks(process, state, pile)) {
        Report(process, key, pile);
      }
    }
  }

  void OnEnd(const Process& process) override {
    State& state = states_[process];
    const bool exited = process.exiting_since != 0 || process.end->how == rec::End::How::kExited;
    for (auto& [key, pile] : state.piles) {
      const uint64_t needed = pile.needed * (exited ? 1 : kRunningFactor);
      if (pile.reported || (pile.rounds >= needed && Leaks(process, state, pile)))
        Report(process, key, pile);
    }
    if (state.released_contexts != 0) ReportKeptContexts(process, exited ? 1 : kManyContexts);
  }

 private:
  struct State {
    std::map<PileKey, Pile> piles;
    uint64_t work = 0;
    uint64_t released_contexts = 0, contexts_examined = 0;
    Nanos last_gap = 0;
    bool any_large = false;
  };

  static std::string KeyOf(const PileKey& key) {
    return "object-leak/" + std::to_string(std::get<StackId>(key)) + "/" +
           std::to_string(static_cast<int>(std::get<ObjectType>(key)));
  }

  static void NoteUse(State& state, const Object& object) {
    const std::optional<PileKey> key = PileOf(object);
    const auto found = key ? state.piles.find(*key) : state.piles.end();
    if (found != state.piles.end() && object.id + found->second.live / 2 < found->second.newest)
      ++found->second.reused;
  }

  // Set-up ends, and the work comes after it. A leak lasts as long as the work. Unfinished
  // commands are a reason to keep what they use.
  static bool Leaks(const Process& process, const State& state, const Pile& pile) {
    return pile.live > 2 * process.commands.size() && pile.live >= pile.most - pile.most / 8 &&
           pile.reused < pile.live / 4 &&
           state.work - pile.work <= (pile.work - pile.first_work) / 4;
  }

  void Report(const Process& process, const PileKey& key, Pile& pile) {
    pile.reported = true;
    Finding finding{FindingKind::kObjectLeak,
                    {"object-leak.piles-up"_phrase,
                     Subject::Of(pile.api),
                     {{"count", pile.live}, {"noun", pile.noun}}},
                    Severity::kWarning,
                    Confidence::kLikely};
    finding.At(process.StackOf(std::get<StackId>(key)), "created");
    finding.began = pile.first;
    finding.advice = "object-leak.advice-release"_phrase;
    finding.evidence.push_back(
        {"object-leak.growth"_phrase, {{"age", Statement::Time{Elapsed(pile.first, pile.last)}}}});
    findings().Publish(process, KeyOf(key), std::move(finding));
  }

  // One at the end of a run is untidy; many are a leak.
  void ReportKeptContexts(const Process& process, size_t least) {
    const std::vector<ContextKeepers> all = FindContextKeepers(process);
    if (all.empty() || all.front().contexts.size() < least) return;
    const ContextKeepers& worst = all.front();
    // Set-up that is never released is no mistake, but an event is easily overlooked.
    if (worst.contexts.size() < kManyContexts && (!worst.events || all.size() > 1)) return;
    Finding finding{
        FindingKind::kObjectLeak,
        {"object-leak.contexts-kept"_phrase,
         {{"count", worst.count}, {"noun", worst.noun}, {"contexts", worst.contexts.size()}}},
        worst.contexts.size() >= kManyContexts ? Severity::kWarning : Severity::kNote};
    finding.At(process.StackOf(worst.stack), "created");
    finding.advice = "object-leak.advice-release-keepers"_phrase;
    constexpr size_t kMaxOtherKeepers = 3;
    for (size_t i = 1; i < std::min(all.size(), 1 + kMaxOtherKeepers); ++i) {
      finding.related.push_back(
          {{"object-leak.also"_phrase, {{"count", all[i].count}, {"noun", all[i].noun}}},
           process.StackOf(all[i].stack)});
    }
    findings().Publish(process, "object-leak/contexts", std::move(finding));
  }

  PerProcess<State> states_;
};

const RegisterRule<ObjectLeak> kObjectLeakRule("object-leak");

}  // namespace
}  // namespace clwatch
