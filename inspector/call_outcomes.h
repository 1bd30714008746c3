// Follows each call, and the command that it made, until nothing more will be learnt of it.
#pragma once

#include <functional>
#include <map>

#include "analysis/listener.h"

namespace clwatch {

struct CallOutcome {
  bool returned = false;
  bool lost = false;  // Its return may be among lost records.
  int32_t result = 0;
  Nanos duration = 0;
  int64_t value = 0;  // rec::Return::value
  std::string made;   // "buffer 17"

  // Of its command.
  Command::Outcome command{};
  Command::Measure measure{};
  TimeAccuracy accuracy{};
  int32_t status = 0;
  Nanos device_start = 0, device_duration = 0;
};

// Names a call in every reading of its trace: its process's start and pid, and its position.
using CallKey = std::tuple<Nanos, uint32_t, uint64_t>;
inline CallKey KeyOf(const Process& process, uint64_t position) {
  return {process.started, process.pid, position};
}

class CallOutcomes : public Listener {
 public:
  // Called once for each call, with the number of calls that began before it.
  using Settled = std::function<void(const CallKey&, uint64_t number, const CallOutcome&)>;
  explicit CallOutcomes(Settled settled) : settled_(std::move(settled)) {}

  uint64_t calls() const { return calls_; }

  void OnCallBegin(const Process& process, const Call& call) override;
  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override;
  void OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) override;
  void OnCommandEnd(const Process& process, const Command& command) override;
  void OnGap(const Process& process, bool dropped) override;
  void OnFinish() override;

 private:
  struct Open {
    uint64_t number = 0;
    bool awaits_command = false;
    CallOutcome outcome;
  };
  using OpenCalls = std::map<CallKey, Open>;

  void SettleIfKnown(OpenCalls::iterator call);

  Settled settled_;
  OpenCalls open_;
  std::map<CallKey, uint32_t> unreturned_;  // Each with its thread.
  uint64_t calls_ = 0;
};

}  // namespace clwatch
