// Threads, the calls and callbacks that they are in, and what each call does to the model.
#pragma once

#include "analysis/tracking/commands.h"

namespace clwatch {

class CallTracker : ModelWriter {
 public:
  CallTracker(const ModelWriter& writer, References& references, CommandTracker& commands,
              WaitTracker& waits)
      : ModelWriter(writer), references_(references), commands_(commands), waits_(waits) {}

  void OnCall(const Record& record);
  void OnSetArg(const Record& record);
  void OnEnqueue(const Record& record);
  void OnFailure(const Record& record);
  void OnReturn(const Record& record);
  void OnCallbackBegin(const Record& record);
  void OnCallbackEnd(const Record& record);

  // Null if the thread is in none.
  Call* InnermostCall(uint32_t thread);
  // Their returns will not be seen.
  void AbandonCalls(Thread& thread);

 private:
  Thread& ThreadOf(uint32_t id);
  Call& OpenCall(uint32_t thread, Api api, StackId stack);
  void FindOperand(Call& call, Handle handle);
  void ApplyEntry(const Call& call);
  void ApplySuccess(const Call& call, const rec::Return& result);

  References& references_;
  CommandTracker& commands_;
  WaitTracker& waits_;
  Thread* last_thread_ = nullptr;
};

}  // namespace clwatch
