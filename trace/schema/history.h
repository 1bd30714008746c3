// The records of a base or a checkpoint that stand for history whose own records are left out.
// One holds, in this order: the Process, a Thinned, the records that later ones depend on, totals
// and trends, and a Dropped. Earlier releases wrote only the kept records and a Dropped.
#pragma once

#include <algorithm>
#include <cstdint>

#include "trace/schema/records.h"

namespace clwatch::rec {

struct Thinned {
  static constexpr auto kType = RecordType::kThinned;
  CLWATCH_FIELDS()
};

// Durations, in constant memory.
struct Times {
  uint64_t count = 0;
  Nanos total = 0, shortest = 0, longest = 0;
  CLWATCH_FIELDS(count, total, shortest, longest)

  void Add(Nanos duration) { Add(Times{1, duration, duration, duration}); }
  void Add(const Times& other) {
    if (other.count == 0) return;
    shortest = count == 0 ? other.shortest : std::min(shortest, other.shortest);
    longest = std::max(longest, other.longest);
    count += other.count;
    if (__builtin_add_overflow(total, other.total, &total)) total = INT64_MAX;
  }
};

// The commands of one call, site, kernel, size and queue that have ended.
struct CommandTotals {
  static constexpr auto kType = RecordType::kCommandTotals;
  Api api{};
  CommandKind kind{};
  uint32_t stack = 0;
  uint64_t kernel = 0, queue = 0;  // The ids of their definitions; 0 if those are not kept.
  Packed<uint64_t> global, local;
  uint64_t bytes = 0;
  bool merged = false;  // To save room it stands for many sites, sizes and queues, and names none.

  uint64_t completed = 0, failed = 0;
  uint64_t moved = 0, moved_timed = 0;  // Bytes: of all that completed, and of the timed ones.
  Times times;
  Packed<Nanos> latest;       // The last few of those times, oldest first.
  Nanos longest_running = 0;  // By the observer's looks.
  uint64_t deepest = 0;       // The most commands that its queue held with one of these.
  CLWATCH_FIELDS(api, kind, stack, kernel, queue, global, local, bytes, merged, completed, failed,
                 moved, moved_timed, times, latest, longest_running, deepest)
};

// Whether memory of this kind, unless it lies in another object, takes a device's own.
constexpr bool TakesDeviceMemory(Memory::Kind kind) {
  using enum Memory::Kind;
  return kind != kSubBuffer && kind != kHostUsm && kind != kForeign && kind != kManaged &&
         kind != kPinned && kind != kMapping;
}

// A level over time. See Series.
struct Trend {
  static constexpr auto kType = RecordType::kTrend;
  enum class Of : uint8_t {
    kCommands,      // How many have completed.
    kDeviceMemory,  // Bytes; `device` is a handle.
    kTensors,       // Bytes; `device` is the framework's number.
  };
  struct Point {
    Nanos time = 0;
    uint64_t highest = 0, last = 0;
    CLWATCH_FIELDS(time, highest, last)
  };
  Of of{};
  uint64_t device = 0;
  Packed<Point> points;
  CLWATCH_FIELDS(of, device, points)
};

// How often the main thread has enqueued from one site right after another, from which the steps
// of a script are counted. It is absent if there were too many such pairs.
struct SiteChanges {
  static constexpr auto kType = RecordType::kSiteChanges;
  struct Change {
    uint32_t from = 0, to = 0;
    uint64_t count = 0;
    CLWATCH_FIELDS(from, to, count)
  };
  Packed<Change> changes;
  uint32_t last = 0;
  CLWATCH_FIELDS(changes, last)
};

// Ends the stretch that was thinned out. The records before it are only those that live objects,
// open calls and unfinished commands need, so they show no trend, order or rate.
struct Dropped {
  static constexpr auto kType = RecordType::kDropped;
  struct CallTimes {
    Api api{};
    uint64_t failed = 0;
    Times times;
    CLWATCH_FIELDS(api, failed, times)
  };
  struct QueueProgress {
    uint64_t queue = 0;  // Its id.
    Nanos time = 0;      // When a command of it last ended.
    CLWATCH_FIELDS(queue, time)
  };
  Packed<CallCount> calls;  // Calls whose records are left out,
  Packed<CallTimes> times;  // and how long they took.
  Packed<QueueProgress> progress;
  // When anything last happened that a command or a call may have waited for.
  Nanos last_progress = 0;
  CLWATCH_FIELDS(calls, times, progress, last_progress)
};

// Never stored. A reader that has fallen behind goes on from a checkpoint, and puts this in place
// of the Thinned. It lists what the reader knows and is still there; all else has gone. Of the kept
// records only those follow that the reader has not seen. Totals and counts are of the whole run.
struct Skip {
  static constexpr auto kType = RecordType::kSkip;
  struct Object {
    RecordType type{};
    uint64_t id = 0;
    CLWATCH_FIELDS(type, id)
  };
  Packed<Object> objects;
  Packed<uint64_t> commands;
  Packed<Handle> tensors;
  Packed<uint32_t> threads;  // Those that are still in the same calls.
  CLWATCH_FIELDS(objects, commands, tensors, threads)
};

// Stands in the notes, in place of so many old ones.
struct DroppedNotes {
  static constexpr auto kType = RecordType::kDroppedNotes;
  uint64_t count = 0;
  CLWATCH_FIELDS(count)
};

}  // namespace clwatch::rec
