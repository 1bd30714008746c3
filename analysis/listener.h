// The hooks through which rules, and views outside analysis/, follow the model.
#pragma once

#include <type_traits>

#include "analysis/model/model.h"
#include "analysis/model/past_commands.h"
#include "base/series.h"

namespace clwatch {

// Override what you need, publicly: the engine sees which hooks a class overrides, and calls no
// others. The time of each hook is process.now, and the model has already changed unless it says
// otherwise. References last until the hook returns.
class Listener {
 public:
  virtual ~Listener() = default;

  // Every record, before the model has seen it.
  virtual void OnRecord(const Process&, const Record&) {}
  // Records that the model keeps nothing of: kContextError, kKernelLog, kDriverMemory, the types
  // of options and other APIs, and unknown ones.
  virtual void OnOtherRecord(const Process&, const Record&) {}

  // Asked once for each role: it limits OnCallBegin and OnCallEnd, which are the busiest hooks.
  virtual bool WantsCalls(Role) const { return true; }
  // Asked once for each API: it limits those two for enqueue calls, OnEnqueue and OnCommandEnd.
  virtual bool WantsCommands(ApiFamily) const { return true; }
  // Comes before the call's effects (a release, a new command).
  virtual void OnCallBegin(const Process&, const Call&) {}
  virtual void OnCallEnd(const Process&, const Call&, const rec::Return&) {}
  virtual void OnCallbackBegin(const Process&, const Thread&, const Callback&) {}

  // See Object. Objects that are left when their process ends get no further hook.
  virtual void OnCreated(const Process&, const Object&) {}
  virtual void OnReleased(const Process&, const Object&) {}
  virtual void OnDestroyed(const Process&, const Object&) {}
  // Events that the program holds, user events among them.
  virtual void OnEventCreated(const Process&, const Event&) {}
  virtual void OnEventReleased(const Process&, const Event&) {}

  // Also for plain buffers: see Tensor. One that is freed has left Process::tensors.
  virtual void OnTensorMade(const Process&, const Tensor&) {}
  virtual void OnTensorFreed(const Process&, const Tensor&, const TensorFree&) {}
  virtual void OnTensorRefused(const Process&, const TensorRefusal&) {}
  virtual void OnCaptured(const Process&, const CapturedNode&) {}

  // At the entry to the enqueue call. A placeholder gets this too, with a sparse `record`.
  virtual void OnEnqueue(const Process&, const Command&, const rec::Enqueue& /*record*/) {}
  // The command was seen unfinished.
  virtual void OnStatus(const Process&, const Command&, const rec::Status&) {}
  // Once for each OnEnqueue, unless the process ends first; see Command::outcome. The command is
  // still on its queue, and still holds its memory.
  virtual void OnCommandEnd(const Process&, const Command&) {}

  // What thinned history adds up to. Both come just before its OnGap. The device may be null.
  virtual void OnPastCommands(const Process&, const PastCommands&) {}
  virtual void OnTrend(const Process&, rec::Trend::Of, const Device*, const Series&) {}

  // Records were lost, or (`dropped`) all before this point were thinned out and show no trend,
  // order or rate.
  virtual void OnGap(const Process&, bool /*dropped*/) {}
  // The clock. Rules judge here, in OnLastWord and OnEnd, or at the record that proves a fault.
  virtual void OnTick(const Process&) {}
  // No more will be heard of the process: it has ended, or the input has. Comes before OnEnd.
  virtual void OnLastWord(const Process&) {}
  // The process is gone; process.end says how. Its model stays as it was.
  virtual void OnEnd(const Process&) {}
  // After every listener's OnEnd: the place to let go of what another rule may ask for there.
  virtual void AfterEnd(const Process&) {}
  // There is no more input, though processes may be running still.
  virtual void OnFinish() {}
};

// The hooks by name, to declare something for each.
// clang-format off
#define CLWATCH_HOOKS(X)                                                                      \
  X(OnRecord) X(OnOtherRecord) X(OnCallBegin) X(OnCallEnd) X(OnCallbackBegin) X(OnCreated)    \
  X(OnReleased) X(OnDestroyed) X(OnEventCreated) X(OnEventReleased) X(OnEnqueue) X(OnStatus)  \
  X(OnTensorMade) X(OnTensorFreed) X(OnTensorRefused) X(OnCaptured)                           \
  X(OnPastCommands) X(OnTrend)                                                                \
  X(OnCommandEnd) X(OnGap) X(OnTick) X(OnLastWord) X(OnEnd) X(AfterEnd) X(OnFinish)
// clang-format on

// Which hooks a listener overrides.
struct HookSet {
#define CLWATCH_HOOK(name) bool name = false;
  CLWATCH_HOOKS(CLWATCH_HOOK)
#undef CLWATCH_HOOK

  template <typename T>
  static constexpr HookSet Of() {
    HookSet hooks;
#define CLWATCH_HOOK(name) \
  hooks.name = !std::is_same_v<decltype(&T::name), decltype(&Listener::name)>;
    CLWATCH_HOOKS(CLWATCH_HOOK)
#undef CLWATCH_HOOK
    return hooks;
  }
};

// A listener's state for each process. It is made on first use, and goes with the process's model.
template <typename T>
class PerProcess {
 public:
  T& operator[](const Process& process) {
    if (latest_.serial != process.attachments.serial) [[unlikely]] {
      SwitchTo(process);
    }
    return *latest_.state;
  }

 private:
  struct Attached {
    uint64_t serial = 0;
    T* state = nullptr;
  };

  [[gnu::noinline]] void SwitchTo(const Process& process) {
    if (process.index >= states_.size()) states_.resize(process.index + 1);
    Attachments& attachments = process.attachments;
    Attached& attached = states_[process.index];
    if (attached.serial != attachments.serial) {
      attached = {attachments.serial,
                  static_cast<T*>(attachments.states.emplace_back(std::make_unique<T>()).get())};
    }
    latest_ = attached;
  }

  Attached latest_;
  std::vector<Attached> states_;
};

}  // namespace clwatch
