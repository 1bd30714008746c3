#include "watchdog/meeting/meeting.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "base/clock.h"
#include "base/units.h"
#include "watchdog/say.h"

namespace clwatch {
namespace {

constexpr size_t kMaxPendingRequests = 256;
constexpr Nanos kFailureStandsFor = 5 * kSecond;

void CheckValueSize(const std::string& value) {
  if (value.size() <= KeyValueStore::kMaxValueBytes) return;
  throw StoreError(StoreError::Kind::kRefused, "a value is larger than 1 MiB");
}

const char* TroubleInWords(StoreError::Kind kind) {
  switch (kind) {
    case StoreError::Kind::kSlow:
      return "is slow";
    case StoreError::Kind::kFull:
      return "is full";
    case StoreError::Kind::kUnreachable:
      return "cannot be reached";
    case StoreError::Kind::kRefused:
      break;
  }
  return "cannot be used";
}

}  // namespace

struct Meeting::State {
  std::unique_ptr<KeyValueStore> store;  // For the queue's thread alone.
  std::atomic<size_t> pending = 0;

  std::mutex mutex;  // For the two below.
  std::optional<StoreError> failure;
  Nanos failed_at = 0;
};

Meeting::Meeting(std::unique_ptr<KeyValueStore> store)
    : address_(store->Address()), state_(std::make_shared<State>()) {
  state_->store = std::move(store);
}

Meeting::Pending Meeting::Ask(const StoreKey& key, std::function<Reply(KeyValueStore&)> request) {
  const auto reply = std::make_shared<std::promise<Reply>>();
  Pending pending = reply->get_future();
  if (state_->pending >= kMaxPendingRequests) {
    reply->set_value({.failed = true});
    return pending;
  }
  ++state_->pending;
  queue_.Add("", "", [state = state_, key, request = std::move(request), reply](std::string_view) {
    Reply result{.failed = true};
    try {
      if (!IsKeyPart(key.group) || !IsKeyPart(key.name)) {
        throw StoreError(StoreError::Kind::kRefused, "bad key " + key.group + "/" + key.name);
      }
      result = request(*state->store);
    } catch (const StoreError& error) {
      const std::lock_guard lock(state->mutex);
      state->failure = error;
      state->failed_at = MonotonicNow();
    }
    --state->pending;
    reply->set_value(std::move(result));
  });
  return pending;
}

Meeting::Pending Meeting::Put(const StoreKey& key, std::string value, Nanos lifetime) {
  return Ask(key, [key, value = std::move(value), lifetime](KeyValueStore& store) {
    CheckValueSize(value);
    store.Put(key, value, lifetime);
    return Reply{};
  });
}

Meeting::Pending Meeting::Claim(const StoreKey& key, std::string value, Nanos lifetime) {
  return Ask(key, [key, value = std::move(value), lifetime](KeyValueStore& store) {
    CheckValueSize(value);
    return Reply{.value = store.Claim(key, value, lifetime)};
  });
}

Meeting::Pending Meeting::Get(const StoreKey& key) {
  return Ask(key, [key](KeyValueStore& store) { return Reply{.value = store.Get(key)}; });
}

Meeting::Pending Meeting::List(const std::string& group, std::set<std::string> except) {
  return Ask({group, "all"}, [group, except = std::move(except)](KeyValueStore& store) {
    return Reply{.entries = store.List(group, except)};
  });
}

Meeting::Pending Meeting::Remove(const StoreKey& key) {
  return Ask(key, [key](KeyValueStore& store) {
    store.Remove(key);
    return Reply{};
  });
}

std::optional<StoreError> Meeting::Trouble() const {
  const Nanos now = MonotonicNow();
  {
    const std::lock_guard lock(state_->mutex);
    if (state_->failure && now - state_->failed_at < kFailureStandsFor) return state_->failure;
  }
  const std::optional<WorkQueue::OldestJob> oldest = queue_.Oldest();
  if (!oldest || now - oldest->queued_at < kSlowAfter) return std::nullopt;
  return StoreError(StoreError::Kind::kSlow, "no answer for " + FormatDuration(kSlowAfter));
}

void Meeting::ReportTrouble() {
  const std::optional<StoreError> trouble = Trouble();
  if (!trouble || !reported_.insert(trouble->kind()).second) return;
  Say("the meeting place " + address_ + " " + TroubleInWords(trouble->kind()) + " (" +
      trouble->what() + "); while that lasts, this host judges only its own ranks");
}

void Meeting::Finish() {
  const Nanos deadline = MonotonicNow() + kSecond;
  while (queue_.Oldest() && !Trouble() && MonotonicNow() < deadline) SleepFor(kMillisecond);
  ReportTrouble();
}

}  // namespace clwatch
