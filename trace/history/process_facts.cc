#include "trace/history/process_facts.h"

#include <algorithm>
#include <vector>

namespace clwatch {
namespace {

constexpr size_t kMaxKeptPauses = 16, kMaxKeptPhases = 256, kMaxDestroyedCommunicators = 64;

}  // namespace

bool ProcessFacts::Keeps(RecordType type) {
  using enum RecordType;
  switch (type) {
    case kProcess:
    case kSettings:
    case kTick:
    case kExiting:
    case kException:
    case kStopping:
    case kStopped:
    case kCaptureEnd:
    case kEnd:
    case kLoss:
    case kFact:
    case kModule:
    case kCommunicator:
    case kPhase:
    case kStack:
    case kDevice:
      return true;
    default:
      return false;
  }
}

void ProcessFacts::Add(KeptRef record) {
  std::string key;
  switch (record->type) {
    case RecordType::kTick:
      return AddTick(std::move(record));
    case RecordType::kPhase:
      return AddPhase(std::move(record));
    case RecordType::kCommunicator:
      communicators_[record->id][{}] = record;
      return;
    case RecordType::kProcess:
      main_thread_ = record->View().As<rec::Process>().pid;
      break;
    case RecordType::kLoss:
      if (const auto earlier = latest_.find({record->type, key}); earlier != latest_.end()) {
        record->payload = Encode(rec::Loss{earlier->second->View().As<rec::Loss>().records +
                                           record->View().As<rec::Loss>().records});
      }
      break;
    case RecordType::kFact:
      key = record->View().As<rec::Fact>().name;
      break;
    case RecordType::kModule:
      key = record->payload;
      break;
    case RecordType::kStack:
    case RecordType::kDevice:
      key = std::to_string(record->id);
      break;
    default:
      break;
  }
  latest_[{record->type, std::move(key)}] = record;
}

void ProcessFacts::AddTick(KeptRef tick) {
  const Nanos paused = tick->View().As<rec::Tick>().paused;
  if (paused > paused_) {
    // A pause for a checkpoint tool grows at every tick.
    if (pauses_.size() == kMaxKeptPauses) pauses_.pop_front();
    if (!pauses_.empty() && pauses_.back() == tick_ && tick->time - tick_->time < kSecond)
      pauses_.pop_back();
    pauses_.push_back(tick);
    paused_ = paused;
  }
  tick_ = std::move(tick);
}

// Nothing tells that a thread has ended, so the labels that have stood longest make room.
void ProcessFacts::AddPhase(KeptRef phase) {
  const uint32_t thread = phase->thread;
  phases_[thread] = std::move(phase);
  if (phases_.size() <= kMaxKeptPhases) return;
  const auto oldest = std::ranges::min_element(phases_, {}, [this](const auto& entry) {
    return std::pair(entry.first == main_thread_, entry.second->order);
  });
  phases_.erase(oldest);
}

void ProcessFacts::AddPosition(KeptRef record) {
  const auto detail = record->View().As<rec::Collective>();
  const auto communicator = communicators_.find(detail.communicator);
  if (communicator == communicators_.end()) return;
  communicator->second[{record->id, detail.peer}] = record;
  const auto api = static_cast<Api>(record->id);
  if (api != Api::ncclCommDestroy && api != Api::ncclCommAbort) return;
  destroyed_.push_back(detail.communicator);
  if (destroyed_.size() <= kMaxDestroyedCommunicators) return;
  communicators_.erase(destroyed_.front());
  destroyed_.pop_front();
}

const KeptRef* ProcessFacts::PhaseOf(uint32_t thread) const {
  const auto found = phases_.find(thread);
  return found == phases_.end() ? nullptr : &found->second;
}

void ProcessFacts::ForEach(const std::function<void(const KeptRef&)>& visit) const {
  for (const auto& [key, record] : latest_) visit(record);
  for (const auto& [thread, record] : phases_) visit(record);
  for (const auto& [id, records] : communicators_) {
    for (const auto& [key, record] : records) visit(record);
  }
  std::ranges::for_each(pauses_, visit);
  visit(tick_);
}

}  // namespace clwatch
