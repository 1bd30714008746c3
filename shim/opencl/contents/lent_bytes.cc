#include "shim/opencl/contents/lent_bytes.h"

#include <algorithm>
#include <optional>

#include "base/hash.h"
#include "shim/thread_state.h"
#include "trace/capture/records.h"
#include "trace/schema/misuse.h"

namespace clwatch::shim::opencl {
namespace {

constexpr size_t kMaxLent = 16, kMaxFilled = 64;
constexpr uint64_t kMaxLentBytes = uint64_t{64} << 20;

// Nothing if the memory is gone.
std::optional<uint64_t> HashOfLent(const HostRange& range) {
  uint64_t hash = 0;
  const bool whole = VisitChunks(range, Presence::kDoubtful, [&](std::string_view chunk) {
    hash = ExtendContentHash(hash, Hash(chunk));
    return true;
  });
  return whole ? std::optional(hash) : std::nullopt;
}

}  // namespace

void LentBytes::AfterCommand(const Driver& driver, const Arguments& arguments,
                             const Accepted& command) {
  const ApiInfo& call = InfoOf(arguments.api);
  const bool moves = command.mapped || call.verb == "read" || call.Has(ApiInfo::kTakesData);
  if (command.blocking || !moves) return;
  const HostRange range = RangeOfTransfer(driver, arguments, command.mapped);
  const auto overlaps = [&](const HostRange& other) { return range.Overlaps(other); };
  const std::lock_guard lock(mutex_);
  if (!call.Has(ApiInfo::kTakesData)) {
    std::erase_if(lent_, [&](const Lent& lent) { return overlaps(lent.range); });
    if (std::ranges::find(filled_, range) == filled_.end()) filled_.push_back(range);
    if (filled_.size() > kMaxFilled) filled_.pop_front();
    return;
  }
  if (gated_ || lent_.size() == kMaxLent || range.size() > kMaxLentBytes ||
      std::ranges::any_of(filled_, overlaps)) {
    return;
  }
  if (const std::optional<uint64_t> hash = HashOfLent(range)) {
    lent_.push_back({command.id, *hash, range});
    Write(rec::HostMemory{rec::HostMemory::What::kWatched}, command.id);
  }
}

void LentBytes::AfterUserEvent() {
  const std::lock_guard lock(mutex_);
  gated_ = true;
}

void LentBytes::BeforeWait() {
  const std::lock_guard lock(mutex_);
  for (const Lent& lent : std::exchange(lent_, {})) {
    if (HashOfLent(lent.range) != lent.hash) {
      Write(rec::HostMemory{rec::HostMemory::What::kChanged}, lent.command);
    }
  }
}

void LentBytes::Forget() {
  const std::lock_guard lock(mutex_);
  lent_.clear();
}

}  // namespace clwatch::shim::opencl
