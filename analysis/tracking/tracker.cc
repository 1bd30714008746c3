#include "analysis/tracking/tracker.h"

#include <algorithm>

#include "base/secrets.h"
#include "trace/schema/labels.h"

namespace clwatch {
namespace {

constexpr size_t kMaxPhases = 4096, kMaxLabelSize = 300;
constexpr size_t kMaxFacts = 1024;
constexpr size_t kMaxPauses = 1024;
constexpr size_t kMaxStrings = 4096;

std::vector<std::string> Strings(Packed<std::string_view> packed) {
  std::vector<std::string> strings;
  for (const std::string_view text : packed) {
    if (strings.size() == kMaxStrings) break;
    strings.emplace_back(text);
  }
  return strings;
}

}  // namespace

void Tracker::Feed(const Record& record) {
  // What a watchdog noted can be later than the end; nothing else can.
  if (process_.end && record.type != RecordType::kKernelLog) return;
  if (record.type == RecordType::kGpuDump) {
    process_.gpu_dump = record.payload;
  } else if (process_.gpu_dump && record.type != RecordType::kEnd) {
    return;  // The dump has faulted the context, and all that follows comes of that.
  }
  process_.now = std::max(process_.now, std::min(record.time, kMaxTime));
  process_.current_thread = record.thread;
  ++process_.records;
  Tell(audience_.OnRecord, &Listener::OnRecord, record);
  switch (record.type) {
    case RecordType::kCall:
      return calls_.OnCall(record);
    case RecordType::kSetArg:
      return calls_.OnSetArg(record);
    case RecordType::kEnqueue:
      process_.last_enqueue = process_.now;
      process_.last_enqueue_thread = record.thread;
      return calls_.OnEnqueue(record);
    case RecordType::kFailure:
      return calls_.OnFailure(record);
    case RecordType::kReturn:
      return calls_.OnReturn(record);
    case RecordType::kTensor:
      return OnTensor(record.As<rec::Tensor>());
    case RecordType::kTensorFreed:
      return references_.tensors().OnFreed(record.As<rec::TensorFreed>());
    default:
      return FeedRare(record);
  }
}

void Tracker::OnTensor(const rec::Tensor& tensor) {
  uint64_t offset = 0;
  const auto* segment = references_.FindMemory(tensor.address, offset);
  references_.tensors().OnTensor(tensor, segment ? segment->get() : nullptr);
}

// Apart from Feed, which would otherwise set up its large frame for every record.
[[gnu::noinline]] void Tracker::FeedRare(const Record& record) {
  switch (record.type) {
    case RecordType::kDone:
      return commands_.OnDone(record);
    case RecordType::kStatus:
      return commands_.OnStatus(record);
    case RecordType::kTick:
      return OnTick(record.As<rec::Tick>());
    case RecordType::kCallbackBegin:
      return calls_.OnCallbackBegin(record);
    case RecordType::kCallbackEnd:
      return calls_.OnCallbackEnd(record);
    case RecordType::kProcess:
      return OnProcess(record.As<rec::Process>());
    case RecordType::kSettings:
      process_.settings = record.As<rec::Settings>();
      process_.settings.stall_after =
          std::clamp(process_.settings.stall_after, kMillisecond, kMaxSpan);
      for (Nanos* limit : {&process_.settings.wait_limit, &process_.settings.rank_wait_limit})
        *limit = std::clamp<Nanos>(*limit, 0, kMaxSpan);
      if (process_.settings.flush_each) process_.facts["--flush-each"] = "on";
      return;
    case RecordType::kModule:
    case RecordType::kThreadModule:
      return code_.OnModule(record);
    case RecordType::kStack:
      return code_.OnStack(record.id, record.As<rec::Stack>());
    case RecordType::kSymbol:
      return code_.OnSymbol(record.As<rec::Symbol>());
    case RecordType::kThreads:
      code_.OnThreads(record.As<rec::Threads>());
      return Tell(audience_.OnOtherRecord, &Listener::OnOtherRecord, record);
    case RecordType::kException:
      code_.OnException(record.As<rec::Exception>());
      return Tell(audience_.OnOtherRecord, &Listener::OnOtherRecord, record);
    case RecordType::kChecked:
      process_.checked_until = std::max(process_.checked_until, record.As<rec::Checked>().until);
      return;
    case RecordType::kExcused:
      if (Command* command = process_.commands.Find(record.As<rec::Excused>().command))
        command->excused = true;
      return;
    case RecordType::kPhase:
      return OnPhase(record.thread, record.As<rec::Phase>().text);
    case RecordType::kName: {
      const auto name = record.As<rec::Name>();
      if (const auto memory = references_.Find<Memory>(name.memory))
        memory->name = name.text.substr(0, kMaxLabelSize);
      return;
    }
    case RecordType::kTensorRefused:
      return references_.tensors().OnRefused(record.As<rec::TensorRefused>());
    case RecordType::kCaptured:
      return references_.tensors().OnCaptured(record.id, record.As<rec::Captured>());
    case RecordType::kFact: {
      const auto fact = record.As<rec::Fact>();
      if (process_.facts.size() < kMaxFacts) process_.facts[std::string(fact.name)] = fact.value;
      return;
    }
    case RecordType::kExiting:
      if (process_.exiting_since == 0) process_.exiting_since = process_.now;
      return;
    case RecordType::kEnd:
      process_.end = record.As<rec::End>();
      Tell(audience_.OnLastWord, &Listener::OnLastWord);
      Tell(audience_.OnEnd, &Listener::OnEnd);
      return Tell(audience_.AfterEnd, &Listener::AfterEnd);
    case RecordType::kLoss:
      return OnLoss(record.thread, record.As<rec::Loss>());
    case RecordType::kThinned:
    case RecordType::kSkip:
    case RecordType::kCommandTotals:
    case RecordType::kTrend:
    case RecordType::kSiteChanges:
    case RecordType::kDropped:
      return thinned_.Feed(record);
    case RecordType::kDroppedNotes:
      process_.dropped_notes += record.As<rec::DroppedNotes>().count;
      return;
    default:
      if (DefinesObject(record.type)) {
        definitions_.Define(record, calls_.InnermostCall(record.thread));
        if (process_.thinned && record.type == RecordType::kKernel) thinned_.OnKernel(record);
        return;
      }
      return Tell(audience_.OnOtherRecord, &Listener::OnOtherRecord, record);
  }
}

void Tracker::OnProcess(const rec::Process& record) {
  process_.pid = record.pid;
  process_.parent_pid = record.parent_pid;
  process_.uid = record.uid;
  process_.user = record.user;
  process_.host = record.host;
  process_.executable = record.executable;
  process_.directory = record.directory;
  process_.clwatch_version = record.clwatch_version;
  // Earlier releases recorded secrets as they were.
  process_.argv = MaskSecrets(Strings(record.argv));
  process_.environment = MaskSecrets(Strings(record.environment));
  process_.pointer_size = record.pointer_size == 4 ? 4 : 8;
  process_.started = process_.now;
  process_.uptime = std::clamp<Nanos>(record.uptime, 0, kMaxTime);
  process_.forked_after_init = record.forked_after_init;
}

void Tracker::OnPhase(uint32_t thread, std::string_view text) {
  if (process_.phases.size() >= kMaxPhases)
    std::erase_if(process_.phases, [](const auto& entry) { return !entry.second; });
  if (process_.phases.size() >= kMaxPhases) process_.phases.clear();
  process_.phases[thread] =
      text.empty() ? nullptr : std::make_shared<std::string>(text.substr(0, kMaxLabelSize));
}

void Tracker::OnTick(const rec::Tick& record) {
  const Nanos paused_before = process_.tick.paused;
  process_.tick = record;
  process_.tick.paused = std::clamp(record.paused, paused_before, kMaxSpan);
  process_.tick.cpu = std::clamp<Nanos>(record.cpu, 0, kMaxSpan);
  process_.tick.observer_age = std::clamp<Nanos>(record.observer_age, 0, kMaxSpan);
  process_.tick_time = process_.now;
  if (process_.tick.paused > paused_before) {
    auto& pauses = process_.pauses;
    if (pauses.size() == kMaxPauses) pauses.erase(pauses.begin(), pauses.begin() + kMaxPauses / 2);
    pauses.emplace_back(process_.now, process_.tick.paused);
  }
  if (process_.thinned) return;  // The model does not show that moment.
  commands_.ForgetLostCommands();
  Tell(audience_.OnTick, &Listener::OnTick);
  process_.still_since = 0;
}

void Tracker::OnLoss(uint32_t thread, const rec::Loss& record) {
  process_.lost_records += record.records;
  ++process_.losses;
  process_.last_loss = process_.now;
  process_.counts_steps = false;
  process_.last_wait = process_.records;
  commands_.OnLoss();
  process_.phases.clear();
  // The Return of an open call may be among the missing, and it would then look stuck for ever.
  for (auto& [id, state] : process_.threads) {
    if (thread == 0 || id == thread) calls_.AbandonCalls(state);
  }
  Tell(audience_.OnGap, &Listener::OnGap, false);
}

}  // namespace clwatch
