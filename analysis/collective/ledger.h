// Matches the calls of all ranks by communicator and sequence. Rules and views derive from it.
#pragma once

#include <unordered_map>

#include "analysis/collective/job.h"

namespace clwatch::collective {

class Ledger {
 public:
  virtual ~Ledger() = default;

  // The hooks of a Listener, of which LedgerListener takes care.
  void Read(const Process& process, const Record& record);
  void CallEnded(const Process& process, const Call& call, const rec::Return& result);
  void StatusSeen(const Process& process, const Command& command);
  void CommandEnded(const Process& process, const Command& command);
  void RecordsLost(const Process& process);

 protected:
  // A rank has made its call of the round.
  virtual void OnArrival(const Job&, const std::shared_ptr<Round>&, const Operation&) {}
  // Once for each round: when all its calls have ended, or when it is too old to keep.
  virtual void OnRound(const Job&, const Round&) {}
  // It has become part of another job, or ended long ago.
  virtual void OnJobGone(const Job&) {}

  // Null for a process without a communicator.
  const Job* JobOf(const Process& process) const;
  // In the order in which it joined them.
  std::vector<const Member*> MembersOf(const Process& process) const;
  const std::map<uint64_t, Job>& jobs() const { return jobs_; }
  // The latest time in any record. Unlike a process's own, it is the same for every rank.
  Nanos now() const { return now_; }
  void Advance(const Process& process) { now_ = std::max(now_, process.now); }

  // Takes what is no longer waited for out of each Member::open.
  void PopEnded(const Job& job);
  // Gives OnRound all that are left.
  void FlushRounds();

 private:
  struct Thread {
    std::vector<OperationRef> held;     // By a group that has not ended.
    std::vector<OperationRef> in_call;  // Launched by the call that is open.
  };
  // What is kept of one process.
  struct Local {
    Job* job = nullptr;
    bool trimmed = false;
    std::unordered_map<uint64_t, Member*> members;  // By the id of their record.
    std::unordered_map<uint64_t, std::vector<OperationRef>>
        commands;  // One may wait for several peers.
    std::unordered_map<uint32_t, Thread> threads;
  };

  // In ledger_members.cc.
  void Define(const Process& process, uint64_t id, const rec::Communicator& record, bool in_call);
  Communicator& CommunicatorFor(Local& local, const Process& process,
                                const rec::Communicator& record);
  void Merge(Job& into, Job& from);
  void DropEndedJobs();

  Local* LocalOf(const Process& process);
  void AddOperation(const Process& process, const Call& call, const rec::Collective& detail);
  void RestorePosition(const Process& process, Api api, const rec::Collective& detail);
  // Raises the participant's highest sequence number. Null if there are too many series.
  Communicator::Progress* RecordCall(Member& member, const Series& series, uint32_t participant,
                                     uint64_t sequence);
  void ApplyAsyncState(Member& member, int32_t state);
  void Launch(const OperationRef& operation);
  void Conclude(Operation& operation, const Command& command);
  void Retract(Operation& operation);
  void SetState(Operation& operation, Operation::State state);
  void Retire(Communicator& communicator, Communicator::Progress& series, uint64_t sequence);
  Job& JobOf(const Communicator& communicator);

  std::map<uint64_t, Job> jobs_;
  std::unordered_map<size_t, Local> locals_;  // By Process::index.
  std::multimap<uint64_t, Communicator*> by_key_;
  uint64_t last_job_ = 0;
  size_t members_ = 0, kept_operations_ = 0, series_count_ = 0;
  Nanos now_ = 0;
};

// A Listener, such as a Rule, that keeps a ledger.
template <typename Base>
class LedgerListener : public Base, protected Ledger {
 public:
  bool WantsCalls(Role role) const override {
    return role == Role::kOther || role == Role::kCreate || role == Role::kEnqueue;
  }
  void OnOtherRecord(const Process& process, const Record& record) override {
    Read(process, record);
  }
  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    CallEnded(process, call, result);
  }
  void OnStatus(const Process& process, const Command& command, const rec::Status&) override {
    StatusSeen(process, command);
  }
  void OnCommandEnd(const Process& process, const Command& command) override {
    if (command.shape->kind == rec::CommandKind::kCollective) CommandEnded(process, command);
  }
  void OnGap(const Process& process, bool dropped) override {
    if (!dropped) RecordsLost(process);
  }
};

}  // namespace clwatch::collective
