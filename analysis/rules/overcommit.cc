// overcommit: live bytes near or past a device's memory, or an allocation that fails. It also tells
// each hang whether memory may be its cause.
//
// An allocation is judged a little after it was made, once all news of that time has come in.
#include <algorithm>

#include "analysis/apis/opencl.h"
#include "analysis/memory/holders.h"
#include "analysis/memory/timeline.h"
#include "analysis/model/times.h"
#include "analysis/rule.h"
#include "base/units.h"

namespace clwatch {
namespace {

constexpr int32_t kAllocationFailure = -4, kHostMemoryError = -6, kInvalidBufferSize = -61;
// How late a watchdog may hear from a process, which includes finding it and seeing how it died.
constexpr Nanos kProcessSkew = 750 * kMillisecond;

enum class Level : uint8_t { kFine, kNear, kOver, kFailed };

// What has been said of one account. The finding belongs to `owner`.
struct Watch {
  std::string key;
  Level level = Level::kFine;
  const Process* owner = nullptr;
};

Level LevelOf(uint64_t live, uint64_t limit) {
  if (!NearLimit(live, limit)) return Level::kFine;
  return live > limit ? Level::kOver : Level::kNear;
}

std::string NameOfError(int32_t error) {
  if (error == 0) return "a null result";
  return ResultName(Api::clCreateBuffer, error) + " (" + std::to_string(error) + ")";
}

class Overcommit : public Rule {
 public:
  bool WantsCalls(Role role) const override {
    return role == Role::kAllocate || role == Role::kFinish || role == Role::kFlush;
  }

  void OnCreated(const Process& process, const Object& object) override {
    ledger_.OnCreated(process, object);
    if (object.As<Memory>()) Judge(0);  // Only if too many wait.
  }

  void OnEnqueue(const Process& process, const Command& command,
                 const rec::Enqueue& record) override {
    ledger_.OnEnqueue(process, command, record);
    Judge(0);
  }

  void OnReleased(const Process& process, const Object& object) override {
    ledger_.OnReleased(process, object);
    freed_since_ = process.now;
  }

  void OnCommandEnd(const Process& process, const Command& command) override {
    freed_since_ =
        command.measure == Command::Measure::kDevice ? EndOf(command) : LastLook(process);
    if (command.status == kAllocationFailure) {
      LateFailure(process, *command.queue->device, command.shape->Name(), command.shape->stack,
                  &command);
    }
  }

  void OnDestroyed(const Process& process, const Object& object) override {
    ledger_.Destroy(process, object, freed_since_);
  }

  void OnOtherRecord(const Process& process, const Record& record) override {
    ledger_.OnOtherRecord(process, record);
  }

  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    const Memory* memory = call.made ? call.made->As<Memory>() : nullptr;
    const Queue* queue = call.object ? call.object->As<Queue>() : nullptr;
    if (memory && memory->handle == 0) {
      FailedAllocation(process, *memory, result.result);
    } else if (queue && result.result == kAllocationFailure) {
      LateFailure(process, *queue->device, std::string(InfoOf(call.api).name), call.stack, nullptr);
    }
  }

  void OnTick(const Process& process) override {
    const Nanos doubt = std::clamp<Nanos>(process.tick.observer_age, 0, kSecond) + kProcessSkew;
    Judge(Sane(process.now) - doubt);
  }

  void OnEnd(const Process& process) override {
    Judge(timeline_.TakeLastAllocation(process));
    for (auto& [account, watch] : watches_) {
      // What others added meanwhile is part of the same overcommit.
      if (watch.owner == &process) Judge(process.now);
      if (watch.owner != &process) continue;
      Refresh(*account, watch);
      watch.level = Level::kFine;
      watch.owner = nullptr;
    }
    for (const auto& device : process.devices) {
      const MemoryAccount& account = ledger_.AccountOf(process, *device);
      at_end_[&account] = {process.index, account.live};
    }
    ledger_.OnEnd(process);
  }

  void OnFinish() override {
    Judge(INT64_MAX);
    for (const auto& [account, watch] : watches_) Refresh(*account, watch);
  }

  void Annotate(const Process& process, Finding& finding) override {
    static constexpr std::string_view kKinds[] = {"kernel-hang", "transfer-hang", "device-lost",
                                                  "driver-call-hang", "mailbox-timeout"};
    if (std::ranges::count(kKinds, finding.kind) == 0) return;
    const Device* device = DeviceOf(process, finding);
    if (!device) return;
    const MemoryAccount& account = ledger_.AccountOf(process, *device);
    const auto ended = at_end_.find(&account);
    const bool just_ended = ended != at_end_.end() && ended->second.first == process.index;
    AddMemoryVerdict(process, account, just_ended ? ended->second.second : account.live, finding);
  }

 private:
  static const Device* DeviceOf(const Process& process, const Finding& finding) {
    const CommandRef& command =
        finding.candidates.empty() ? finding.command : finding.candidates[0];
    for (const auto& queue : process.queues) {
      if (command && queue->id == command->queue && queue->id != 0) return queue->device.get();
    }
    return process.devices.size() == 1 ? process.devices[0].get() : nullptr;
  }

  Watch& WatchOf(const MemoryAccount& account) {
    const auto [watch, added] = watches_.try_emplace(&account);
    if (added) watch->second.key = "overcommit/" + std::to_string(watches_.size());
    return watch->second;
  }

  // Judges the allocations made up to `time`: the first to reach each level is reported.
  void Judge(Nanos time) {
    while (const std::optional<MemoryTimeline::Allocation> made = timeline_.Next(time)) {
      const Level level = LevelOf(made->live, made->limit.bytes);
      if (level != Level::kFine && level > WatchOf(*made->account).level) Report(*made, level);
    }
  }

  void Report(const MemoryTimeline::Allocation& made, Level level) {
    const MemoryAccount& account = *made.account;
    const bool over = level == Level::kOver;
    Finding finding{.severity = over ? Severity::kError : Severity::kWarning};
    const std::string effect = over ? " took " + account.device + " past its memory by " +
                                          FormatSize(made.live - made.limit.bytes)
                                    : " nearly filled " + account.device;
    finding.summary = std::string(InfoOf(made.api).name) + " of " + FormatSize(made.bytes) +
                      effect + ": " + DescribeUse(made.live, made.limit);
    finding.stack = made.stack;
    finding.stack_role = "allocated";
    finding.began = made.time;
    ExplainHolders(*made.process, account, HeldWhen::kAtPeak, finding);
    Publish(*made.process, WatchOf(account), level, std::move(finding));
  }

  void Refresh(const MemoryAccount& account, const Watch& watch) {
    Finding* finding = watch.owner ? findings().Find(*watch.owner, watch.key) : nullptr;
    if (finding && watch.level != Level::kFailed) {
      ExplainHolders(*watch.owner, account, HeldWhen::kAtPeak, *finding);
    }
  }

  void Publish(const Process& process, Watch& watch, Level level, Finding finding) {
    if (watch.owner && watch.owner != &process) findings().Withdraw(*watch.owner, watch.key);
    watch.owner = &process;
    watch.level = level;
    finding.kind = "overcommit";
    // A release may be among the lost records.
    if (process.losses != 0 && level != Level::kFailed) finding.confidence = Confidence::kLikely;
    findings().Publish(process, watch.key, std::move(finding));
  }

  void FailedAllocation(const Process& process, const Memory& memory, int32_t error) {
    if (!TakesDeviceMemory(memory) || memory.size == 0) return;
    uint64_t largest = 0;
    if (memory.context) {
      for (const auto& device : memory.context->devices) {
        largest = std::max(largest, device->max_allocation);
      }
    }
    const bool too_large = largest != 0 && memory.size > largest;
    const bool no_room = error == 0 || (error <= kAllocationFailure && error >= kHostMemoryError);
    if (!no_room && !(too_large && error == kInvalidBufferSize)) return;

    Finding finding{.stack = process.StackOf(memory.stack), .stack_role = "allocated"};
    finding.summary = std::string(InfoOf(memory.api).name) + " of " + FormatSize(memory.size) +
                      " failed with " + NameOfError(error);
    if (too_large) {
      finding.summary += ": the device allows " + FormatSize(largest) + " in one allocation";
      finding.advice = "split it into parts no larger than CL_DEVICE_MAX_MEM_ALLOC_SIZE";
    }
    Fail(process, ledger_.AccountOf(process, memory), memory.size, std::move(finding));
  }

  // Many drivers allocate at first use, so the error comes from a command.
  void LateFailure(const Process& process, const Device& device, const std::string& what,
                   StackId stack, const Command* command) {
    const MemoryAccount& account = ledger_.AccountOf(process, device);
    if (WatchOf(account).level == Level::kFailed) return;
    Finding finding{.stack = process.StackOf(stack), .stack_role = command ? "enqueued" : "called"};
    finding.summary = what + " failed with " + NameOfError(kAllocationFailure);
    if (command) finding.command = Snapshot(process, *command);
    Fail(process, account, 0, std::move(finding));
  }

  void Fail(const Process& process, const MemoryAccount& account, uint64_t wanted,
            Finding failure) {
    Watch& watch = WatchOf(account);
    Judge(process.now);
    if (watch.level == Level::kFailed) return;
    const Finding* crossing =
        watch.level == Level::kOver ? findings().Find(*watch.owner, watch.key) : nullptr;
    if (crossing) {
      Finding finding = *crossing;
      const bool other = watch.owner != &process;
      const std::string where = other ? " in process " + std::to_string(process.pid) : "";
      ExplainHolders(*watch.owner, account, HeldWhen::kAtPeak, finding);
      finding.summary += "; later " + failure.summary + where;
      finding.related.insert(finding.related.begin(), {"the call that failed is", failure.stack});
      if (!other) finding.command = failure.command;
      Publish(*watch.owner, watch, Level::kFailed, std::move(finding));
      return;
    }
    const std::string advice = failure.advice;
    ExplainHolders(process, account, HeldWhen::kNow, failure);
    if (!advice.empty()) {
      failure.advice = advice;
    } else if (!NearLimit(account.live + wanted, account.limit.bytes)) {
      failure.evidence.push_back(
          {"Possibly", "a program that is not watched holds the rest, or memory is fragmented"});
    }
    Publish(process, watch, Level::kFailed, std::move(failure));
  }

  MemoryTimeline timeline_;
  MemoryLedger ledger_{&timeline_};
  std::map<const MemoryAccount*, Watch> watches_;
  // The latest process to end, and the bytes live just before: other rules publish after its end.
  std::map<const MemoryAccount*, std::pair<size_t, uint64_t>> at_end_;
  Nanos freed_since_ = 0;  // For the objects that are destroyed next.
};

const RegisterRule<Overcommit> kOvercommitRule("overcommit");

}  // namespace
}  // namespace clwatch
