// What the watchdogs of a job tell each other, and keep in the notes of its ranks: the snapshot of
// a rank, and the verdict that the snapshots of all ranks give.
//
// Their size does not depend on the length of the run. A time named `..._ago` counts back from
// RankSnapshot::now, plus 1, and is 0 for "never". A `stack` is a place in `stacks`, from 1.
#pragma once

#include <cstdint>
#include <string_view>

#include "trace/schema/announcement.h"
#include "trace/schema/records.h"

namespace clwatch::rec {

// A record that may be larger than a note is stored as a run of these, all of its type.
struct NotePiece {
  uint32_t offset = 0, total = 0;
  std::string_view bytes;
  CLWATCH_FIELDS(offset, total, bytes)
};

// The last call that a rank has made in one series (analysis/collective/job.h). For messages it
// stands for `peers` neighbouring ranks at once, so that an all-to-all takes two of these.
struct SeriesPosition {
  uint8_t kind = 0;
  Api call{};
  bool sends = false;
  uint32_t first_peer = 0, peers = 0;
  uint64_t sequence = 0;
  uint64_t joined_by_all = 0;
  CLWATCH_FIELDS(kind, call, sends, first_peer, peers, sequence, joined_by_all)
};

// A call that is unfinished, or one of the last few.
struct RankCall {
  enum Flag : uint8_t {
    kWaiting = 1,  // For other ranks, and not merely for its own stream.
    kLatest = 2,
    kLaunched = 4,  // It has a turn in its series: it is neither held in a group nor refused.
    kFollowed = 8,
    kInGraph = 16,
  };
  Api api{};
  uint8_t flags = 0, state = 0;
  uint64_t sequence = 0, count = 0;
  int32_t type = 0, op = 0, peer = 0;
  uint64_t command = 0;
  uint32_t stack = 0;
  Nanos launched_ago = 0, since_ago = 0, polled_ago = 0;
  Nanos transfer_limit = 0;
  CLWATCH_FIELDS(api, flags, state, sequence, count, type, op, peer, command, stack, launched_ago,
                 since_ago, polled_ago, transfer_limit)
};

// A rank's end of one communicator.
struct RankMember {
  enum Flag : uint8_t {
    kLeft = 1,
    kLibraryFailed = 2,
    kTrimmed = 4,
    kPositionKept = 8,
    kPositionsOmitted = 16,
    kWaiting = 32,  // One of its calls is.
  };
  uint64_t key = 0;
  uint32_t rank = 0, size = 0;
  uint8_t flags = 0;
  int32_t error = 0;
  Packed<SeriesPosition> positions;
  Packed<RankCall> calls;
  // Only once the process has ended.
  Nanos joined_ago = 0;
  uint64_t digest = 0, balance = 0;
  CLWATCH_FIELDS(key, rank, size, flags, error, positions, calls, joined_ago, digest, balance)
};

// The latest launches of a kernel in which some rank is stuck, oldest first.
struct RankKernel {
  struct Launch {
    uint64_t command = 0;
    Api api{};
    uint32_t stack = 0;
    Packed<uint64_t> global, local, scalars;
    CLWATCH_FIELDS(command, api, stack, global, local, scalars)
  };
  std::string_view name;
  uint64_t count = 0;
  Packed<Launch> latest;
  CLWATCH_FIELDS(name, count, latest)
};

struct RankSnapshot {
  static constexpr auto kType = RecordType::kRankSnapshot;
  // What its process is busy with. See analysis/collective/occupation.h.
  struct Occupation {
    uint64_t command = 0;  // 0 if no work has run for long.
    std::string_view name, kernel;
    bool may_have_partners = false;
    uint32_t work_stack = 0;
    Api call{};
    uint32_t call_stack = 0;
    Nanos progress_ago = 0;
    CLWATCH_FIELDS(command, name, kernel, may_have_partners, work_stack, call, call_stack,
                   progress_ago)
  };
  // A stall that its own watchdog has found in it, on the GPU or on the host.
  struct Stall {
    std::string_view finding;  // An encoded Announcement; empty if there is none.
    std::string_view kernel;   // Its full name.
    std::string_view subject;  // The name of the work in its headline,
    Api api{};
    uint64_t candidates = 0;  // of which it is one of this many.
    bool is_kernel = false, polls = false, polls_nothing = false;
    Nanos age = 0;
    CLWATCH_FIELDS(finding, kernel, subject, api, candidates, is_kernel, polls, polls_nothing, age)
  };

  uint32_t id = 0;  // Its watchdog's number for it.
  uint32_t pid = 0;
  int64_t rank = 0;  // In the job.
  // What its launcher says. The ranks of one job have the same `launch`.
  int64_t launcher_rank = -1, launcher_size = 0;
  uint64_t launch = 0;
  Nanos now = 0, started_ago = 0;
  bool ended = false;
  End end;
  Packed<std::string_view> members;  // Each is an encoded RankMember.

  Nanos stall_after = 0, wait_limit = 0, rank_wait_limit = 0;
  Nanos tick_ago = 0, observer_age = 0;
  bool observer_in_driver = false;
  Nanos exiting_ago = 0, loss_ago = 0, dropped_ago = 0;
  bool untracked = false;
  Packed<NamedStack> stacks;
  Occupation occupation;
  std::string_view phase;
  // Where a look at its threads has found it.
  std::string_view place;
  uint32_t place_stack = 0;
  Nanos seen_ago = 0;
  std::string_view exception;  // An encoded Exception, if one has ended it or is doing so.
  Stall stall;
  Packed<RankKernel> kernels;
  // An encoded HostThread, if that waits for other ranks in a collective of the CPU.
  std::string_view host_wait;
  Nanos host_wait_ago = 0;  // When it was seen there.
  CLWATCH_FIELDS(id, pid, rank, launcher_rank, launcher_size, launch, now, started_ago, ended, end,
                 members, stall_after, wait_limit, rank_wait_limit, tick_ago, observer_age,
                 observer_in_driver, exiting_ago, loss_ago, dropped_ago, untracked, stacks,
                 occupation, phase, place, place_stack, seen_ago, exception, stall, kernels,
                 host_wait, host_wait_ago)
};

// What holds up a whole job. It stands in the notes of each of its ranks.
struct JobVerdict {
  static constexpr auto kType = RecordType::kJobVerdict;
  enum class State : uint8_t {
    kOver,    // The job has no stall, or no longer.
    kStands,  // See `finding`.
    kLapsed,  // The meeting place is out of reach, so it may be out of date.
  };
  uint64_t job = 0;
  uint64_t revision = 0;  // Grows when the verdict changes in more than its figures.
  State state{};
  std::string_view finding;    // An encoded Announcement.
  std::string_view announcer;  // The name of the host that prints it.
  bool undecided = false;      // It lacks the ranks that may be at fault.
  std::string_view call;       // "ncclAllReduce #5", if ranks are late to one,
  Nanos age = 0;               // and for how long they were.

  // The rest is set by each watchdog, for the rank whose notes hold it.
  Nanos since = 0;         // When its snapshot was taken.
  bool announces = false;  // This watchdog prints it.
  bool covers = false;     // It speaks for the stall that the rank has of its own.
  bool culprit = false;    // It is that stall, restated for the job.
  CLWATCH_FIELDS(job, revision, state, finding, announcer, undecided, call, age, since, announces,
                 covers, culprit)
};

}  // namespace clwatch::rec
