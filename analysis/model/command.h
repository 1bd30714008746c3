// A command: work on a queue, whichever API it came from.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "analysis/model/objects.h"

namespace clwatch {

// Memory that a command touches, and keeps alive until it ends.
struct Use {
  // Joins rec::Access::Mode. It marks a kernel's pointer parameter that allows writing, so that
  // kWrite is set, where nothing shows that the kernel does write.
  static constexpr uint8_t kUnsure = 0x80;
  // Likewise, one that the kernel uses through atomic functions alone.
  static constexpr uint8_t kAtomic = 0x40;
  Memory* memory = nullptr;
  uint64_t offset = 0, size = 0;  // Within `memory`.
  int32_t argument = -1;          // The kernel parameter; -1 for a transfer.
  uint8_t mode = 0;

  bool writes() const { return (mode & rec::Access::kWrite) != 0; }
};

// See rec::Phase. Null outside any.
using PhaseRef = std::shared_ptr<const std::string>;

// See ScriptSites.
struct ScriptStep {
  uint32_t number = 0;  // From 1; 0 if no line of the command has repeated.
  uint32_t frame = 0;   // The line that counts it, in the script frames of the site that gave it.
};

// How far one command's time can be trusted. That of a short one is largely the cost of the events
// around it, which has been taken off by estimate, or is still in it.
enum class TimeAccuracy : uint8_t { kMeasured, kEstimate, kUpperBound };
TimeAccuracy AccuracyOf(Api api, const Queue& queue, Nanos duration);
// "measured", "estimate" or "upper bound".
std::string_view NameOf(TimeAccuracy accuracy);
// What stands in front of such a time: nothing, "≈ " or "≤ ".
std::string_view SignOf(TimeAccuracy accuracy);

// It exists from the entry to its enqueue call. Its storage is reused once OnCommandEnd has
// returned, so keep its id, its shape or a Snapshot, never its address.
struct Command {
  enum class Outcome : uint8_t {
    kUnfinished,
    kCompleted,
    kFailed,     // `status` is the error.
    kRejected,   // Its enqueue failed with `status`, so it never ran.
    kForgotten,  // Its end was lost, or too many commands are queued to keep them all.
  };
  // Where `duration` comes from.
  enum class Measure : uint8_t {
    kNone,
    kDevice,  // The device's own clock.
    kHost,    // The host's clock, around a command that ran alone: it includes some latency.
    kAtMost,  // The host's clock, but it may have ended much sooner.
  };

  uint64_t id = 0;
  Queue* queue = nullptr;        // Never null.
  std::shared_ptr<Shape> shape;  // Never null.
  Arguments arguments;
  std::array<uint64_t, 3> global_offset{};
  std::vector<Use> uses;
  std::vector<Dependency> waits;

  uint32_t thread = 0;
  // If it is on a stream and its thread works for a script, the site of that one's latest command.
  StackId after_script = 0;
  ScriptStep step;
  uint32_t resident = 0;  // See rec::Status.
  PhaseRef phase;
  Nanos enqueued = 0;  // Entry to its call.
  // Where the entry to its call and the return stand among the process's records. `returned` is 0
  // while the call is open.
  uint64_t position = 0, returned = 0;
  bool blocking = false;
  bool unfollowed = false;
  bool placeholder = false;  // Its Enqueue was lost: only a Status tells of it.
  bool excused = false;      // See rec::Excused.

  // The latest state seen, when that was first seen, and when last; 0 without any rec::Status.
  int32_t status = rec::kQueued;
  Nanos status_since = 0, status_seen = 0;
  // A successful wait has vouched for it, so it is not in flight though its Done is yet to come.
  bool covered = false;
  bool has_callback = false;  // On its event.
  // When a flush made it the last of a batch; 0 if none did.
  Nanos closed = 0;

  // Final in OnCommandEnd.
  Outcome outcome{};
  Measure measure{};
  Nanos start = 0;  // On our clock. Set with kDevice and kHost.
  Nanos duration = 0;

  Command* previous = nullptr;  // On its queue.
  Command* next = nullptr;
  Command* next_in_bucket = nullptr;  // CommandTable's.

  // Whether a user event, or one that we do not know, holds back this or an earlier command of its
  // queue. What is enqueued later may then run first.
  bool MayWaitForUserEvent() const;
  // Asks for the memory of its arguments and uses, which is about to be touched.
  void PrefetchLists() const;
  bool has_offset() const { return global_offset != decltype(global_offset){}; }
  bool flushed() const { return position <= queue->flushed_through; }
  // Markers and barriers only order other commands.
  bool does_work() const {
    return shape->kind != rec::CommandKind::kMarker && shape->kind != rec::CommandKind::kBarrier;
  }
  // Whether the driver surely got `earlier` first. Calls that overlap reach it in either order.
  bool Follows(const Command& earlier) const {
    return earlier.returned != 0 && earlier.returned < position;
  }
  // Whether its return proves it complete. A blocking write promises only that the data was taken.
  bool ReturnsComplete() const;
  // Whether it waits for every earlier command of its queue.
  bool WaitsForAllEarlier() const {
    return !queue->out_of_order || (!does_work() && waits.empty());
  }
  bool timed() const { return measure == Measure::kDevice || measure == Measure::kHost; }
  // Of one that is timed.
  TimeAccuracy accuracy() const { return AccuracyOf(shape->api, *queue, duration); }
};

// Owns the unfinished commands of a process, and recycles their storage.
class CommandTable {
 public:
  // Null once it has ended.
  Command* Find(uint64_t id) const;
  size_t size() const { return size_; }

  // A blank command. No other may have this id.
  Command& Add(uint64_t id);
  void Remove(Command& command);

 private:
  size_t BucketOf(uint64_t id) const;
  void Grow();

  std::vector<std::unique_ptr<Command>> storage_;
  std::vector<Command*> spare_;
  std::vector<Command*> buckets_;
  size_t size_ = 0;
};

}  // namespace clwatch
