#include "trace/history/command_totals.h"

#include <algorithm>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/hash.h"

namespace clwatch {
namespace {

// What is kept, for their totals alone, of kernels that the program has released.
constexpr size_t kMaxReleasedKernels = 1024, kMaxReleasedProgramBytes = size_t{8} << 20;

}  // namespace

void CommandTotals::Row::Open(uint64_t depth_of_queue) {
  ++unfinished_;
  totals_.deepest = std::max(totals_.deepest, depth_of_queue);
}

void CommandTotals::Row::End(bool failed, Nanos running_for) {
  --unfinished_;
  ++(failed ? totals_.failed : totals_.completed);
  if (failed) return;
  totals_.moved += totals_.bytes;
  totals_.longest_running = std::max(totals_.longest_running, running_for);
}

void CommandTotals::Row::AddTime(Nanos duration) {
  totals_.times.Add(duration);
  totals_.moved_timed += totals_.bytes;
  Remember(duration);
}

void CommandTotals::Row::Add(const rec::CommandTotals& other) {
  totals_.completed += other.completed;
  totals_.failed += other.failed;
  totals_.moved += other.moved;
  totals_.moved_timed += other.moved_timed;
  totals_.times.Add(other.times);
  totals_.longest_running = std::max(totals_.longest_running, other.longest_running);
  totals_.deepest = std::max(totals_.deepest, other.deepest);
  for (const Nanos duration : other.latest) Remember(duration);
}

void CommandTotals::Row::Describe(const std::function<void(rec::CommandTotals)>& use) const {
  Packer<Nanos> latest;
  for (uint64_t i = remembered_ - std::min<uint64_t>(remembered_, kLatest); i < remembered_; ++i)
    latest.Add(latest_[i % kLatest]);
  rec::CommandTotals whole = totals_;
  whole.kernel = kernel_ != nullptr ? kernel_->id : 0;
  whole.global = {global_};
  whole.local = {local_};
  whole.latest = latest;
  use(whole);
}

CommandTotals::Row& CommandTotals::RowOf(const rec::CommandTotals& key, const Kernel* kernel) {
  uint64_t hash = Mixed(Hash(key.global.bytes), static_cast<uint64_t>(key.api) << 1 | key.merged);
  for (const uint64_t field : {Hash(key.local.bytes), uint64_t{key.stack}, key.queue, key.bytes,
                               kernel != nullptr ? kernel->identity : 0}) {
    hash = Mixed(hash, field);
  }
  const auto [entry, added] = rows_.try_emplace(hash);
  Row& row = entry->second;
  if (added) {
    constexpr size_t kMaxSizes = 3 * kMaxVarintSize;
    row.totals_ = {.api = key.api,
                   .kind = key.kind,
                   .stack = key.stack,
                   .queue = key.queue,
                   .bytes = key.bytes,
                   .merged = key.merged};
    row.global_ = key.global.bytes.substr(0, kMaxSizes);
    row.local_ = key.local.bytes.substr(0, kMaxSizes);
    if (kernel != nullptr) row.kernel_ = &kernels_[kernel->identity];
  }
  if (kernel != nullptr && row.kernel_ != nullptr && row.kernel_->definition != kernel->definition)
    *row.kernel_ = *kernel;
  row.used_at_ = ++uses_;
  return row;
}

void CommandTotals::Shrink(const IsAlive& is_alive) {
  std::vector<std::pair<uint64_t, uint64_t>> newest_first;  // When it was used, and its hash.
  newest_first.reserve(rows_.size());
  for (const auto& [hash, row] : rows_) newest_first.emplace_back(row.used_at_, hash);
  std::ranges::sort(newest_first, std::greater());

  std::unordered_set<uint64_t> kept_kernels, programs;
  size_t released = 0, program_bytes = 0;
  const auto keeps = [&](const Kernel& kernel) {
    if (kept_kernels.contains(kernel.identity) || is_alive(RecordType::kKernel, kernel.id))
      return true;
    const size_t size = programs.contains(kernel.program) ? 0 : kernel.program_size;
    if (released == kMaxReleasedKernels || program_bytes + size > kMaxReleasedProgramBytes)
      return false;
    ++released;
    program_bytes += size;
    programs.insert(kernel.program);
    return true;
  };

  std::vector<std::pair<Row, bool>> moving;  // With whether it is merged.
  size_t detailed = 0;
  for (const auto& [used_at, hash] : newest_first) {
    Row& row = rows_.at(hash);
    const bool in_use = row.unfinished_ != 0;
    const bool loses_kernel = row.kernel_ != nullptr && !in_use && !keeps(*row.kernel_);
    if (loses_kernel) row.kernel_ = nullptr;
    if (row.kernel_ != nullptr) kept_kernels.insert(row.kernel_->identity);
    const bool merges = loses_kernel || (!row.totals_.merged && ++detailed > kMaxRows);
    const uint64_t queue = row.totals_.queue;
    if (in_use || (!merges && (queue == 0 || is_alive(RecordType::kQueue, queue)))) continue;
    moving.emplace_back(std::move(rows_.extract(hash).mapped()), merges);
  }
  for (size_t i = moving.size(); i-- > 0;) {
    const Row& row = moving[i].first;
    const bool merges = moving[i].second;
    row.Describe([&](rec::CommandTotals totals) {
      totals.queue = 0;
      const rec::CommandTotals by_kernel{.api = totals.api, .kind = totals.kind, .merged = true};
      Row& into = RowOf(merges ? by_kernel : totals, row.kernel_);
      into.Add(totals);
      into.used_at_ = row.used_at_;
    });
  }
  std::erase_if(kernels_, [&](const auto& entry) { return !kept_kernels.contains(entry.first); });
  shrink_at_ = 2 * std::max(kMaxRows, rows_.size());
}

void CommandTotals::ForEachDefinition(const std::function<void(const KeptRef&)>& visit) const {
  for (const auto& [identity, kernel] : kernels_) visit(kernel.definition);
}

void CommandTotals::Emit(const std::function<void(const rec::CommandTotals&)>& write) const {
  std::vector<const Row*> rows;
  for (const auto& [hash, row] : rows_) {
    if (row.totals_.completed != 0 || row.totals_.failed != 0) rows.push_back(&row);
  }
  std::ranges::sort(rows, {}, &Row::used_at_);
  for (const Row* row : rows) row->Describe(write);
}

}  // namespace clwatch
