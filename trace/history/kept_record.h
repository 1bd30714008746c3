// A record that is kept while history is thinned. Keeping it keeps all that it needs.
#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "trace/schema/record.h"

namespace clwatch {

class KeptRecords;
struct KeptRecord;
using KeptRef = boost::intrusive_ptr<KeptRecord>;

struct KeptRecord {
  Record View() const { return {type, thread, time, id, payload}; }
  Record ViewOfReturn() const { return {RecordType::kReturn, thread, return_time, 0, result}; }

  uint64_t order = 0;  // Its place among the records that were read.
  RecordType type{};
  uint32_t thread = 0;
  Nanos time = 0;
  uint64_t id = 0;
  std::string payload;
  std::vector<KeptRef> needs;

  // The Return of a call. `return_order` is 0 while it is open.
  uint64_t return_order = 0;
  Nanos return_time = 0;
  std::string result;

  KeptRecords* owner = nullptr;
  uint32_t references = 0;
};

// Recycles their storage, since nearly every record is kept for a moment. It outlives all KeptRefs.
class KeptRecords {
 public:
  KeptRef Keep(const Record& record, uint64_t order) {
    if (unused_.empty()) unused_.push_back(&storage_.emplace_back(KeptRecord{.owner = this}));
    KeptRecord& kept = *unused_.back();
    unused_.pop_back();
    kept.order = order;
    kept.type = record.type;
    kept.thread = record.thread;
    kept.time = record.time;
    kept.id = record.id;
    if (kept.payload != record.payload) kept.payload = record.payload;  // Programs repeat.
    kept.return_order = 0;
    return &kept;
  }

  ~KeptRecords() {
    // Damaged input can make records need each other.
    for (KeptRecord& kept : storage_) kept.needs.clear();
  }

 private:
  friend void intrusive_ptr_add_ref(KeptRecord* kept);
  friend void intrusive_ptr_release(KeptRecord* kept);

  // A loop, since a chain of needs can be longer than the stack is deep.
  void Recycle(KeptRecord* kept) {
    constexpr size_t kMaxSpareBytes = 4096;
    if (kept->needs.empty() && kept->payload.capacity() <= kMaxSpareBytes)
      return unused_.push_back(kept);
    dying_.push_back(kept);
    if (dying_.size() > 1) return;
    for (size_t i = 0; i < dying_.size(); ++i) {
      KeptRecord& each = *dying_[i];
      each.needs.clear();
      if (each.payload.capacity() > kMaxSpareBytes) std::string().swap(each.payload);
      unused_.push_back(&each);
    }
    dying_.clear();
  }

  std::deque<KeptRecord> storage_;
  std::vector<KeptRecord*> unused_, dying_;
};

inline void intrusive_ptr_add_ref(KeptRecord* kept) { ++kept->references; }
inline void intrusive_ptr_release(KeptRecord* kept) {
  if (--kept->references == 0) kept->owner->Recycle(kept);
}

}  // namespace clwatch
