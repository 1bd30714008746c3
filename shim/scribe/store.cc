#include "shim/scribe/store.h"

#include "base/doorbell.h"
#include "base/environment.h"
#include "shim/own_path.h"
#include "shim/scribe/own_descriptors.h"
#include "trace/history/checkpoints.h"
#include "trace/history/trim.h"
#include "trace/shm/salvage.h"
#include "trace/store/default_folder.h"

namespace clwatch::shim {
namespace {

// With the time that a record waits for the scribe, this stays within a second.
constexpr Nanos kSyncPeriod = 800 * kMillisecond;

}  // namespace

Store::Store(Segment& segment, const ProcessFiles& files, uint64_t max_trace)
    : segment_(segment),
      writer_(files, max_trace),
      blocks_(segment, writer_, max_trace, [this] { Ring(sync_requests_); }),
      max_trace_(max_trace) {}

bool Store::Start() {
  MakePrivateFolder(writer_.files().folder);  // A failure shows when the first block is written.
  began_default_trace_ = Variable("CLWATCH_DIR").empty() && MarkAsRemovable(writer_.files().folder);
  return blocks_.Start() &&
         StartThreadWithOwnDescriptors("clwatch-sync", [this] { SyncAndTrim(); });
}

void Store::SyncIfDue() {
  const Nanos now = MonotonicNow();
  const uint32_t requests = sync_requests_;
  if (requests == requests_served_ && now - synced_at_ < kSyncPeriod) return;
  requests_served_ = requests;
  synced_at_ = now;
  writer_.Sync();
  ExitIfOnlyWeAreLeft();
}

void Store::SyncAndTrim() {
  if (began_default_trace_) EnforceBound(writer_.files().folder.parent_path(), ShimPath());
  SalvageAll();  // What killed programs left behind when nobody was watching.
  const uint64_t stride = PartSize(max_trace_) / 2;
  const HostFiles host = HostFiles::Beside(writer_.files());
  const TrimOptions options{.self = writer_.files().stem, .meanwhile = [this] {
                              backpressure_.SetBusy(true);
                              backpressure_.BlockRead();
                              SyncIfDue();
                            }};
  CheckpointWriter checkpoints(writer_.files());
  uint64_t written_at_checkpoint = 0;
  constexpr Nanos kNever = INT64_MAX;
  Nanos retry_at = kNever;
  for (uint64_t trim_at = 0;;) {
    SyncIfDue();
    const uint64_t written = writer_.bytes_written();
    if (segment_.trim_wanted.exchange(0) != 0 || written >= trim_at || MonotonicNow() >= retry_at) {
      trim_at = written + stride;
      retry_at = TrimHost(host, max_trace_, options) ? kNever : MonotonicNow() + kSyncPeriod;
    }
    if (written != written_at_checkpoint && checkpoints.WriteIfDue(options.meanwhile)) continue;
    written_at_checkpoint = written;
    if (writer_.bytes_written() >= trim_at) continue;
    backpressure_.SetBusy(false);
    AwaitRing(sync_requests_, requests_served_, kSyncPeriod / 8);
  }
}

}  // namespace clwatch::shim
