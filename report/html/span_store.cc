#include "report/html/span_store.h"

#include <algorithm>
#include <utility>

namespace clwatch {

void SpanStore::Add(size_t row, Item item) {
  if (row >= rows_.size()) rows_.resize(row + 1);
  item.longest = item.duration;
  rows_[row].exact.push_back(item);
  if (++exact_ > max_exact_) Evict();
}

void SpanStore::Merge(Row& row, const Item& item) {
  const Nanos end = item.begin + item.duration;
  if (row.merged.empty() || end - row.merged.back().begin > grain_) {
    row.merged.push_back(item);
    ++merged_;
    return;
  }
  Item& block = row.merged.back();
  block.duration = std::max(block.duration, end - block.begin);
  block.count += item.count;
  if (item.longest > block.longest) {
    block.longest = item.longest;
    block.label = item.label;
    block.state = item.state;
  }
}

// The fullest row gives way, so that a busy thread cannot push out a quiet queue.
void SpanStore::Evict() {
  Row& fullest = *std::ranges::max_element(rows_, {}, [](Row& row) { return row.exact.size(); });
  for (size_t count = fullest.exact.size() / 8 + 1; count > 0; --count) {
    Merge(fullest, fullest.exact.front());
    fullest.exact.pop_front();
    --exact_;
  }
  while (merged_ > max_merged_ && grain_ <= INT64_MAX / 2) {
    grain_ *= 2;
    merged_ = 0;
    for (Row& row : rows_) {
      for (const Item& item : std::exchange(row.merged, {})) Merge(row, item);
    }
  }
}

}  // namespace clwatch
