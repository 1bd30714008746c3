// The two readings of a result, and their comparison.
#include <algorithm>
#include <map>

#include "base/clock.h"
#include "shim/opencl/contents/verifier.h"
#include "shim/thread_state.h"
#include "trace/capture/records.h"

namespace clwatch::shim::opencl {
namespace {

// More would only slow a program whose driver is known to be at fault.
constexpr int kMaxChanges = 8;

}  // namespace

std::optional<Verifier::Watch> Verifier::PlanWatch(const Driver& driver, const Storage& storage,
                                                   const Writer& last) {
  const auto view = views_.find(last.handle);
  if (view == views_.end() || view->second.storage.get() != &storage) return std::nullopt;
  const bool at_rest = storage.entering == 0 && storage.write_maps.empty() &&
                       anything_->entering == 0 && anything_->writers.empty();
  if (!storage.checked || !at_rest || view->second.target.size == 0 || changes_ >= kMaxChanges) {
    return std::nullopt;
  }
  Watch watch{.driver = &driver,
              .target = view->second.target,
              .command = last.command.id,
              .generation = storage.generation + anything_->generation,
              .launches = launches_,
              .quiet = unsettled_.empty()};
  watch.target.device = last.device;
  return watch;
}

void Verifier::AfterWait(const Driver& driver, const Wait& wait) {
  std::unique_lock lock(mutex_);
  std::vector<std::pair<StorageRef, Writer>> settled;
  std::erase_if(unsettled_, [&](const StorageRef& storage) {
    const Writer last = storage->writers.back();
    std::erase_if(storage->writers, [&](const Writer& writer) { return Vouches(wait, writer); });
    if (storage->writers.empty()) settled.emplace_back(storage, last);
    return storage->writers.empty();
  });

  const Nanos now = MonotonicNow();
  std::vector<std::pair<StorageRef, Watch>> watches;
  std::map<cl_kernel, Nanos> launches;
  for (const auto& [storage, last] : settled) {
    const std::optional<Watch> watch = PlanWatch(driver, *storage, last);
    if (!watch) continue;
    watches.emplace_back(storage, *watch);
    if (last.kernel) launches[last.kernel] = now - last.enqueued;
  }
  PauseBudget::Reason reason{};
  for (const auto& [kernel, took] : launches)
    reason = std::max(reason, pauses_.Judge(kernel, took));
  const Nanos pause = pauses_.GrantPause(reason, now) ? PauseBudget::kPause : 0;
  lock.unlock();

  for (auto& [storage, watch] : watches) {
    const std::optional<uint64_t> hash = Reread(*storage, watch);
    if (!hash) continue;
    watch.hash = *hash;
    watch.read_at = now;
    watch.pause = pause;
    const std::lock_guard keep(mutex_);
    storage->watch = watch;
  }
}

void Verifier::AfterTimedLaunch(cl_kernel kernel, Nanos took) {
  const std::lock_guard lock(mutex_);
  if (arguments_.contains(kernel)) pauses_.NoteDeviceTime(kernel, took);
}

// Empty unless no command has touched the storage from the plan of `watch` to the reading's end.
std::optional<uint64_t> Verifier::Reread(Storage& storage, const Watch& watch) {
  const auto untouched = [&] {
    return storage.generation + anything_->generation == watch.generation;
  };
  std::unique_lock lock(mutex_);
  if (!untouched()) return std::nullopt;
  // Under the lock, since another thread may be about to release it.
  watch.driver->Call<Api::clRetainMemObject>(watch.target.handle);
  lock.unlock();
  const std::optional<uint64_t> hash = rereader_.HashOf(*watch.driver, watch.target);
  watch.driver->Call<Api::clReleaseMemObject>(watch.target.handle);
  lock.lock();
  if (untouched()) return hash;
  lock.unlock();
  // Another thread may have released it while our queue was in use.
  LetGoIfEmpty(*watch.driver, watch.target.context);
  return std::nullopt;
}

void Verifier::Recheck(Storage& storage) {
  std::unique_lock lock(mutex_);
  const std::optional<Watch> watch = std::exchange(storage.watch, std::nullopt);
  lock.unlock();
  if (!watch) return;
  const Nanos due = watch->read_at + watch->pause;
  for (Nanos now = MonotonicNow(); now < due; now = MonotonicNow()) SleepFor(due - now);
  const std::optional<uint64_t> hash = Reread(storage, *watch);
  if (!hash) return;
  if (*hash == watch->hash) {
    if (watch->pause != 0)
      Write(rec::ResultStayed{MonotonicNow() - watch->read_at}, watch->command);
    return;
  }

  lock.lock();
  ++changes_;
  const bool alone = watch->quiet && launches_ == watch->launches;
  lock.unlock();
  Write(rec::ResultChanged{ToHandle(watch->target.handle), MonotonicNow() - watch->read_at, alone},
        watch->command);
}

void Verifier::BeforeExit() {
  std::vector<StorageRef> watched;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [handle, view] : views_) {
      if (view.storage->watch) watched.push_back(view.storage);
    }
  }
  for (const StorageRef& storage : watched) Recheck(*storage);
}

}  // namespace clwatch::shim::opencl
