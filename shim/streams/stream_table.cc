#include "shim/streams/stream_table.h"

#include <unistd.h>

#include <algorithm>

#include "shim/linking/modules.h"
#include "shim/streams/versions.h"

namespace clwatch::shim::streams {
namespace {

constexpr size_t kMaxStreams = 2048;

// Grows whenever a handle may have lost its meaning.
constinit std::atomic<uint32_t> handle_epoch = 0;

// The streams that this thread has used last.
struct RecentStream {
  const StreamTable* table;
  Runtime::Stream handle;
  Runtime::NativeContext native;  // For a default stream.
  uint32_t epoch;
  Stream* stream;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local RecentStream recent_streams[2] = {};

}  // namespace

Context& StreamTable::ContextAt(const Runtime* runtime, Runtime::NativeContext native) {
  std::unique_lock lock(mutex_);
  Context* const known = contexts_[{runtime, native}];
  lock.unlock();
  if (known && known->IsAlive()) return *known;
  if (known) Forget(*known);

  if (!observed_.exchange(true)) session_.observer().Add(*this);
  NoticeLibraries();
  Runtime::DeviceFacts facts;
  if (runtime) {
    if (const Runtime::ScopedContext current(*runtime, native); current)
      facts = runtime->Describe();
  }
  const uint64_t id = runtime ? runtime->IdOf(native).value_or(0) : 0;
  lock.lock();
  Context*& context = contexts_[{runtime, native}];
  if (context) return *context;
  Handle device = 0;
  if (runtime) {
    const auto [entry, added] = devices_.try_emplace({runtime, facts.number});
    device = ToHandle(&*entry);
    constexpr uint64_t kGpu = 1 << 2;
    const Runtime::Traits& traits = runtime->traits();
    if (facts.under_mps) Write(rec::Fact{"MPS", "on"});
    if (added) {
      Write(rec::Device{device, facts.name, traits.vendor, "", facts.driver, traits.name, kGpu,
                        facts.memory, 0, facts.pci, facts.pci},
            session_.NextId(RecordType::kDevice));
    }
  }
  ++handle_epoch;
  context = new Context(session_, runtime, native, id, device, facts.number);
  return *context;
}

std::vector<Context*> StreamTable::Contexts() {
  std::vector<Context*> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, context] : contexts_) {
    if (context) all.push_back(context);
  }
  return all;
}

StreamRef StreamTable::Find(const Runtime* runtime, Runtime::NativeContext native,
                            Runtime::Stream handle) {
  if (runtime && !handle) handle = runtime->Legacy();
  Context& context = ContextAt(runtime, native);
  const std::tuple key(handle, &context, handle == Runtime::PerThread() ? gettid() : 0);
  std::unique_lock lock(mutex_);
  if (const auto known = streams_.find(key); known != streams_.end()) return known->second;
  const bool full = streams_.size() >= kMaxStreams && (runtime || handle || native != 0);
  lock.unlock();
  if (full) return Find(nullptr, 0, nullptr);

  Stream& fresh = context.AddStream(handle);
  lock.lock();
  // If another thread came first, ours stays an empty queue.
  return streams_.try_emplace(key, &fresh).first->second;
}

[[gnu::hot]] StreamRef StreamTable::Current(const Runtime& runtime, Runtime::Stream handle) {
  const bool is_default = Runtime::IsDefault(handle);
  std::optional<Runtime::NativeContext> native = is_default ? runtime.CurrentContext() : 0;
  if (!native) return nullptr;
  RecentStream wanted{this, handle, *native, handle_epoch.load(std::memory_order_acquire)};
  for (const RecentStream& recent : recent_streams) {
    if (recent.table == this && recent.handle == handle && recent.native == wanted.native &&
        recent.epoch == wanted.epoch && recent.stream->context().IsAlive()) {
      return recent.stream;
    }
  }
  if (!is_default) {
    const std::lock_guard lock(mutex_);
    const auto known = streams_.lower_bound({handle, nullptr, 0});
    if (known != streams_.end() && std::get<0>(known->first) == handle &&
        known->second->context().runtime() == &runtime) {
      wanted.stream = known->second;
    }
  }
  if (!wanted.stream || !wanted.stream->context().IsAlive()) {
    if (!is_default) native = runtime.ContextOf(handle);
    if (!native) return nullptr;
    wanted.stream = Find(&runtime, *native, handle);
  }
  recent_streams[1] = std::exchange(recent_streams[0], wanted);
  return wanted.stream;
}

StreamRef StreamTable::Remove(Runtime::Stream handle) {
  if (Runtime::IsDefault(handle)) return nullptr;
  const std::lock_guard lock(mutex_);
  capture_origins_.erase(handle);
  has_captures_ = !capture_origins_.empty();
  StreamRef removed = nullptr;
  auto next = streams_.lower_bound({handle, nullptr, 0});
  for (; next != streams_.end() && std::get<0>(next->first) == handle;
       next = streams_.erase(next)) {
    if (!removed || next->second->context().runtime()) removed = next->second;
    ++handle_epoch;
  }
  return removed;
}

void StreamTable::Forget(Context& context) {
  context.MarkGone();
  const std::lock_guard lock(mutex_);
  ++handle_epoch;
  std::erase_if(streams_, [&](const auto& entry) { return std::get<1>(entry.first) == &context; });
  std::erase_if(contexts_, [&](const auto& entry) { return entry.second == &context; });
}

void StreamTable::ReleaseEvents() {
  release_events_ = true;
  if (!session_.exiting()) session_.observer().LookNow();
}

void StreamTable::BeginCapture(const Runtime& runtime, Runtime::Stream origin) {
  std::unique_lock lock(mutex_);
  capture_origins_.insert(origin);
  has_captures_ = true;
  lock.unlock();
  // Waits for a look that began before the flag was set.
  if (runtime.traits().queries_break_captures) session_.observer().LookNow();
}

void StreamTable::EndCapture(Runtime::Stream origin) {
  const std::lock_guard lock(mutex_);
  capture_origins_.extract(origin);
  has_captures_ = !capture_origins_.empty();
}

bool StreamTable::IsLocked() {
  const UnrecordedScope unrecorded;
  const std::vector<Context*> contexts = Contexts();
  const auto found = std::ranges::find_if(contexts, &Context::has_id);
  return found != contexts.end() && (*found)->runtime()->IsLockedForCheckpoint();
}

void StreamTable::NoticeLibraries() {
  const uint64_t loads = CountModuleLoads();
  if (loads_seen_.exchange(loads) == loads) return;
  has_new_libraries_ = true;
  session_.observer().LookSoon();
}

// Not on a thread of the program, which may hold a lock that a library's constructor waits for.
void StreamTable::CleanUp(const std::atomic<bool>& stop) {
  if (has_new_libraries_.exchange(false) && !stop) WriteLibraryVersions();
}

Observed::Activity StreamTable::Look(Nanos now) {
  const UnrecordedScope unrecorded;
  const bool release_events = release_events_.exchange(false);
  Activity activity = Activity::kIdle;
  for (Context* context : Contexts()) {
    const Runtime* runtime = context->runtime();
    const bool may_query = runtime && !(HasCaptures() && runtime->traits().queries_break_captures);
    activity = std::max(activity, context->Look(now, release_events, may_query));
  }
  return activity;
}

}  // namespace clwatch::shim::streams
