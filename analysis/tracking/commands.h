// Commands, from their enqueue to their end.
#pragma once

#include <unordered_set>

#include "analysis/tracking/catalog.h"
#include "analysis/tracking/references.h"
#include "analysis/tracking/script_sites.h"
#include "analysis/tracking/waits.h"

namespace clwatch {

class CommandTracker : ModelWriter {
 public:
  CommandTracker(const ModelWriter& writer, References& references, Catalog& catalog,
                 WaitTracker& waits)
      : ModelWriter(writer), references_(references), catalog_(catalog), waits_(waits) {}

  void OnEnqueue(const Record& record, const rec::Enqueue& enqueue, Queue& queue);
  void OnEnqueueReturn(const Call& call, const rec::Return& result);
  void Flush(Queue& queue);
  void OnDone(const Record& record);
  void OnStatus(const Record& record);
  void OnLoss() { may_hold_lost_commands_ = true; }
  void ForgetLostCommands();
  void ForgetAllBut(const std::unordered_set<uint64_t>& ids);

  ScriptSites& script_sites() { return script_sites_; }

 private:
  Command* AddCommand(const Record& record, const rec::Enqueue& enqueue, Queue& queue);
  Command* AddPlaceholder(const Record& record, const rec::Status& status);
  void Complete(Command& command, int32_t status);
  void End(Command& command, Command::Outcome outcome);

  References& references_;
  Catalog& catalog_;
  WaitTracker& waits_;
  size_t command_bytes_ = 0;
  ScriptSites script_sites_;
  bool may_hold_lost_commands_ = false;
};

}  // namespace clwatch
