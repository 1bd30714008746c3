// Thins a stretch of history, from the start of a process. It keeps the records that later ones
// depend on: those of live objects, open calls and unfinished commands, with all that they refer
// to. The rest becomes totals and trends (trace/schema/history.h). Its size does not grow with the
// run.
//
// Its input may begin with the output of an earlier pass.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "trace/history/command_totals.h"
#include "trace/history/kept_record.h"
#include "trace/history/live_objects.h"
#include "trace/history/process_facts.h"
#include "trace/history/tallies.h"
#include "trace/history/unfinished_commands.h"

namespace clwatch {

class Thinner {
 public:
  using Write = std::function<void(const Record&)>;

  void Add(const Record& record);

  // The records of a base.
  void Emit(const Write& write);
  // The same for a reader that has seen all records up to `seen`. See rec::Skip.
  void EmitSkip(Nanos seen, const Write& write);

 private:
  struct Thread {
    std::vector<KeptRef> open;  // Calls and callbacks, innermost last.
    Nanos waited = 0;           // In its latest call, if that waits for the device.
  };

  KeptRef Keep(const Record& record) { return storage_.Keep(record, order_); }
  Thread& ThreadOf(uint32_t id);
  void AddFact(const Record& record);
  void AddPosition(Record record);
  void AddDetail(const Record& record);
  void CloseCall(const Record& record);
  void Finish(const Record& done);
  void Restore(const Record& record);
  void Shrink();
  // In their original order, after a last Shrink.
  std::map<uint64_t, Record> Kept(std::vector<const KeptRecord*>& all);
  void EmitTotals(const CallTally& calls, const Write& write) const;

  KeptRecords storage_;
  Trends trends_;
  CallTally calls_;
  SiteChanges site_changes_;
  CommandTotals totals_;
  ProcessFacts facts_;
  LiveObjects objects_{trends_};
  UnfinishedCommands commands_{objects_, facts_, totals_};
  std::unordered_map<uint32_t, Thread> threads_;
  Thread* last_thread_ = nullptr;
  uint32_t last_thread_id_ = 0, main_thread_ = 0;

  uint64_t order_ = 0;
  Nanos time_ = 0, last_progress_ = 0, last_loss_ = 0;
  // While the output of an earlier pass is read: its kernels by id, released ones too.
  bool in_base_ = false;
  std::unordered_map<uint64_t, CommandTotals::Kernel> kernels_in_base_;
};

}  // namespace clwatch
