#include "analysis/model/command_order.h"

#include <algorithm>

namespace clwatch {
namespace {

constexpr size_t kRemembered = 4096;
constexpr size_t kMaxSearched = 256;
constexpr size_t kMaxOrderedWaits = 64;

}  // namespace

CommandOrder::Node* CommandOrder::Find(uint64_t id) {
  if (nodes_.empty() || id == 0) return nullptr;
  Node& node = nodes_[id % kRemembered];
  return node.id == id ? &node : nullptr;
}

void CommandOrder::Add(const Command& command) {
  nodes_.resize(kRemembered);
  std::shared_ptr<Lane>& lane = lanes_[KeyOf(*command.queue)];
  if (!lane) lane = std::make_shared<Lane>();

  Node& node = nodes_[command.id % kRemembered];
  node.id = command.id;
  if (node.lane != lane) node.lane = lane;
  node.previous_waiting = lane->last_waiting;
  node.barrier = lane->last_barrier;
  node.after_all = command.WaitsForAllEarlier();
  node.gated =
      command.waits.size() > kMaxOrderedWaits || InfoOf(command.shape->api).Has(ApiInfo::kGated);
  node.finished = node.lane_finished = false;
  node.waits.clear();
  for (const Dependency& event : command.waits) {
    if (event.command == 0) {
      node.gated = true;
    } else if (node.waits.size() < kMaxOrderedWaits) {
      node.waits.push_back(event.command);
    }
  }

  newest_ = std::max(newest_, command.id);
  lane->newest = std::max(lane->newest, command.id);
  if (node.gated || !node.waits.empty()) lane->last_waiting = command.id;
  if (command.queue->out_of_order && command.shape->kind == rec::CommandKind::kBarrier) {
    lane->last_barrier = command.id;
  }
}

// Only the commands with wait lists lead out of a lane, so the others are skipped.
void CommandOrder::PushPredecessors(const Node& node, bool whole_lane) {
  for (const uint64_t id : node.waits) steps_.push_back({id, false});
  if (whole_lane || node.after_all) {
    steps_.push_back({node.previous_waiting, true});
  } else {
    steps_.push_back({node.barrier, false});
  }
}

void CommandOrder::Finished(uint64_t command) {
  steps_.assign(1, {command, false});
  FinishSteps();
}

void CommandOrder::FinishedAllBefore(uint64_t command) {
  const Node* node = Find(command);
  if (node == nullptr) return;
  steps_.clear();
  PushPredecessors(*node, false);
  FinishSteps();
  if (node->after_all) {
    node->lane->finished_through = std::max(node->lane->finished_through, command - 1);
  }
}

void CommandOrder::FinishedQueue(const Queue& queue) {
  const std::shared_ptr<Lane>* found = lanes_.Find(KeyOf(queue));
  if (found == nullptr) return;
  Lane& lane = **found;
  steps_.assign(1, {lane.last_waiting, true});
  FinishSteps();
  lane.finished_through = lane.newest;
}

void CommandOrder::FinishSteps() {
  while (!steps_.empty()) {
    const Step step = steps_.back();
    steps_.pop_back();
    Node* const node = Find(step.id);
    if (node == nullptr) {
      // We no longer know what it followed.
      floor_ = std::max(floor_, step.id);
      continue;
    }
    // A lane is marked before its earlier steps are taken, so each node has marks of its own.
    const bool whole_lane = step.whole_lane || node->after_all;
    if (whole_lane ? node->lane_finished : node->finished) continue;
    node->finished = true;
    if (whole_lane) {
      node->lane_finished = true;
      node->lane->finished_through = std::max(node->lane->finished_through, node->id);
    }
    PushPredecessors(*node, whole_lane);
  }
}

bool CommandOrder::IsFinished(uint64_t command) {
  const Node* node = Find(command);
  return command <= floor_ || node == nullptr || node->finished ||
         command <= node->lane->finished_through;
}

bool CommandOrder::Precedes(uint64_t earlier, uint64_t later) {
  if (IsFinished(earlier)) return true;
  const Lane* const goal = Find(earlier)->lane.get();
  ++visit_;
  steps_.assign(1, {later, false});
  for (size_t searched = 0; !steps_.empty(); ++searched) {
    const Step step = steps_.back();
    steps_.pop_back();
    if (step.id == 0) continue;
    Node* const node = Find(step.id);
    // A gate may be opened at any later time, even one from before `earlier`.
    if (step.id < earlier && (node == nullptr || !node->gated || IsFinished(step.id))) continue;
    if (node == nullptr || node->gated || step.id == earlier || searched > kMaxSearched)
      return true;
    const bool whole_lane = step.whole_lane || node->after_all;
    if (whole_lane && node->lane.get() == goal) return true;

    const uint64_t mark = 2 * visit_ + (whole_lane ? 1 : 0);
    if (node->visit >= mark) continue;
    node->visit = mark;
    PushPredecessors(*node, whole_lane);
  }
  return false;
}

}  // namespace clwatch
