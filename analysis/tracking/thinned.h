// Applies the totals and trends of a base or a checkpoint to the model (trace/schema/history.h).
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "analysis/tracking/calls.h"
#include "trace/schema/history.h"

namespace clwatch {

class ThinnedHistory : ModelWriter {
 public:
  ThinnedHistory(const ModelWriter& writer, References& references, Catalog& catalog,
                 CommandTracker& commands, CallTracker& calls)
      : ModelWriter(writer),
        references_(references),
        catalog_(catalog),
        commands_(commands),
        calls_(calls) {}

  // For a kThinned, kSkip, kCommandTotals, kTrend, kSiteChanges or kDropped.
  void Feed(const Record& record);
  // After a kKernel among the kept records.
  void OnKernel(const Record& record);

 private:
  void OnSkip(const rec::Skip& skip);
  void ReleaseAllBut(Packed<rec::Skip::Object> objects);
  void OnTotals(const rec::CommandTotals& totals);
  void OnTrend(const rec::Trend& trend);
  void OnDropped(const rec::Dropped& dropped);

  References& references_;
  Catalog& catalog_;
  CommandTracker& commands_;
  CallTracker& calls_;
  bool skipping_ = false;
  // Until the Dropped: the variants by the ids of their kernels, released ones too, and the shapes
  // whose history comes from totals.
  std::unordered_map<uint64_t, std::shared_ptr<const Variant>> variants_;
  std::unordered_set<uint32_t> restored_;
};

}  // namespace clwatch
