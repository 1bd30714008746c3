// Collects a plan for each process while a trace is played.
#pragma once

#include "analysis/listener.h"
#include "inspector/replay/programs.h"
#include "inspector/replay/run_order.h"

namespace clwatch::replay {

class PlanBuilder : public Listener {
 public:
  bool WantsCalls(Role role) const override;
  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override;
  void OnCreated(const Process& process, const Object& object) override;
  void OnDestroyed(const Process& process, const Object& object) override;
  void OnEnqueue(const Process& process, const Command& command,
                 const rec::Enqueue& record) override;
  void OnCommandEnd(const Process& process, const Command& command) override;
  void OnRecord(const Process& process, const Record& record) override;
  void OnOtherRecord(const Process& process, const Record& record) override;
  void OnGap(const Process& process, bool dropped) override;

  size_t CommandCount(const Process& process) const;
  Plan Take(const Process& process);

 private:
  struct State {
    Plan plan;  // Its steps are in the order of their enqueues.
    RunOrder order;
    Programs programs;
    std::unordered_map<uint64_t, size_t> steps;  // By command.
    std::map<Handle, uint64_t> svm;              // The sizes of live allocations, by address.
    std::set<uint64_t> over_svm;                 // Objects whose host pointer is in one.
    bool stopped = false;

    Step* Find(uint64_t command);
    bool IsInSvm(Handle address) const;
    // Nothing after this point can be replayed.
    void Stop(std::string reason);
  };

  static decltype(Step::work) WorkOfLaunch(State& state, const Process& process,
                                           const Command& command, const rec::Enqueue& record);
  static void AddData(State& state, uint64_t id, const rec::CapturedData& data);

  std::map<size_t, State> states_;
};

}  // namespace clwatch::replay
