// Writes the ends of one queue's commands, for every API, gathered into few rec::Done.
#pragma once

#include <utility>

#include "shim/halt.h"
#include "shim/thread_state.h"
#include "trace/schema/records.h"

namespace clwatch::shim {

class DoneWriter {
 public:
  explicit DoneWriter(Handle queue) : queue_(queue) {}
  ~DoneWriter() { Flush(); }

  // `status` is rec::kComplete, or the negative error that ended it.
  void Add(uint64_t id, int32_t status) { Append(id, {.status = status}); }

  // Times are by any one clock, and may wrap. `enqueued` gives the time of the command's own
  // enqueue; it is called only for the first of a record, which ties that clock to ours.
  template <typename Enqueued>
  void AddTimed(uint64_t id, uint64_t start, uint64_t duration, Enqueued enqueued) {
    const auto gap = static_cast<Nanos>(start - (last_end_ != 0 ? last_end_ : enqueued()));
    last_end_ = start + duration;
    Append(id, {.gap = gap, .duration_plus_one = duration + 1});
  }

  // The commands up to this one that we hold no event for have ended too.
  void EndUnfollowed(uint64_t id) { through_ = id; }

  void Flush() {
    if (completions_.empty() && through_ == 0) return;
    StayIfHalted();
    Write(rec::Done{queue_, completions_, std::exchange(through_, 0)}, first_id_);
    completions_.Clear();
    last_end_ = 0;
  }

 private:
  static constexpr size_t kMaxBytes = 1536;

  void Append(uint64_t id, rec::Completion completion) {
    if (completions_.empty()) first_id_ = last_id_ = id;
    completion.id_step = static_cast<int64_t>(id - last_id_);
    last_id_ = id;
    completions_.Add(completion);
    if (completions_.bytes().size() > kMaxBytes) Flush();
  }

  const Handle queue_;
  Packer<rec::Completion> completions_;
  uint64_t first_id_ = 0, last_id_ = 0, through_ = 0, last_end_ = 0;
};

}  // namespace clwatch::shim
