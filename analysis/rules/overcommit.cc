// overcommit: live bytes near or past a device's memory, or an allocation that fails. It also tells
// each hang whether memory may be its cause.
//
// We learn late that memory was freed: a command's end is seen at the observer's next look, and
// another process's records arrive in batches. So an allocation that seems to cross the line is
// only a suspect until the next tick, and late news of earlier frees can still clear it.
#include <algorithm>

#include "analysis/memory_text.h"
#include "analysis/result_name.h"
#include "analysis/rule.h"
#include "analysis/times.h"
#include "trace/units.h"

namespace clwatch {
namespace {

constexpr int32_t kAllocationFailure = -4, kHostMemoryError = -6, kInvalidBufferSize = -61;
constexpr size_t kMaxOvercommitSuspects = 256;
constexpr Nanos kProcessSkew = 500 * kMillisecond;

enum class Level : uint8_t { kFine, kNear, kOver, kFailed };

struct Suspect {
  const Process* process = nullptr;
  Nanos time = 0;
  uint64_t live = 0;  // Just after it.
  uint64_t size = 0;
  Api api{};
  StackRef stack;
};

// What has been said of one account. The finding belongs to `owner`.
struct Watch {
  std::string key;
  std::vector<Suspect> suspects;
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

bool IsShared(const MemoryAccount& account) {
  return !account.holders.empty() &&
         account.holders.begin()->first.first != account.holders.rbegin()->first.first;
}

class Overcommit : public Rule {
 public:
  bool WantsCalls(Role role) const override {
    return role == Role::kAllocate || role == Role::kFinish || role == Role::kFlush;
  }

  void OnCreated(const Process& process, const Object& object) override {
    MemoryAccount* account = ledger_.Create(process, object).account;
    if (account) Examine(process, *account, *object.As<Memory>());
  }

  void OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) override {
    if (const Memory* moved = ledger_.Place(process, command)) {
      Examine(process, ledger_.AccountOf(process, *command.queue->device), *moved);
    }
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
    Clear(ledger_.Destroy(process, object), freed_since_);
  }

  void OnOtherRecord(const Process& process, const Record& record) override {
    ledger_.OnOtherRecord(process, record);
  }

  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    const Memory* memory = call.made ? call.made->As<Memory>() : nullptr;
    const Queue* queue = call.subject ? call.subject->As<Queue>() : nullptr;
    if (memory && memory->handle == 0) {
      FailedAllocation(process, *memory, result.result);
    } else if (queue && result.result == kAllocationFailure) {
      LateFailure(process, *queue->device, std::string(InfoOf(call.api).name), call.stack, nullptr);
    }
  }

  void OnTick(const Process& process) override {
    for (auto& [account, watch] : watches_) {
      const Nanos doubt = std::clamp<Nanos>(process.tick.observer_age, 0, kSecond) +
                          (IsShared(*account) ? kProcessSkew : 0);
      Settle(*account, watch, Sane(process.now) - doubt);
    }
  }

  void OnEnd(const Process& process) override {
    for (auto& [account, watch] : watches_) {
      if (std::ranges::count(watch.suspects, &process, &Suspect::process) != 0) {
        Settle(*account, watch, INT64_MAX);
      }
      if (watch.owner != &process) continue;
      Refresh(*account, watch);
      watch.level = Level::kFine;
      watch.owner = nullptr;
    }
    for (const MemoryLedger::Change& change : ledger_.End(process)) {
      Clear(change, process.exiting_since != 0 ? process.exiting_since : process.now);
      at_end_[change.account] = {process.index, change.account->live + change.bytes};
    }
  }

  void OnFinish() override {
    for (auto& [account, watch] : watches_) {
      Settle(*account, watch, INT64_MAX);
      Refresh(*account, watch);
    }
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

  void Examine(const Process& process, const MemoryAccount& account, const Memory& memory) {
    const Level level = LevelOf(account.live, account.limit);
    if (level == Level::kFine) return;
    Watch& watch = WatchOf(account);
    if (level <= watch.level) return;
    // When the list is full, room is kept for those that are over the limit.
    if (watch.suspects.size() >=
        (level == Level::kNear ? kMaxOvercommitSuspects / 2 : kMaxOvercommitSuspects)) {
      watch.suspects.pop_back();
    }
    watch.suspects.push_back({&process, process.now, account.live, memory.size, memory.api,
                              process.StackOf(memory.stack)});
  }

  // The bytes may have been free as early as `since`.
  void Clear(const MemoryLedger::Change& freed, Nanos since) {
    const auto watch = watches_.find(freed.account);
    if (watch == watches_.end()) return;
    for (Suspect& suspect : watch->second.suspects) {
      if (since < suspect.time) suspect.live -= std::min(suspect.live, freed.bytes);
    }
  }

  // Judges the suspects up to `time`: the first to reach the worst level is reported.
  void Settle(const MemoryAccount& account, Watch& watch, Nanos time) {
    const Suspect* worst = nullptr;
    Level level = watch.level;
    for (const Suspect& suspect : watch.suspects) {
      if (suspect.time > time || LevelOf(suspect.live, account.limit) <= level) continue;
      level = LevelOf(suspect.live, account.limit);
      worst = &suspect;
    }
    if (worst) {
      const bool over = level == Level::kOver;
      Finding finding{.severity = over ? Severity::kError : Severity::kWarning};
      const std::string effect = over ? " took " + account.device + " past its memory by " +
                                            FormatSize(worst->live - account.limit)
                                      : " nearly filled " + account.device;
      finding.summary = std::string(InfoOf(worst->api).name) + " of " + FormatSize(worst->size) +
                        effect + ": " + DescribeUse(worst->live, account);
      finding.stack = worst->stack;
      finding.stack_role = "allocated";
      finding.began = worst->time;
      ExplainHolders(*worst->process, account, HeldWhen::kAtPeak, finding);
      Publish(*worst->process, watch, level, std::move(finding));
    }
    std::erase_if(watch.suspects, [&](const Suspect& suspect) { return suspect.time <= time; });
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
    Settle(account, watch, INT64_MAX);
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
    } else if (!NearLimit(account.live + wanted, account.limit)) {
      failure.evidence.push_back(
          {"Possibly", "a program that is not watched holds the rest, or memory is fragmented"});
    }
    Publish(process, watch, Level::kFailed, std::move(failure));
  }

  MemoryLedger ledger_;
  std::map<const MemoryAccount*, Watch> watches_;
  // The latest process to end, and the bytes live just before: other rules publish after its end.
  std::map<const MemoryAccount*, std::pair<size_t, uint64_t>> at_end_;
  Nanos freed_since_ = 0;  // For the objects that are destroyed next.
};

const RegisterRule<Overcommit> kOvercommitRule("overcommit");

}  // namespace
}  // namespace clwatch
