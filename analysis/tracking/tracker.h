// Applies the records of one process to its model, and tells the listeners. Records are untrusted:
// whatever they hold, the model stays consistent and within its bounds.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "analysis/model/model.h"
#include "analysis/tracking/audience.h"
#include "analysis/tracking/catalog.h"

namespace clwatch {

// No time or duration in the model is negative or above this (the year 2115), so that the sum or
// difference of two cannot overflow.
inline constexpr Nanos kMaxTime = INT64_MAX / 2 - 1;
// The same for spans, which rules multiply: about 100 days.
inline constexpr Nanos kMaxSpan = Nanos{1} << 53;
// Drivers allow a kernel about 4 KiB of arguments in all.
inline constexpr uint32_t kMaxArguments = 1024;

class Tracker {
 public:
  Tracker(size_t index, const Audience& audience);

  const Process& process() const { return process_; }
  void Feed(const Record& record);
  // Frees all but the process's identity and counts.
  void Clear();

 private:
  template <typename Hook, typename... Args>
  void Tell(const Audience::List& list, Hook hook, const Args&... args) {
    for (Listener* listener : list) (listener->*hook)(process_, args...);
  }

  // tracker.cc: the process.
  void ApplyRare(const Record& record);
  void OnProcess(const rec::Process& record);
  void OnModule(const rec::Module& record);
  void OnStack(uint64_t id, const rec::Stack& record);
  void OnTick(const rec::Tick& record);
  void OnLoss(uint32_t thread, const rec::Loss& record);
  void OnDropped(const rec::Dropped& record);

  // tracker_calls.cc: threads, calls and callbacks.
  Thread& ThreadOf(uint32_t id);
  Call& OpenCall(uint32_t thread, Api api, StackId stack);
  Call* InnermostCall(uint32_t thread);
  void AbandonCalls(Thread& thread);
  void OnCall(const Record& record);
  void OnSetArg(const Record& record);
  void OnReturn(const Record& record);
  void OnCallbackBegin(const Record& record);
  void OnCallbackEnd(const Record& record);
  void FindOperands(Call& call);
  void ApplyEntry(const Call& call);
  void ApplySuccess(const Call& call, const rec::Return& result);

  // tracker_objects.cc: definitions and references.
  template <typename T>
  std::shared_ptr<T> NewObject(const Record& record, Handle handle);
  template <typename T>
  void Register(ByHandle<T>& table, const std::shared_ptr<T>& object, size_t limit);
  template <typename T>
  std::shared_ptr<T> FindEvenIfReleased(const ByHandle<T>& table, Handle handle) const;
  void DefineDevice(const Record& record);
  void DefineContext(const Record& record);
  void DefineQueue(const Record& record);
  void DefineMemory(const Record& record);
  void DefineProgram(const Record& record);
  void DefineKernel(const Record& record);
  void DefineSampler(const Record& record);
  void DefineUserEvent(const Record& record);
  std::shared_ptr<Device> FindDevice(Handle handle) const;
  const std::shared_ptr<Queue>& FindOrInventQueue(Handle handle);

  // tracker_references.cc: look-ups and lifetimes.
  std::shared_ptr<Object> FindSubject(Api api, Handle handle) const;
  Kernel* FindKernel(Handle handle);
  // Null if there is none. `offset` grows by how far into a shared allocation the handle points.
  const std::shared_ptr<Memory>* FindMemory(Handle handle, uint64_t& offset) const;
  Dependency FindEvent(Handle handle) const;
  void AddEvent(Handle handle, const Call& call, Dependency source);
  void ReleaseEvent(Handle handle);
  void Release(Object& object);
  void Free(Handle address);
  void DropHold(Object& object);
  void Destroy(Object& object);

  // tracker_arguments.cc
  void SetArgument(const rec::SetArg& call, std::string_view value);
  void UseArguments(Command& command, const Kernel& kernel);
  void UseAccesses(Command& command, const rec::Enqueue& record);

  // tracker_commands.cc: from enqueue to end.
  void OnEnqueue(const Record& record);
  Command* AddCommand(const Record& record, const rec::Enqueue& enqueue, Queue& queue);
  void OnEnqueueReturn(const Call& call, const rec::Return& result);
  void OnDone(const Record& record);
  void OnStatus(const Record& record);
  Command* AddPlaceholder(const Record& record, const rec::Status& status);
  void Complete(Command& command, int32_t status);
  void End(Command& command, Command::Outcome outcome);
  void ForgetLostCommands();

  // tracker_waits.cc: what a successful wait shows.
  void CoverOne(Command& command);
  void CoverThrough(Command& command);
  void CoverDependencies();
  void OnWaitSucceeded(const Call& call);
  void MeasureWaitedFor(const Call& call);
  void MeasureObserved(Command& command);
  void NotePoll(const Call& call, int64_t status);

  const Audience& audience_;
  Process process_;
  Catalog catalog_;

  // Objects that are not released, beside the tables of the model.
  ByHandle<Queue> queues_;
  ByHandle<Memory> buffers_;
  std::map<Handle, std::shared_ptr<Memory>> shared_memory_;  // SVM and USM, by address.
  // Released contexts and programs. The driver keeps them for the objects made from them, and a
  // program can get their handles back by asking those.
  std::unordered_map<Handle, std::weak_ptr<Object>> retired_;
  // Shared memory that was freed while commands still point to it.
  std::unordered_map<const Object*, std::shared_ptr<Memory>> freed_in_use_;

  // The latest look-ups.
  Thread* last_thread_ = nullptr;
  Kernel* last_kernel_ = nullptr;
  std::shared_ptr<Queue> last_queue_;

  size_t command_bytes_ = 0;
  bool may_hold_lost_commands_ = false;
  std::vector<Command*> newly_covered_;  // By the wait that is being applied.
};

}  // namespace clwatch
