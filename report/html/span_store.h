// The spans of a timeline, in bounded memory. The latest of each lane stay exact. Older ones merge
// with their neighbours into blocks no longer than a grain, which grows with the run; a span longer
// than the grain therefore stays exact too.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "base/nanos.h"

namespace clwatch {

class SpanStore {
 public:
  struct Item {
    Nanos begin = 0, duration = 0;
    uint64_t command = 0;  // Of the first span.
    uint32_t label = 0;    // Of the longest span.
    uint8_t state = 0;     // Likewise.
    uint64_t count = 1;
    Nanos longest = 0;
  };
  struct Row {
    std::vector<Item> merged;
    std::deque<Item> exact;  // After all of `merged`.
  };

  // `max_merged` must be at least twice the number of rows.
  SpanStore(size_t max_exact, size_t max_merged) : max_exact_(max_exact), max_merged_(max_merged) {}

  // The items of a row must come in time order, and end before INT64_MAX / 2.
  void Add(size_t row, Item item);

  const std::vector<Row>& rows() const { return rows_; }
  Nanos grain() const { return grain_; }

 private:
  void Merge(Row& row, const Item& item);
  void Evict();

  size_t max_exact_, max_merged_;
  size_t exact_ = 0, merged_ = 0;
  Nanos grain_ = kMicrosecond;
  std::vector<Row> rows_;
};

}  // namespace clwatch
