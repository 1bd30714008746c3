// Device memory in use, for each device of each host, summed over the watched processes.
//
// Attach one to an engine. It counts what programs asked for, from the allocation until the object
// is destroyed; a driver may allocate later, round up, or keep more for itself.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "analysis/listener.h"
#include "base/series.h"
#include "trace/schema/outside.h"

namespace clwatch {

struct Amount {
  uint64_t count = 0, bytes = 0;
};

// What one call site of one process holds on one device.
struct MemoryHolder {
  size_t process = 0;
  uint32_t pid = 0;
  Api api{};
  rec::Memory::Kind kind{};
  StackRef stack;
  Amount live;
  Amount allocated;   // Ever.
  Amount unreleased;  // The part of `live` that the program has not released. It outlasts the end.
  bool ended = false;

  // `live` as it was at the account's peak number `saved_at_peak`; see MemoryAccount::AtPeak.
  Amount saved;
  uint64_t saved_at_peak = 0;
};

// The driver's own count; see rec::DriverMemory.
struct DriverFigure {
  std::string source, device;
  uint32_t pid = 0;  // 0: the whole device, unwatched programs included.
  uint64_t used = 0, peak = 0, total = 0;
};

struct MemoryLimit {
  uint64_t bytes = 0;  // 0: unknown.
  bool given = false;  // By --mem-limit.
};

struct MemoryAccount {
  std::string host, device, pci;
  // Not one device, but a context's several: it holds what no kernel has used on any of them yet.
  bool pooled = false;
  // Each process may have its own. These are of the latest to use the account, and of the one that
  // made the peak.
  MemoryLimit limit, limit_at_peak;

  uint64_t live = 0;
  uint64_t pinned = 0;  // The part of `live` that is released, but still needed.
  uint64_t peak = 0, pinned_at_peak = 0;
  Nanos peak_time = 0;
  uint64_t peaks = 0;  // How many times `peak` has risen.
  // Of `live`, and before that of thinned history, whose peak may have been higher than `peak`.
  Series history;
  uint64_t in_thinned = 0;  // The part of `live` that the trends of thinned history will cover.

  std::map<std::pair<size_t, StackId>, MemoryHolder> holders;  // By process and call site.
  std::vector<DriverFigure> driver;

  Amount AtPeak(const MemoryHolder& holder) const {
    return holder.saved_at_peak == peaks ? holder.saved : holder.live;
  }
};

class MemoryTimeline;

class MemoryLedger : public Listener {
 public:
  // Every change also goes to `timeline`, if there is one.
  explicit MemoryLedger(MemoryTimeline* timeline = nullptr) : timeline_(timeline) {}

  void OnCreated(const Process& process, const Object& object) override;
  void OnReleased(const Process& process, const Object& object) override;
  void OnDestroyed(const Process& process, const Object& object) override {
    Destroy(process, object, process.now);
  }
  // Memory that may live in several places is charged where a kernel last used it.
  void OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) override;
  void OnOtherRecord(const Process& process, const Record& record) override;
  void OnTrend(const Process& process, rec::Trend::Of what, const Device* device,
               const Series& series) override;
  void OnGap(const Process& process, bool dropped) override;
  void OnEnd(const Process& process) override;

  // OnDestroyed, for a caller who knows that the bytes may have been free as early as `since`.
  void Destroy(const Process& process, const Object& object, Nanos since);

  // Oldest first. Their addresses last.
  const std::deque<MemoryAccount>& accounts() const { return accounts_; }
  MemoryAccount& AccountOf(const Process& process, const Device& device);
  // Where it is charged, or would have been had its allocation succeeded.
  MemoryAccount& AccountOf(const Process& process, const Memory& memory);

 private:
  struct Charge {
    MemoryAccount* account = nullptr;  // Null while it is in the host's memory.
    MemoryHolder* holder = nullptr;
    const Device* device = nullptr;  // Where a kernel last used it.
    uint64_t bytes = 0;
    Nanos debited_at = 0;
    bool movable = false, released = false, in_thinned = false;
  };
  struct Charges {
    std::unordered_map<uint64_t, Charge> by_id;
    size_t movable = 0;
    // Spares building an account's key at each allocation.
    std::vector<std::pair<uint64_t, MemoryAccount*>> by_device_id;
  };

  MemoryAccount& Open(const Process& process, const std::string& key, const std::string& name);
  void Debit(const Process& process, const Memory& memory, MemoryAccount& account, Charge& charge);
  void Credit(const Process& process, Charge& charge, Nanos since);

  MemoryTimeline* timeline_;
  std::deque<MemoryAccount> accounts_;
  std::map<std::string, MemoryAccount*> by_key_;
  PerProcess<Charges> charges_;
};

// Whether the object takes device memory of its own.
bool TakesDeviceMemory(const Memory& memory);

}  // namespace clwatch
