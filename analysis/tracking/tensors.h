// Keeps Process::tensors, and finds the tensors that commands point into.
#pragma once

#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "analysis/tracking/audience.h"
#include "base/flat_map.h"
#include "trace/schema/tensors.h"

namespace clwatch {

class TensorTracker : ModelWriter {
 public:
  explicit TensorTracker(const ModelWriter& writer) : ModelWriter(writer) {}

  // `segment` holds its address, or is null.
  void OnTensor(const rec::Tensor& record, const Memory* segment);
  void OnFreed(const rec::TensorFreed& record);
  void OnRefused(const rec::TensorRefused& record);
  void OnCaptured(uint64_t id, const rec::Captured& record);

  // Memory of the driver counts as one buffer, until a tensor turns up in it.
  void OnAllocated(const Memory& memory);
  void OnReleased(const Memory& memory);

  // Ends, unseen, the tensors of an allocator that are at none of these addresses.
  void ForgetAllBut(const std::unordered_set<Handle>& addresses);
  // By the framework's number; a guess if no tensor has shown it. Null without any device.
  const Device* DeviceNumbered(uint64_t number) const;

  // Fills in Arguments::tensors.
  void OnEnqueue(Command& command, const rec::Enqueue& record);

 private:
  struct Site {
    StackId line = 0;
    bool by_script = false, by_framework = false, fills_graph_pool = false;
  };
  // The words of a kernel's structures that have pointed into a live tensor at every launch.
  struct SteadyWords {
    uint32_t launches = 0;
    std::vector<uint32_t> places;  // Ascending.
  };

  Site SiteOf(StackId stack, Api api);
  void Add(Tensor tensor, const Site& site);
  void Remove(Handle address, const TensorFree& free);
  void RemoveRange(Handle address, uint64_t size, const TensorFree& free);
  // Notes the use, unless `use` is 0. False if no tensor is there.
  bool Point(Handle address, int32_t argument, uint64_t use, std::vector<TensorPointer>& found);
  void Resolve(const Variant* kernel, Packed<rec::Argument> arguments,
               Packed<rec::Pointer> pointers, uint64_t use, std::vector<TensorPointer>& found);
  void CountStreaks(const Variant& kernel, std::vector<TensorPointer>& found);

  FlatMap<Site> sites_;  // By StackId.
  std::map<std::pair<std::string, uint32_t>, StackId> lines_;
  StackId last_script_stack_ = 0, last_script_line_ = 0;
  Api allocating_api_{};                       // Of the latest allocation of the driver.
  std::map<uint32_t, const Device*> devices_;  // By the framework's number.
  std::unordered_set<uint64_t> graph_segments_;
  FlatMap<SteadyWords> steady_;   // By Variant::id.
  std::vector<uint32_t> places_;  // Scratch.
};

}  // namespace clwatch
