// The records of thinned history that belong to no object, call or command: the process, its
// stacks, its clock, its labels and its communicators. Of each, the latest is kept.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "trace/history/kept_record.h"
#include "trace/schema/collective.h"

namespace clwatch {

class ProcessFacts {
 public:
  static bool Keeps(RecordType type);

  // For a record of a type that it keeps.
  void Add(KeptRef record);
  // How far a rank has got decides who is late, also once the call itself is dropped. `record` is a
  // rec::Collective in the form that trimmed history has.
  void AddPosition(KeptRef record);

  // Null if the thread has none.
  const KeptRef* PhaseOf(uint32_t thread) const;
  // For how long the process has been stopped in all.
  Nanos paused() const { return paused_; }

  void ForEach(const std::function<void(const KeptRef&)>& visit) const;

 private:
  void AddTick(KeptRef tick);
  void AddPhase(KeptRef phase);

  std::map<std::pair<RecordType, std::string>, KeptRef> latest_;
  std::unordered_map<uint32_t, KeptRef> phases_;  // By thread.
  KeptRef tick_;
  std::deque<KeptRef> pauses_;  // The ticks that ended the latest ones.
  Nanos paused_ = 0;
  uint32_t main_thread_ = 0;
  // By the communicator's id: its record, and its positions by call and peer.
  std::map<uint64_t, std::map<std::pair<uint64_t, int32_t>, KeptRef>> communicators_;
  std::deque<uint64_t> destroyed_;
};

}  // namespace clwatch
