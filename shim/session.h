// The recording of one process. It starts at the first intercepted call and is never destroyed:
// programs call OpenCL from their very last destructors. A forked child starts its own.
#pragma once

#include <array>
#include <atomic>

#include "shim/follow/observer.h"
#include "shim/fork_mutex.h"
#include "shim/thread_state.h"
#include "trace/schema/records.h"
#include "trace/shm/segment.h"
#include "trace/store/folder.h"

namespace clwatch::shim {

class Scribe;
class StackTable;

class Session {
 public:
  // The current session, started now if there is none. Null if it cannot be.
  static Session* Start();

  Segment& segment() const { return segment_; }
  const ProcessFiles& files() const { return files_; }
  const rec::Settings& settings() const { return settings_; }
  Observer& observer() { return observer_; }
  Scribe& scribe() const { return *scribe_; }
  StackTable& stacks() const { return *stacks_; }

  // Counts from 1 for each type; commands count under kEnqueue.
  uint64_t NextId(RecordType type) {
    return last_ids_[static_cast<size_t>(type)].fetch_add(1, std::memory_order_relaxed) + 1;
  }

  uint64_t LastId(RecordType type) const {
    return last_ids_[static_cast<size_t>(type)].load(std::memory_order_relaxed);
  }

  // Called when exit begins, before the driver's destructors run.
  void BeginExit();
  bool exiting() const { return exiting_thread() != 0; }
  pid_t exiting_thread() const { return exiting_thread_.load(std::memory_order_relaxed); }

  // Ends the trace and removes the segment. Safe in a signal handler and after vfork.
  void Close(int exit_status);

 private:
  Session(Segment& segment, ProcessFiles files, const rec::Settings& settings);
  static Session* Create();

  Segment& segment_;
  const ProcessFiles files_;
  const rec::Settings settings_;
  Observer observer_;
  Scribe* const scribe_;
  StackTable* const stacks_;
  std::atomic<pid_t> exiting_thread_ = 0;
  alignas(64) std::array<std::atomic<uint64_t>, 128> last_ids_{};
};

// The one T of the calling thread's session, made at first use from that Session. A forked child
// starts afresh, and leaves its parent's alone: its locks may be held. Requires
// this_thread.Ready().
template <typename T>
T& OfSession() {
  using Owned = std::pair<Session*, T>;
  static constinit std::atomic<Owned*> current = nullptr;
  Owned* present = current.load(std::memory_order_acquire);
  if (present && present->first == this_thread.session) return present->second;
  auto* fresh = new Owned(this_thread.session, *this_thread.session);
  if (current.compare_exchange_strong(present, fresh)) return fresh->second;
  delete fresh;
  return present->second;
}

}  // namespace clwatch::shim
