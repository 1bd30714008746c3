// device-lost: a reset, fault or crash, blamed on the command in flight. A reset makes everything
// after it fail, so the first sign opens the finding and the rest only add to it.
#include <algorithm>
#include <csignal>
#include <optional>

#include "analysis/apis/dialect.h"
#include "analysis/model/mentions.h"
#include "analysis/rule.h"
#include "analysis/stalls/batch.h"
#include "analysis/stalls/excerpt.h"
#include "analysis/stalls/in_flight.h"
#include "base/notation.h"

namespace clwatch {
namespace {

using How = rec::End::How;

constexpr size_t kMaxSigns = 4;
constexpr size_t kMaxQuotedError = 200;
// Drivers' own time-outs start at about this.
constexpr Nanos kLongRun = 500 * kMillisecond;
constexpr const char* kTimeOutAdvice =
    "drivers reset a device that one launch holds too long: look for a loop that does not end, or "
    "split the launch; the kernel log (dmesg) tells a time-out from a bad access";

// A kernel may start, and crash, before its enqueue returns. So the call is blamed only for a
// transfer, or where it was given something that we do not know to exist.
bool MayCrashInCall(const Command& command) {
  if (command.returned != 0 || command.blocking || command.placeholder) return false;
  if (!command.shape->variant || command.queue->id == 0) return true;
  return std::ranges::count(command.waits, Dependency{}) != 0;
}

Finding Describe(const Process& process, Cause event, const std::optional<InFlight>& in_flight) {
  Finding finding{FindingKind::kDeviceLost,
                  {Cause::kLostIdle, {}, {{"event", event}}},
                  Severity::kError,
                  Confidence::kLikely};
  finding.began = process.now;
  finding.advice =
      "look for an access out of bounds or a divergent barrier: run it under {checker}, and read "
      "the kernel log (dmesg)";
  if (!in_flight) return finding;
  const Head& head = in_flight->head;
  Blame(process, head, finding);
  finding.queue = ExcerptAround(head, {});
  finding.statement = {head.candidates.empty() ? Cause::kLostInFlight : Cause::kLostAmong,
                       Subject::Of(*head.command->shape),
                       {{"event", event},
                        {"count", uint64_t{head.candidates.size()}},
                        {"age", Statement::Time{in_flight->ran}}}};
  if (in_flight->ran >= kLongRun) finding.advice = kTimeOutAdvice;
  AdviseOnCandidates(process, head, finding);
  return finding;
}

Finding DescribeFault(const Process& process, const rec::DeviceFault& fault, uint32_t noticed_by) {
  constexpr size_t kMaxCandidates = 16;
  constexpr int32_t kAssertion = 710;
  const std::optional<InFlight> faulted = FindFaulted(process, fault);
  Finding finding = Describe(process, Cause::kDeviceFailed, faulted);
  if (!faulted) return finding;
  const size_t count = faulted->head.candidates.size();
  finding.statement.cause = Cause::kFaulted;
  if (count != 0) finding.statement.subject = Subject::Of(faulted->head.candidates);
  const Api api = faulted->head.command->shape->api;
  finding.statement.Set("error",
                        DescribeError(DialectOf(api).on_streams ? api : Api::cuInit, fault.error));
  if (count == 0 && process.losses == 0) finding.confidence = Confidence::kProven;
  if (count > kMaxCandidates) finding.candidates.resize(kMaxCandidates);
  if (count != 0 && process.settings.mode != rec::Mode::kFull &&
      InfoOf(api).family != ApiFamily::kHip) {
    finding.statement.Set("full", "clwatch run --mode full");
  }
  finding.advice =
      fault.error == kAssertion
          ? "[{full} names the one launch; ]the program's standard error has the assertion and its "
            "kernel"
          : "[{full} names the one launch; ]run it under {checker} for the line in the kernel";
  const auto thread = process.threads.find(noticed_by);
  if (thread != process.threads.end() && thread->second.depth != 0) {
    const Call& call = thread->second.calls().back();
    finding.related.push_back(
        {std::string(call.info().name) + " only noticed it", process.StackOf(call.stack)});
  }
  return finding;
}

class DeviceLost : public Rule {
 public:
  bool WantsCalls(Role role) const override {
    return role == Role::kFinish || role == Role::kWaitEvents || role == Role::kFlush ||
           role == Role::kSetUserEvent;
  }

  void OnCallBegin(const Process& process, const Call& call) override {
    if (call.role != Role::kSetUserEvent) return;
    const auto status = static_cast<int32_t>(call.detail().number);
    if (status < 0) states_[process].excuse = status;
  }

  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    if (result.result == 0 || call.role == Role::kSetUserEvent) return;
    const Queue* queue = call.On<Queue>();
    for (const Dependency& event : call.awaited) {
      if (const Command* command = process.commands.Find(event.command)) queue = command->queue;
    }
    OnCallFailed(process, call.api, queue, result.result);
  }

  void OnCommandEnd(const Process& process, const Command& command) override {
    if (command.outcome == Command::Outcome::kCompleted) {
      if (any_lost_) OnCompleted(process, command);
      if (command.shape->kind == rec::CommandKind::kKernel) RememberIfLong(process, command);
      return;
    }
    const Api api = command.shape->api;
    if (command.outcome == Command::Outcome::kForgotten || !DialectOf(api).errors_tell_of_device)
      return;
    if (command.returned != process.records) return OnCommandFailed(process, command);
    // An enqueue that does not wait fails with the other errors for reasons of its own, such as a
    // kernel that needs too many registers.
    const ResultClass result = ClassOf(api, command.status);
    // But some drivers call the launch that they cut short complete, and refuse the next command.
    const bool after_reset =
        IsDeviceError(result) && (states_[process].long_launch || command.shape->completed != 0);
    if (command.blocking || after_reset || result == ResultClass::kQueueLost ||
        result == ResultClass::kNoMemory) {
      OnCallFailed(process, api, command.queue, command.status);
    }
  }

  void OnOtherRecord(const Process& process, const Record& record) override {
    if (record.type == RecordType::kDeviceFault) return OnFault(process, record);
    if (record.type != RecordType::kContextError) return;
    const std::string_view text = record.As<rec::ContextError>().text;
    if (!TellsOfFault(text)) return;
    // Drivers also explain this way why they refuse a call.
    const auto thread = process.threads.find(record.thread);
    const bool refusal = thread != process.threads.end() && thread->second.depth != 0 &&
                         !IsWait(process, thread->second.calls().back());
    if (!states_[process].loss && (refusal || !FindInFlight(process, nullptr))) return;
    AddSign(process, nullptr,
            "the driver said \"" + std::string(text.substr(0, kMaxQuotedError)) + "\"");
  }

  // A program that makes a new context is starting afresh, and can lose the device again.
  void OnCreated(const Process& process, const Object& object) override {
    if (object.type != Context::kType) return;
    PublishLoss(process);
    states_[process].loss.reset();
  }

  // A lost device refuses all that follows.
  bool Withholds(const Process& process, const Finding& finding) override {
    if (finding.kind != FindingKind::kCallFailed) return false;
    const Nanos since = states_[process].first_loss;
    return since != 0 && finding.began >= since;
  }

  // What was queued on a lost device may never finish, and is no further hang.
  bool ClaimsCommand(const Process& process, const Command& command) override {
    const std::optional<Loss>& loss = states_[process].loss;
    return loss && loss->Concerns(command) && (!loss->recovered || command.enqueued <= loss->time);
  }

  void OnTick(const Process& process) override {
    RememberRunning(process);
    std::optional<Loss>& loss = states_[process].loss;
    if (!loss) return;
    const bool stall = HangsOnLostDevice(process);
    loss->changed |= stall != loss->finding.stall;
    loss->finding.stall = stall;
    PublishLoss(process);
  }

  void OnEnd(const Process& process) override {
    const auto stalled = [](const Finding* each) { return each->stall && !each->resolved; };
    if (!states_[process].loss && std::ranges::none_of(findings().Of(process), stalled)) {
      BlameDeath(process);
    }
  }

  void OnLastWord(const Process& process) override { PublishLoss(process); }

 private:
  // Published at the next tick, by when the signs that come together have all been seen.
  struct Loss {
    std::string key;
    Nanos time = 0;
    const Device* device = nullptr;  // Only compared. Null if the signs do not say.
    Finding finding;
    std::vector<std::string> signs;
    bool changed = true;
    bool only_passed_on = false;  // The one sign is an error that another command may explain.
    bool pinned = false;          // The driver has said that the blamed command failed.
    bool recovered = false;       // A later command has completed.

    bool Concerns(const Command& command) const {
      return device == nullptr || command.queue->device.get() == device;
    }
  };
  struct State {
    std::optional<Loss> loss;
    // An error that spreads to other commands though the device is sound: one that the program set
    // on a user event, or a lack of memory.
    int32_t excuse = 0;
    Nanos first_loss = 0;  // When the call began that gave the first sign.
    // At the last tick, the id of each queue's head and how long it had run.
    std::vector<std::pair<uint64_t, Nanos>> running;
    // The latest launch to complete, if it ran for as long as a driver's time-out; and how long.
    CommandRef long_launch;
    Nanos long_run = 0;
  };

  void RememberIfLong(const Process& process, const Command& command) {
    const Nanos ran = command.measure != Command::Measure::kNone ? command.duration : 0;
    if (ran < kLongRun && !any_long_) return;
    any_long_ = true;
    State& state = states_[process];
    state.long_launch = ran >= kLongRun ? Snapshot(process, command) : nullptr;
    state.long_run = ran;
  }

  Finding DescribeLoss(const Process& process, const Device* device) {
    std::optional<InFlight> in_flight = FindInFlight(process, device);
    // A command that is being refused never reached the device.
    if (in_flight && in_flight->head.candidates.empty() &&
        in_flight->head.command->outcome == Command::Outcome::kRejected) {
      in_flight.reset();
    }
    Finding finding = Describe(process, Cause::kDeviceFailed, in_flight);
    const State& state = states_[process];
    if (!state.long_launch || (in_flight && in_flight->head.command->shape->variant))
      return finding;
    finding = Describe(process, Cause::kDeviceFailed, std::nullopt);
    finding.Blame(state.long_launch);
    finding.statement.cause = Cause::kLostAfter;
    finding.statement.subject = {Subject::Kind::kKernel, state.long_launch->api,
                                 state.long_launch->name};
    finding.statement.Set("age", Statement::Time{state.long_run});
    finding.advice = kTimeOutAdvice;
    return finding;
  }

  void RememberRunning(const Process& process) {
    auto& running = states_[process].running;
    running.clear();
    for (const auto& queue : process.queues) {
      const Command* head = queue->first_in_flight;
      if (head != nullptr) running.emplace_back(head->id, RunningFor(process, *head));
    }
  }

  // A wait that succeeds over a failed command counts as progress, which restarts RunningFor.
  Nanos RanBeforeFailing(const Process& process, const Command& command) {
    Nanos ran = RunningFor(process, command);
    for (const auto& [id, at_tick] : states_[process].running) {
      if (id == command.id) ran = std::max(ran, at_tick);
    }
    return ran;
  }

  bool IsExcused(const Process& process, int32_t code, ResultClass result) {
    State& state = states_[process];
    if (result == ResultClass::kNoMemory) {
      state.excuse = code;
      if (state.loss && state.loss->only_passed_on && state.loss->changed) state.loss.reset();
    }
    return state.excuse != 0 && (code == state.excuse || !IsDeviceError(result));
  }

  void OnCallFailed(const Process& process, Api api, const Queue* queue, int32_t code) {
    const ResultClass result = ClassOf(api, code);
    if (!DialectOf(api).errors_tell_of_device || IsExcused(process, code, result)) return;
    if (!IsDeviceError(result) && result != ResultClass::kPassedOn) return;
    // For a handle that is no queue, that error is the plain truth.
    if (result == ResultClass::kQueueLost && (queue == nullptr || queue->id == 0)) return;
    const bool is_first = !states_[process].loss;
    Loss& loss =
        AddSign(process, queue != nullptr ? queue->device.get() : nullptr,
                std::string(InfoOf(api).name) + " failed with " + DescribeError(api, code));
    loss.only_passed_on = is_first && result == ResultClass::kPassedOn;
  }

  void OnCommandFailed(const Process& process, const Command& command) {
    const ResultClass result = ClassOf(command.shape->api, command.status);
    if (IsExcused(process, command.status, result) || IsRefusal(result)) return;
    const std::optional<Loss>& known = states_[process].loss;
    if (known && known->pinned) return;
    Loss& loss = AddSign(
        process, command.queue->device.get(),
        Mention(command) + " ended with " + DescribeError(command.shape->api, command.status));
    loss.pinned = true;
    if (command.queue->driver().batches()) return BlameBatch(process, command, loss);
    // A reset fails the innocent too, so an earlier suspect stands while it is still in flight.
    const CommandRef suspect = loss.finding.command;
    const bool is_suspect = suspect && suspect->id == command.id;
    if (!is_suspect && suspect && process.commands.Find(suspect->id) != nullptr) return;
    if (!is_suspect && command.shape->kind != rec::CommandKind::kKernel) return;
    if (!is_suspect) {
      loss.finding = Describe(process, Cause::kDeviceFailed,
                              InFlight{{&command}, RanBeforeFailing(process, command)});
    }
    if (!process.LostRecordsSince(command.enqueued)) loss.finding.confidence = Confidence::kProven;
  }

  // A reset fails a whole batch, and `first` is only the first of it.
  void BlameBatch(const Process& process, const Command& first, Loss& loss) {
    Batch batch;
    batch.Add(first);
    const Head head = batch.Suspects();
    if (head.command->shape->kind != rec::CommandKind::kKernel) return;
    // An earlier sign may have come while other queues were at work too.
    const CommandRef suspect = loss.finding.likeliest();
    if (suspect && suspect->queue != first.queue->id) return;
    loss.finding =
        Describe(process, Cause::kDeviceFailed, InFlight{head, RanBeforeFailing(process, first)});
    if (batch.HasOneSuspect() && !process.LostRecordsSince(first.enqueued)) {
      loss.finding.confidence = Confidence::kProven;
    }
  }

  void OnFault(const Process& process, const Record& record) {
    const auto fault = record.As<rec::DeviceFault>();
    const auto context = process.contexts.find(fault.context);
    if (context == process.contexts.end() || context->second->devices.empty() ||
        states_[process].loss)
      return;
    any_lost_ = true;
    states_[process].loss = Loss{.key = "device-lost/" + std::to_string(process.records),
                                 .time = process.now,
                                 .device = context->second->devices.front().get(),
                                 .finding = DescribeFault(process, fault, record.thread),
                                 .pinned = true};
  }

  void OnCompleted(const Process& process, const Command& command) {
    std::optional<Loss>& loss = states_[process].loss;
    if (loss && loss->Concerns(command) && command.enqueued > loss->time) loss->recovered = true;
  }

  Loss& AddSign(const Process& process, const Device* device, std::string sign) {
    std::optional<Loss>& loss = states_[process].loss;
    if (!loss) {
      any_lost_ = true;
      const Call* call = process.CurrentCall(/*returned=*/true);
      Nanos& first_loss = states_[process].first_loss;
      if (first_loss == 0) first_loss = call != nullptr ? call->begin : process.now;
      loss = Loss{"device-lost/" + std::to_string(process.records), process.now, device,
                  DescribeLoss(process, device)};
    }
    loss->only_passed_on = false;
    if (loss->signs.size() < kMaxSigns &&
        std::ranges::find(loss->signs, sign) == loss->signs.end()) {
      loss->signs.push_back(std::move(sign));
      loss->changed = true;
    }
    return *loss;
  }

  bool HangsOnLostDevice(const Process& process) {
    return std::ranges::any_of(FindWaiters(process), [&](const Waiter& waiter) {
      if (waiter.call == nullptr || waiter.path.last() == nullptr) return false;
      const Nanos since = std::max(waiter.call->begin, states_[process].loss->time);
      return process.AwakeSince(since) >= process.settings.stall_after &&
             ClaimsCommand(process, *waiter.path.last());
    });
  }

  void PublishLoss(const Process& process) {
    std::optional<Loss>& loss = states_[process].loss;
    if (!loss || !loss->changed) return;
    loss->changed = false;
    Finding finding = loss->finding;
    for (const std::string& sign : loss->signs) finding.evidence.push_back({"Sign", sign});
    // The stall that the reset ended is the same trouble.
    findings().WithdrawIf(process, [&](const Finding& other) {
      return other.stall && other.kind != finding.kind && other.Blames(finding.likeliest());
    });
    findings().Publish(process, loss->key, std::move(finding));
  }

  void BlameDeath(const Process& process) {
    const auto [how, code] = *process.end;
    Cause event{};
    std::string doubt;
    Severity severity = Severity::kWarning;
    if (process.crashed()) {
      event = Cause::kCrashed;
      doubt = "the host's own code crashed at the same time";
      severity = Severity::kError;
    } else if (how == How::kSignal && code == SIGKILL) {
      event = Cause::kKilled;
      doubt = "it was killed for another reason, such as a lack of memory";
      severity = Severity::kNote;
    } else if (how == How::kDied) {
      event = Cause::kDied;
      doubt = "it was killed, or its own code crashed; clwatch run would tell";
    } else if (how == How::kCutOff) {
      event = Cause::kTraceStops;
      doubt = "the trace was copied while it was being written, or the machine went down by itself";
    } else {
      return;
    }
    const Dialect& dialect = DialectOf(process.calls.MainFamily());
    const bool faults_abort = dialect.faults_abort || process.settings.gpu_dump;
    if (dialect.on_streams && how != How::kCutOff && !(faults_abort && code == SIGABRT)) return;
    const std::optional<InFlight> in_flight =
        severity == Severity::kError ? FindCrashSuspects(process) : FindInFlight(process, nullptr);
    if (!in_flight || Claimed(process, *in_flight->head.command)) return;
    Finding finding = Describe(process, event, in_flight);
    finding.severity = severity;
    finding.statement.Set("signal", SignalName(code));
    const Command& command = *in_flight->head.command;
    if (severity == Severity::kError && in_flight->head.candidates.empty() &&
        MayCrashInCall(command)) {
      finding.statement.cause = Cause::kLostInEnqueue;
      finding.advice =
          "check that call's arguments: drivers crash on a released or null handle, "
          "and on a list that is shorter than its count";
      doubt = "another thread crashed, or this driver runs commands inside the call";
    }
    finding.evidence.push_back({"Unless", doubt});
    findings().Publish(process, "device-lost/death", std::move(finding));
  }

  PerProcess<State> states_;
  bool any_lost_ = false, any_long_ = false;  // Spares healthy runs a look-up for each command.
};

const RegisterRule<DeviceLost> kDeviceLostRule("device-lost");

}  // namespace
}  // namespace clwatch
