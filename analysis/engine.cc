#include "analysis/engine.h"

#include <algorithm>

#include "analysis/rule.h"
#include "analysis/tracking/audience.h"
#include "analysis/tracking/tracker.h"
#include "trace/schema/collective.h"

namespace clwatch {

Engine::Engine(Rules rules)
    : audience_(std::make_unique<Audience>()),
      findings_(
          {std::bind_front(&Engine::AddEvidence, this), std::bind_front(&Engine::Annotate, this)}) {
  if (rules == Rules::kNone) return;
  // The order of registration depends on the linker; verdicts must not.
  std::vector<RuleInfo> registered = RegisteredRules();
  std::ranges::sort(registered, {}, &RuleInfo::name);
  for (const RuleInfo& info : registered) {
    Rule& rule = *rules_.emplace_back(info.make());
    rule.engine_ = this;
    Attach(rule, info.hooks);
  }
}

Engine::~Engine() = default;

void Engine::Attach(Listener& listener, const HookSet& hooks) {
#define CLWATCH_HOOK(name) \
  if (hooks.name) audience_->name.push_back(&listener);
  CLWATCH_HOOKS(CLWATCH_HOOK)
#undef CLWATCH_HOOK
  for (size_t role = 0; role < Audience::kRoles; ++role) {
    if (!listener.WantsCalls(static_cast<Role>(role))) continue;
    if (hooks.OnCallBegin) audience_->call_begin[role].push_back(&listener);
    if (hooks.OnCallEnd) audience_->call_end[role].push_back(&listener);
  }
  const bool wants_calls = listener.WantsCalls(Role::kEnqueue);
  for (size_t family = 0; family < kApiFamilies; ++family) {
    if (!listener.WantsCommands(static_cast<ApiFamily>(family))) continue;
    Audience::OfApi& lists = audience_->by_family[family];
    if (hooks.OnCallBegin && wants_calls) lists.call_begin.push_back(&listener);
    if (hooks.OnCallEnd && wants_calls) lists.call_end.push_back(&listener);
    if (hooks.OnEnqueue) lists.enqueue.push_back(&listener);
    if (hooks.OnCommandEnd) lists.command_end.push_back(&listener);
  }
}

void Engine::AddEvidence(const Process& process, Finding& finding) {
  for (const auto& rule : rules_) rule->AddEvidence(process, finding, finding.evidence);
}

void Engine::Annotate(const Process& process, Finding& finding) {
  for (const auto& rule : rules_)
    rule->Annotate(process, finding, {finding.evidence, finding.threads, finding.related});
}

void Engine::SettleFindings() {
  for (const Process* process : findings_.ChangedProcesses()) {
    for (const auto& rule : rules_) rule->OnFindingsChanged(*process);
  }
  findings_.Choose();
}

size_t Engine::AddProcess() {
  // Rules look at the processes that have ended lately, and may still point to them.
  constexpr size_t kRemembered = 256;
  size_t index = trackers_.size();
  if (forgotten_.size() > kRemembered) {
    index = forgotten_.front();
    forgotten_.pop_front();
    models_[index] = {};
  } else {
    processes_.push_back(&models_.emplace_back());
    trackers_.emplace_back();
  }
  models_[index].index = index;
  trackers_[index] = std::make_unique<Tracker>(models_[index], *audience_);
  return index;
}

void Engine::Feed(size_t process, const Record& record) {
  while (process >= trackers_.size()) AddProcess();
  if (trackers_[process]) trackers_[process]->Feed(record);
  if (findings_.changed()) SettleFindings();
  if (record.type == RecordType::kEnd) Shrink(process);
}

// A folder can hold thousands of processes that have ended. Unless a command is left, nothing
// points into the tracker's tables or the storage for commands.
void Engine::Shrink(size_t process) {
  Process& model = models_[process];
  if (!trackers_[process] || model.commands.size() != 0) return;
  trackers_[process] = std::make_unique<Tracker>(model, *audience_);
  model.commands = {};
}

void Engine::Finish() {
  for (const Process& process : models_) {
    if (process.end) continue;
    for (Listener* listener : audience_->OnLastWord) listener->OnLastWord(process);
  }
  for (Listener* listener : audience_->OnFinish) listener->OnFinish();
  SettleFindings();
}

void Engine::Forget(size_t process) {
  if (process >= trackers_.size() || !trackers_[process] || !processes_[process]->end) return;
  findings_.Forget(*processes_[process]);
  trackers_[process].reset();
  const auto free = [](auto&... tables) { ((tables = std::decay_t<decltype(tables)>()), ...); };
  Process& model = models_[process];
  free(model.modules, model.stacks, model.threads, model.queues, model.memory, model.contexts,
       model.programs, model.kernels, model.samplers, model.events, model.commands, model.shapes,
       model.seen_threads, model.phases, model.tensors, model.attachments);
  // The ledger of a job points to its ranks for as long as any of them runs.
  const auto is_collective = [](const rec::CallCount& made) { return IsCollectiveApi(made.api); };
  if (std::ranges::none_of(model.calls.List(), is_collective)) forgotten_.push_back(process);
}

}  // namespace clwatch
