// Puts commands into an order in which they can run one at a time. The order of their enqueues is
// one, except that what waits for a user event runs only once that is set.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "analysis/model/command.h"

namespace clwatch::replay {

class RunOrder {
 public:
  // `index` is the caller's number for the command. False if too many are held back.
  bool Add(size_t index, const Command& command);
  // For something that waits for nothing.
  void AddNow(size_t index) { order_.push_back(index); }
  void SetUserEvent(uint64_t id);

  const std::vector<size_t>& order() const { return order_; }
  size_t held() const { return held_.size(); }

 private:
  struct Entry {
    size_t index;
    uint64_t command, queue;
    bool after_all;   // It waits for all before it on its queue.
    bool before_all;  // All after it on its queue wait for it.
    std::vector<uint64_t> commands, user_events;
  };

  void Offer(Entry entry);

  std::vector<size_t> order_;
  std::vector<Entry> held_;
  std::set<uint64_t> held_commands_, unset_events_;
  std::map<uint64_t, bool> held_queues_;  // True if nothing more can run on it.
};

}  // namespace clwatch::replay
