// The tensors of each process over time, by the line of the user's code that made them. Attach one
// to an engine.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "analysis/memory/ledger.h"

namespace clwatch {

struct TensorLine {
  StackRef stack;
  Amount live, made;
  uint64_t highest = 0;  // Of `live.bytes`, at any time.
  Series history;        // Of the same.

  // See MemoryHolder.
  Amount saved;
  uint64_t saved_at_peak = 0;
};

// Of one process on one device.
struct TensorAccount {
  size_t process = 0;
  uint32_t pid = 0;
  std::string device;
  uint64_t made = 0, live = 0, peak = 0, peaks = 0;
  Nanos peak_time = 0;
  bool has_trend = false;
  Series history;  // It may begin with thinned history, whose peak may be higher than `peak`.
  std::map<StackId, TensorLine> lines;

  Amount AtPeak(const TensorLine& line) const {
    return line.saved_at_peak == peaks ? line.saved : line.live;
  }
  // By their share of the peak, and then by their own highest.
  std::vector<const TensorLine*> BiggestLines() const;
};

class TensorLedger : public Listener {
 public:
  void OnTensorMade(const Process& process, const Tensor& tensor) override;
  void OnTensorFreed(const Process& process, const Tensor& tensor, const TensorFree&) override;
  void OnTrend(const Process& process, rec::Trend::Of what, const Device* device,
               const Series& series) override;
  void OnGap(const Process& process, bool dropped) override;

  // By process and Device::id.
  const std::map<std::pair<size_t, uint64_t>, TensorAccount>& accounts() const { return accounts_; }

 private:
  TensorAccount& AccountOf(const Process& process, const Device* device);
  void Change(const Process& process, const Tensor& tensor, bool made);

  std::map<std::pair<size_t, uint64_t>, TensorAccount> accounts_;
};

}  // namespace clwatch
