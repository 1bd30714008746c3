#include "analysis/tensors/tensor_ledger.h"

#include <algorithm>
#include <functional>

namespace clwatch {

std::vector<const TensorLine*> TensorAccount::BiggestLines() const {
  std::vector<const TensorLine*> biggest;
  biggest.reserve(lines.size());
  for (const auto& [id, line] : lines) biggest.push_back(&line);
  std::ranges::stable_sort(biggest, std::greater(), [this](const TensorLine* line) {
    return std::pair(AtPeak(*line).bytes, line->highest);
  });
  return biggest;
}

void TensorLedger::OnTensorMade(const Process& process, const Tensor& tensor) {
  if (tensor.of_framework) Change(process, tensor, /*made=*/true);
}

void TensorLedger::OnTensorFreed(const Process& process, const Tensor& tensor, const TensorFree&) {
  if (tensor.of_framework) Change(process, tensor, /*made=*/false);
}

void TensorLedger::OnTrend(const Process& process, rec::Trend::Of what, const Device* device,
                           const Series& series) {
  if (what != rec::Trend::Of::kTensors || series.points().empty()) return;
  TensorAccount& account = AccountOf(process, device);
  account.history = series;
  account.has_trend = true;
}

// Thinned history has shown only those tensors that are still there.
void TensorLedger::OnGap(const Process& process, bool dropped) {
  const auto restart = [&](Series& history, uint64_t level) {
    history = {};
    history.Set(process.now, level);
  };
  for (auto entry = accounts_.lower_bound({process.index, 0});
       dropped && entry != accounts_.end() && entry->first.first == process.index; ++entry) {
    TensorAccount& account = entry->second;
    if (!account.has_trend) restart(account.history, account.live);
    for (auto& [id, line] : account.lines) restart(line.history, line.live.bytes);
  }
}

TensorAccount& TensorLedger::AccountOf(const Process& process, const Device* device) {
  const auto [entry, added] = accounts_.try_emplace({process.index, device ? device->id : 0});
  if (added) entry->second = {process.index, process.pid, device ? device->name : ""};
  return entry->second;
}

void TensorLedger::Change(const Process& process, const Tensor& tensor, bool made) {
  // Lines past the bound share the entry of no stack.
  constexpr size_t kMaxLines = 2048;
  TensorAccount& account = AccountOf(process, tensor.device);
  const bool fits = account.lines.size() < kMaxLines || account.lines.contains(tensor.line);
  TensorLine& line = account.lines[fits ? tensor.line : 0];
  if (fits && line.made.count == 0) line.stack = process.StackOf(tensor.line);
  line.saved = account.AtPeak(line);
  line.saved_at_peak = account.peaks;
  if (made) {
    for (Amount* amount : {&line.live, &line.made})
      *amount = {amount->count + 1, amount->bytes + tensor.size};
    ++account.made;
    account.live += tensor.size;
  } else {
    line.live = {line.live.count - 1, line.live.bytes - tensor.size};
    account.live -= tensor.size;
  }
  line.highest = std::max(line.highest, line.live.bytes);
  line.history.Set(process.now, line.live.bytes);
  account.history.Set(process.now, account.live);
  if (account.live <= account.peak) return;
  account.peak = account.live;
  account.peak_time = process.now;
  ++account.peaks;
}

}  // namespace clwatch
