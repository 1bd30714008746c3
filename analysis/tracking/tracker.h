// Applies the records of one process to its model, and tells the listeners. Records are untrusted:
// whatever they hold, the model stays consistent and within its bounds.
//
// It keeps the facts of the process itself, and hands each other record to the class for its job.
#pragma once

#include "analysis/tracking/calls.h"
#include "analysis/tracking/code.h"
#include "analysis/tracking/definitions.h"
#include "analysis/tracking/thinned.h"

namespace clwatch {

class Tracker : ModelWriter {
 public:
  Tracker(Process& process, const Audience& audience) : ModelWriter(process, audience) {}

  void Feed(const Record& record);

 private:
  void FeedRare(const Record& record);
  void OnTensor(const rec::Tensor& tensor);
  void OnProcess(const rec::Process& record);
  void OnPhase(uint32_t thread, std::string_view text);
  void OnTick(const rec::Tick& record);
  void OnLoss(uint32_t thread, const rec::Loss& record);

  CodeTracker code_{process_};
  Catalog catalog_;
  References references_{*this};
  WaitTracker waits_{*this};
  Definitions definitions_{*this, references_, catalog_};
  CommandTracker commands_{*this, references_, catalog_, waits_};
  CallTracker calls_{*this, references_, commands_, waits_};
  ThinnedHistory thinned_{*this, references_, catalog_, commands_, calls_};
};

}  // namespace clwatch
