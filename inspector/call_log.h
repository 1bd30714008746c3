// Every call of a trace, in time order, each with its outcome.
//
// An outcome comes later in the trace than its call, so calls wait in a window of fixed size. When
// one is still open at the window's far end, we read the trace a second time, once, and keep the
// outcomes of such long calls alone.
#pragma once

#include <deque>

#include "inspector/call_fields.h"
#include "inspector/call_outcomes.h"
#include "inspector/playback.h"

namespace clwatch {

struct LogEntry {
  const Process* process = nullptr;
  Api api{};
  uint32_t thread = 0;
  Nanos time = 0;
  StackRef stack;
  std::vector<CallField> fields;
  uint64_t queue = 0;                      // That it works on, if any.
  std::shared_ptr<const Variant> variant;  // Of the kernel that it launches, sets or makes.
  CommandRef command;
  CallOutcome outcome;
  std::string reply;  // The firmware's, in words.
};

class CallLog : public Listener {
 public:
  using Wanted = std::function<bool(const Process&, const Call&)>;
  using Write = std::function<void(const LogEntry&, const std::vector<KernelParameter>&)>;

  // Attaches itself. `write` gets each wanted call while the playback runs.
  CallLog(Playback& playback, Wanted wanted, Write write);

  void OnCallBegin(const Process& process, const Call& call) override;
  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override;
  void OnEnqueue(const Process& process, const Command& command,
                 const rec::Enqueue& record) override;
  void OnFinish() override { WriteReady(); }

 private:
  struct Waiting {
    uint64_t number = 0;
    CallKey key;
    bool settled = false;
    LogEntry entry;
  };

  Waiting* Find(uint64_t number);
  Waiting* FindRecent(const CallKey& key);
  void WriteReady();
  CallOutcome LookAhead(const CallKey& key);

  TracePaths paths_;
  Wanted wanted_;
  Write write_;
  CallFields fields_;
  CallOutcomes outcomes_;
  std::deque<Waiting> window_;
  std::optional<std::map<CallKey, CallOutcome>> long_calls_;
};

}  // namespace clwatch
