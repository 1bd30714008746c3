// The one thread that asks drivers about unfinished work. Only the watched process can, and if a
// driver stops answering, this thread alone is stuck: the scribe reports that as evidence.
#pragma once

#include <atomic>
#include <utility>

#include "base/doorbell.h"
#include "trace/schema/record.h"

namespace clwatch::shim {

class Session;

// Work that the observer looks at, such as a queue. Never destroyed once added.
class Observed {
 public:
  enum class Activity {
    kIdle,
    kBusy,
    kStale,    // Its oldest command has just become suspiciously old.
    kBlocked,  // A program thread is collecting from it, and got nowhere since the last look.
  };
  static constexpr Nanos kStaleAfter = 200 * kMillisecond;

  // Writes a rec::Done for what has ended, and a rec::Status for what has not.
  virtual Activity Look(Nanos now) = 0;

  // Whether a checkpoint tool has locked the process out of the driver. Called on the cleaner
  // thread, since the lock may be holding up the observer too.
  virtual bool IsLocked() { return false; }

  // Clean-up that may block in the driver. It runs on the cleaner thread, so that the observer goes
  // on.
  virtual bool NeedsCleanUp() const { return false; }
  virtual void CleanUp(const std::atomic<bool>& /*stop*/) {}

 protected:
  ~Observed() = default;

 private:
  friend class Observer;
  Observed* next_observed_ = nullptr;
};

// The observer's timing of a queue's oldest unfinished command.
class HeadClock {
 public:
  // `head` is any number that changes when another command becomes the oldest.
  Observed::Activity See(uint64_t head, Nanos now) {
    if (std::exchange(head_, head) != head) since_ = now;
    if (since_ == 0 || now - since_ < Observed::kStaleAfter) return Observed::Activity::kBusy;
    since_ = 0;
    return Observed::Activity::kStale;
  }

  // True once a second, when each rec::Status is written again.
  bool RepeatIsDue(Nanos now) {
    if (now - repeated_at_ < kSecond) return false;
    repeated_at_ = now;
    return true;
  }

 private:
  uint64_t head_ = UINT64_MAX;
  Nanos since_ = 0;  // 0 once kStale has been reported for it.
  Nanos repeated_at_ = 0;
};

class Observer {
 public:
  // Between its looks, and between the passes of the scribe.
  static constexpr Nanos kPeriod = 40 * kMillisecond;

  explicit Observer(Session& session) : session_(session) {}

  // Starts the thread on first use.
  void Add(Observed& work);

  // These have the observer or the cleaner do its work now, and wait briefly for it.
  void LookNow();
  void CleanUpNow();

  // Does not wait.
  void LookSoon() { Ring(bell_); }
  // For the scribe, while the process seems stuck: has `locked` brought up to date. Does not wait.
  void CheckLockSoon();
  // For a thread of the program that is about to poll the driver, as NCCL's watchdog does: holds it
  // while a watchdog has a debugger look at the process, which stops all threads anyway.
  void GiveWayToDebugger() const;
  // Takes a last look and stops, since the driver is about to be torn down.
  void Quiesce();

  // A program thread waits in the driver while one exists. During exit, that shows that the driver
  // is still there to be asked.
  class WaitScope {
   public:
    explicit WaitScope(Session& session);
    ~WaitScope();

   private:
    Observer& observer_;
    const bool exiting_;
  };

  // When the last finished look began; 0 before the thread starts.
  Nanos looked_at() const { return looked_at_; }
  bool locked() const { return locked_; }
  bool program_waits() const { return waiters_ > 0; }
  bool in_driver() const { return looking_ || blocked_; }
  bool sees_work() const { return sees_work_ || looking_; }

 private:
  void Run();
  void LookAtAll();
  void WakeCleaner();
  bool NeedsCleanUp() const;
  void RunCleaner();
  void CheckLock();
  // Bounded: a wedged driver must not keep the program from exiting.
  template <typename Condition>
  static void AwaitBriefly(Condition condition);

  Session& session_;
  std::atomic<Observed*> first_ = nullptr;
  std::atomic<uint32_t> bell_ = 0, clean_up_bell_ = 0;
  std::atomic<bool> has_cleaner_ = false, cleaning_ = false;
  std::atomic<bool> lock_check_due_ = false, locked_ = false;
  std::atomic<uint32_t> cleaned_up_ = 0;  // The latest ring that the cleaner has answered in full.
  std::atomic<Nanos> looked_at_ = 0;
  std::atomic<int> waiters_ = 0, exit_waiters_ = 0;
  std::atomic<bool> stopped_ = false, looking_ = false, blocked_ = false, sees_work_ = false;
};

}  // namespace clwatch::shim
