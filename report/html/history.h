// What the page shows of a run's course, gathered in bounded memory while the trace is played.
#pragma once

#include <map>
#include <unordered_map>

#include "analysis/memory/ledger.h"
#include "analysis/pace/step_tracker.h"
#include "analysis/pace/throughput.h"
#include "analysis/tensors/tensor_ledger.h"
#include "report/device_total.h"
#include "report/html/span_store.h"
#include "report/timeline/timeline.h"

namespace clwatch {

class History : private TimelineSink, public Listener {
 public:
  struct KernelTotal;

  // What spans with one name and call site share.
  struct Label {
    enum class Kind : uint8_t { kCall, kWait, kKernel, kTransfer };
    Kind kind{};
    std::string name;
    std::string detail;
    StackRef stack;
    const KernelTotal* kernel = nullptr;
    TimeAccuracy accuracy{};  // The worst of its spans.
  };

  // The launches of one kernel and build, in all processes.
  struct KernelTotal {
    std::shared_ptr<const Variant> variant;  // Null for work without source, such as a collective.
    std::string name;
    uint64_t launches = 0, unfinished = 0;
    TimeAccuracy accuracy{};  // The worst of its times.
    DeviceTotal on_device;
    DeviceTotal::Sum sum;  // Set by Finish.
    bool stuck = false;
    rec::Times times;
    std::map<StackRef, uint64_t> sites;  // Launches by call site, for as many as fit.
  };

  // Attaches itself, so make it before the first record.
  explicit History(Engine& engine);
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  // Call once, after Engine::Finish.
  void Finish(const std::vector<Finding>& findings);

  void OnPastCommands(const Process& process, const PastCommands& past) override;

  Nanos origin() const { return timeline_.origin(); }

  std::vector<Lane> lanes;  // Numbered as the rows of `spans`.
  SpanStore spans;
  std::vector<Label> labels;
  std::vector<std::pair<size_t, size_t>> waits;  // Between the last spans of two lanes.
  uint64_t calls = 0, commands = 0;
  uint64_t left_out = 0;      // Spans on lanes past the limit.
  uint64_t without_site = 0;  // Spans whose label had no room for their sizes and call site.

  std::map<std::tuple<std::string, std::string, uint64_t>, KernelTotal> kernels;
  uint64_t launches_left_out = 0;

  std::map<size_t, Series> depths;  // By process.
  MemoryLedger memory;
  TensorLedger tensors;
  StepTracker steps;
  Throughput throughput;

 private:
  struct Known {
    uint32_t label = 0;
    KernelTotal* kernel = nullptr;
    uint64_t* at_site = nullptr;  // Its count in KernelTotal::sites.
  };

  void OnSpan(const Process& process, const Lane& lane, const Span& span) override;
  void OnDepth(const Process& process, uint64_t depth) override;
  void OnWait(const Lane& waiter, const Lane& awaited) override;

  Known Look(const Process& process, const Span& span);
  uint32_t LabelOf(const Process& process, const Span& span, const KernelTotal* kernel);
  uint64_t* CountAtSite(KernelTotal& kernel, const StackRef& site);
  KernelTotal* TotalOf(const Shape& shape);

  Engine& engine_;
  Timeline timeline_;
  std::unordered_map<size_t, size_t> row_of_lane_;
  // By process, and a shape's id or a call's name and stack.
  std::map<std::pair<size_t, uint64_t>, Known> known_;
  std::map<std::pair<std::string, const KernelTotal*>, uint32_t> plain_labels_;
  size_t kernel_sites_ = 0;
};

}  // namespace clwatch
