#include "shim/scribe/scribe.h"

#include "base/doorbell.h"
#include "shim/limits.h"
#include "shim/scribe/own_descriptors.h"
#include "shim/session.h"
#include "trace/shm/shared_segment.h"
#include "trace/store/part_writer.h"

namespace clwatch::shim {
namespace {

// Compressing a chain takes about 6 MiB of addresses.
size_t ChainSizeFor(const Session& session) {
  return AddressesAreScarce() ? 0 : ChainSize(session.settings().max_trace);
}

}  // namespace

Scribe::Scribe(Session& session)
    : session_(session),
      segment_(session.segment()),
      store_(segment_, session.files(), session.settings().max_trace),
      drain_(segment_, 0, ChainSizeFor(session),
             [this](const Block& block) { store_.Publish(block); }) {}

bool Scribe::Start() {
  return store_.Start() && StartThreadWithOwnDescriptors("clwatch-scribe", [this] { Run(); });
}

void Scribe::RequestSync() {
  sync_requested_ = true;
  Ring(segment_.doorbell);
}

void Scribe::Run() {
  while (true) {
    const uint32_t rung = segment_.doorbell;
    const int exit_status = exit_status_;
    Pass();
    if (exit_status != kRunning) return Finish(exit_status);
    AwaitRing(segment_.doorbell, rung, Observer::kPeriod);
  }
}

void Scribe::Pass() {
  bool sync = sync_requested_.exchange(false);
  ticker_.Measure(session_.observer());
  const ClockReading now = ClockReading::Take(segment_.header.cycle_counter != 0);
  const bool wrote = drain_.Collect(now) != 0;
  const bool in_call = drain_.open_calls() > 0;
  const bool open = in_call || session_.observer().sees_work() || session_.exiting();
  if (const std::optional<rec::Tick> tick = ticker_.Due(open, wrote, session_.exiting_thread())) {
    drain_.Add(*tick, now.monotonic + segment_.header.epoch);
  }
  drain_.Flush();

  // A call that takes long may be about to freeze the machine, so the trace is synced once.
  if (wrote) {
    last_record_at_ = now.monotonic;
    synced_for_silence_ = false;
  } else if (in_call && now.monotonic - last_record_at_ > Observed::kStaleAfter) {
    sync |= !std::exchange(synced_for_silence_, true);
  }
  ticker_.WatchForLock(session_.observer(), in_call ? now.monotonic - last_record_at_ : 0);
  if (sync) store_.SyncSoon();
}

void Scribe::Finish(int exit_status) {
  drain_.Add(rec::End{rec::End::How::kExited, exit_status}, MonotonicNow() + segment_.header.epoch);
  drain_.Flush();
  // If the disk is frozen, Close times out here, and the segment stays for others to salvage.
  store_.WriteRest();
  unlink(SegmentPath(session_.files().stem).c_str());
  store_.SyncNow();
  Ring(closed_);
}

void Scribe::Close(int exit_status) {
  constexpr Nanos kLongest = 3 * kSecond;
  exit_status_ = exit_status;
  Ring(segment_.doorbell);
  for (const Nanos start = MonotonicNow(); closed_ == 0 && MonotonicNow() - start < kLongest;) {
    AwaitRing(closed_, 0, kLongest / 10);
  }
}

}  // namespace clwatch::shim
