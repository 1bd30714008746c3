// Where the watchdogs of a job meet: a key-value store (store.h), behind calls that never block.
//
// Requests are carried out in order, on a background thread. One place may serve several jobs, so
// every group's name must include the job's identity. What is read is untrusted.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "watchdog/disk/work_queue.h"
#include "watchdog/meeting/store.h"

namespace clwatch {

class Meeting {
 public:
  struct Reply {
    bool failed = false;               // See Trouble.
    std::optional<std::string> value;  // Of Get and Claim.
    KeyValueStore::Entries entries;    // Of List.
  };
  // Poll it with IsReady, or drop it. It may never become ready, as on a frozen file system.
  using Pending = std::future<Reply>;

  // A request that has been unanswered for this long makes the store slow.
  static constexpr Nanos kSlowAfter = 2 * kSecond;

  explicit Meeting(std::unique_ptr<KeyValueStore> store);

  Pending Put(const StoreKey& key, std::string value, Nanos lifetime);
  // We hold the key if the reply's value is ours. Claim it again to keep it.
  Pending Claim(const StoreKey& key, std::string value, Nanos lifetime);
  Pending Get(const StoreKey& key);
  Pending List(const std::string& group, std::set<std::string> except = {});
  Pending Remove(const StoreKey& key);

  // What is wrong with the store now: it is slow, or a request failed within the last 5 s.
  std::optional<StoreError> Trouble() const;

  // Call each round. Says on standard error what Trouble has found, once for each kind.
  void ReportTrouble();

  // For the last round. Waits up to a second for the requests so far, unless the store is in
  // trouble.
  void Finish();

  const std::string& address() const { return address_; }

 private:
  struct State;

  Pending Ask(const StoreKey& key, std::function<Reply(KeyValueStore&)> request);

  const std::string address_;
  const std::shared_ptr<State> state_;  // A request that is stuck outlives us.
  WorkQueue queue_;
  std::set<StoreError::Kind> reported_;
};

}  // namespace clwatch
