// All of a watchdog's writes to trace folders. They are done on background threads, so that a slow
// or frozen disk delays neither a verdict nor a kill by more than a second.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "trace/store/folder.h"
#include "watchdog/disk/work_queue.h"

namespace clwatch {

class DiskWriter {
 public:
  // Tells when the writes and syncs that were asked for before it are done, or overdue.
  class Barrier {
   public:
    bool Passed() const;

   private:
    friend class DiskWriter;
    std::shared_ptr<std::atomic<bool>> done_;
    Nanos deadline_ = 0;
  };

  // Bytes for one `file` reach `write` in order, perhaps several appends at a time.
  void Append(const std::string& file, std::string_view bytes, WorkQueue::Job write);

  // Runs `job` after the appends so far, on another thread, so that a slow fsync holds up no later
  // append. Jobs with the same non-empty `key` that pile up are run once.
  void AfterAppends(const std::string& key, std::function<void()> job);

  // See TrimHost.
  void Trim(const HostFiles& host, uint64_t max_bytes, Nanos grace = 2 * kSecond);

  // Runs `job` on the thread that trims. As AfterAppends, it is run once for each `key`.
  void BesideTrimming(const std::string& key, std::function<void()> job);

  Barrier NewBarrier();

  // Waits for all jobs while the disk makes progress. Says so if it gives up, and from then on
  // does not wait.
  void Drain();

 private:
  WorkQueue appends_, syncs_, trims_;
  bool overflowed_ = false, gave_up_ = false;
};

}  // namespace clwatch
