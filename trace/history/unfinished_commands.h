// The commands that are unfinished at the end of thinned history. Those that end go into totals.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <unordered_map>

#include "trace/history/command_totals.h"
#include "trace/history/live_objects.h"
#include "trace/history/process_facts.h"

namespace clwatch {

class UnfinishedCommands {
 public:
  UnfinishedCommands(LiveObjects& objects, const ProcessFacts& facts, CommandTotals& totals)
      : objects_(objects), facts_(facts), totals_(totals) {}

  // For an enqueue that has succeeded.
  void Add(const KeptRef& call, const rec::Enqueue& enqueue, Handle event);
  void SetStatus(KeptRef status);
  // `waited` is how long its thread has just waited for the device. Returns how many completed.
  uint64_t Finish(const Record& done, Nanos waited);
  // The first launch of a kernel may then include its compilation.
  void ExpectCompiling() { compiles_ = true; }
  // Gives up those whose Done has probably been lost.
  void ForgetLost(Nanos last_loss, Nanos now);

  void RestoreProgress(Packed<rec::Dropped::QueueProgress> stored);
  // Forgets the queues that hold no command and are not `alive`.
  void ForgetQueues(const std::function<bool(uint64_t)>& alive);
  void EmitProgress(Packer<rec::Dropped::QueueProgress>& progress) const;
  void ForEachRecord(const std::function<void(const KeptRef&)>& visit) const;
  void ForEach(const std::function<void(const KeptRecord&)>& visit) const;

 private:
  struct Queue {
    uint64_t depth = 0;
    Nanos last_progress = 0;
  };
  struct Command {
    KeptRef call;
    KeptRef first_status, last_status;  // Of its latest state.
    CommandTotals::Row* row = nullptr;
    Queue* queue = nullptr;
    Handle queue_handle = 0, event = 0;
    Nanos paused = 0;  // The process's total when it was enqueued.
    bool unfollowed = false;
  };
  using Commands = std::map<uint64_t, Command>;
  // The kernels that one Done ends.
  struct Kernels {
    size_t count = 0;
    CommandTotals::Row* untimed = nullptr;  // Of the first, if it had its queue to itself.
    Nanos duration = 0;
  };

  Commands::iterator End(Commands::iterator entry, const rec::Completion& completion, Nanos now,
                         Kernels& kernels);
  Commands::iterator Forget(Commands::iterator entry);

  LiveObjects& objects_;
  const ProcessFacts& facts_;
  CommandTotals& totals_;
  Commands commands_;
  std::unordered_map<uint64_t, Queue> queues_;  // By id.
  uint64_t completed_ = 0;
  bool compiles_ = false;
};

}  // namespace clwatch
