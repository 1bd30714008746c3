// Which commands the program has put in order: by a queue, a barrier, an event or a wait on the
// host. It is about guarantees, so when a command happened to end does not matter.
//
// It remembers only the latest commands, and searches only so far. Where it cannot tell, it answers
// that they are in order. What one thread has waited for counts for all threads, since we do not
// see how they synchronise.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "analysis/model/command.h"
#include "base/flat_map.h"

namespace clwatch {

class CommandOrder {
 public:
  // Commands are added in the order of their enqueues.
  void Add(const Command& command);

  // The host knows that these have ended, and so all that came before them.
  void Finished(uint64_t command);
  void FinishedAllBefore(uint64_t command);
  void FinishedQueue(const Queue& queue);
  void FinishedEverything() { floor_ = newest_; }

  void Forget(const Queue& queue) { lanes_.Erase(KeyOf(queue)); }

  bool IsFinished(uint64_t command);
  // Whether `later` cannot start before `earlier` has ended.
  bool Precedes(uint64_t earlier, uint64_t later);

 private:
  struct Lane {
    uint64_t newest = 0;
    uint64_t last_waiting = 0;  // The latest command with a wait list.
    uint64_t last_barrier = 0;
    uint64_t finished_through = 0;
  };
  struct Node {
    uint64_t id = 0;
    std::shared_ptr<Lane> lane;
    uint64_t previous_waiting = 0;  // The lane's `last_waiting` and `last_barrier` before it.
    uint64_t barrier = 0;
    std::vector<uint64_t> waits;
    bool after_all = false;  // It follows all the earlier commands of its lane.
    bool gated = false;      // It waits for an event that the host, or someone unknown, sets.
    bool finished = false;
    bool lane_finished = false;  // So are all the earlier commands of its lane.
    uint64_t visit = 0;
  };
  // With `whole_lane`, every earlier command of the node's lane is meant as well.
  struct Step {
    uint64_t id;
    bool whole_lane;
  };

  static uint64_t KeyOf(const Queue& queue) { return reinterpret_cast<uintptr_t>(&queue); }
  Node* Find(uint64_t id);
  void PushPredecessors(const Node& node, bool whole_lane);
  void FinishSteps();

  FlatMap<std::shared_ptr<Lane>> lanes_;  // By KeyOf their queue.
  std::vector<Node> nodes_;               // A ring, by id.
  std::vector<Step> steps_;
  uint64_t newest_ = 0;
  uint64_t floor_ = 0;  // Commands up to this one count as finished.
  uint64_t visit_ = 0;
};

}  // namespace clwatch
