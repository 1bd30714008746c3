// What a finding says, as data: of whom, what happened and why, with which figures.
// report/sentences.cc has the words for each cause, and so the names of its figures.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/nanos.h"
#include "trace/schema/api.h"

namespace clwatch {

struct Command;
struct Shape;

// clang-format off
enum class Cause : uint8_t {
  // Stalls, and how they ended.
  kUnfinished, kCompilingAtLaunch, kCompiling, kEventUnset, kNeverFlushed, kCallbackBlocked,
  kCallbackBusy, kIdleCall, kExiting, kFinished, kQueueWentOn, kCompiled, kEventSet, kFlushed,
  kCallbackReturned, kCallEnded, kExitWentOn, kForkedAndUses, kForkedAndHangs,
  // A lost device: the event, and then where it struck.
  kDeviceFailed, kCrashed, kKilled, kDied, kTraceStops, kLostIdle, kLostInFlight, kLostAmong,
  kLostInEnqueue, kLostAfter, kCrashedInCall, kFaulted,
  // Stale data.
  kStillUnfinished, kTooQuick, kStayedQuick, kResultChanged, kUnordered,
  // Memory and waste.
  kPastMemory, kNearlyFull, kNoRoom, kMemoryPilesUp, kMemoryKept, kMemoryReleased, kEventsLeft,
  kEventsPileUp, kEventsReleased, kReallocated, kRebuilt, kRunsAhead, kReloaded,
  // A slowdown, and then what grew.
  kStepSlowed, kRecovered, kPartGrew, kWorkBetweenGrew, kCommunicationGrew, kRanksTakeTurns,
  kRankIsLate, kRankIsStuck,
  // Collectives.
  kNotCome, kNotThrough, kCircle, kUndecided, kAllCame, kCameLate, kTookLong, kMismatch,
  // The firmware mailbox.
  kTimedOut, kFirmwareFailed, kFirmwareRefused, kAfterEarlyReturn, kRanOut, kJobUnfinished,
  // Misuse.
  kRefused, kMadeUpFor, kBuildFailed, kUsedAfterRelease, kReleasedTooOften, kFreedInUse,
  kArgumentOverwritten, kFrameLeft, kSourceChanged, kUsesMapped, kImageReadAndWritten,
  kOverlapWritten, kBreaksFlags, kOtherContext, kReadsUnwritten, kObjectsPileUp, kObjectsReleased,
  kContextsKept,
  // Of any finding.
  kWithdrawn, kRecalled,
};
// clang-format on

struct Subject {
  enum class Kind : uint8_t {
    kNone,
    kCall,      // `api`
    kCommand,   // `name`, or one of `count`.
    kKernel,    // A launch of `name`, or one of `count` launches of it.
    kJob,       // A job that the driver made of such a launch, if one is known.
    kStrayJob,  // One that it made of none.
    kRanks,
  };
  Kind kind{};
  Api api{};
  std::string name;
  size_t count = 1;
  std::vector<int64_t> ranks;

  static Subject Of(Api call) { return {Kind::kCall, call}; }
  static Subject Of(const Shape& shape);
  // One of these.
  static Subject Of(const std::vector<const Command*>& candidates);
  static Subject Of(const std::vector<int64_t>& ranks) {
    return {Kind::kRanks, {}, {}, ranks.size(), ranks};
  }
};

struct Statement {
  struct Time {
    Nanos value;
  };
  struct Size {
    uint64_t value;
  };
  // A Cause stands for a clause of this statement, and a Statement for a whole other one.
  using Value = std::variant<uint64_t, double, Time, Size, Api, Cause, std::string,
                             std::shared_ptr<const Statement>>;
  struct Figure {
    std::string_view name;  // Static text.
    Value value;
  };

  Cause cause{};
  Subject subject;
  std::vector<Figure> figures;  // Of two with one name, the later counts.

  void Set(std::string_view name, Value value) { figures.push_back({name, std::move(value)}); }
  Value Quoted() const { return std::make_shared<const Statement>(*this); }
};

}  // namespace clwatch
