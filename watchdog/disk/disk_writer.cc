#include "watchdog/disk/disk_writer.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "trace/history/trim.h"
#include "watchdog/say.h"

namespace clwatch {
namespace {

constexpr Nanos kBarrierTimeout = kSecond;
constexpr Nanos kFrozenAfter = 3 * kSecond, kDrainTimeout = 30 * kSecond;

}  // namespace

bool DiskWriter::Barrier::Passed() const { return !done_ || *done_ || MonotonicNow() > deadline_; }

void DiskWriter::Append(const std::string& file, std::string_view bytes, WorkQueue::Job write) {
  if (!appends_.Add(file, bytes, std::move(write)) && !std::exchange(overflowed_, true)) {
    Say("the disk is too far behind, so the trace will have gaps; watching goes on");
  }
}

void DiskWriter::AfterAppends(const std::string& key, std::function<void()> job) {
  Append("", "", [syncs = syncs_, key, job = std::move(job)](std::string_view) {
    syncs.Add(key, "", [job](std::string_view) { job(); });
  });
}

void DiskWriter::Trim(const HostFiles& host, uint64_t max_bytes, Nanos grace) {
  trims_.Add(host.TrimLock(), "",
             [=](std::string_view) { TrimHost(host, max_bytes, {.grace = grace}); });
}

void DiskWriter::BesideTrimming(const std::string& key, std::function<void()> job) {
  trims_.Add(key, "", [job = std::move(job)](std::string_view) { job(); });
}

DiskWriter::Barrier DiskWriter::NewBarrier() {
  // The timeout counts from the oldest unfinished job, so a frozen disk is waited for only once.
  Nanos since = MonotonicNow();
  for (const WorkQueue* queue : {&appends_, &syncs_}) {
    if (const auto oldest = queue->Oldest()) since = std::min(since, oldest->queued_at);
  }
  Barrier barrier;
  barrier.deadline_ = since + kBarrierTimeout;
  barrier.done_ = std::make_shared<std::atomic<bool>>(false);
  AfterAppends("", [done = barrier.done_] { *done = true; });
  return barrier;
}

void DiskWriter::Drain() {
  const Nanos start = MonotonicNow();
  for (const WorkQueue* queue : {&appends_, &syncs_, &trims_}) {
    for (auto job = queue->Oldest(); job && !gave_up_; job = queue->Oldest()) {
      const Nanos now = MonotonicNow();
      // Trimming computes, so it can take long on a sound disk.
      const bool frozen = queue != &trims_ && now - job->started_at > kFrozenAfter;
      gave_up_ = frozen || now - start > kDrainTimeout;
      if (gave_up_) Say("the disk does not answer, so the trace may lack its end");
      SleepFor(kMillisecond);
    }
  }
}

}  // namespace clwatch
