// What every record has, whatever its type.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/nanos.h"
#include "trace/schema/codec.h"

namespace clwatch {

// A driver's own name for an object (cl_mem, cl_event, an SVM address). Drivers reuse handles, so
// one means the object most recently defined with it. Definitions carry our own id.
using Handle = uint64_t;

// The numbers are stored. Readers skip a type that they do not know.
enum class RecordType : uint8_t {
  // Calls. The first three open a call on their thread, and kReturn closes the innermost one.
  kCall = 1,
  kSetArg = 2,
  kEnqueue = 3,
  kReturn = 4,
  // Progress.
  kDone = 5,
  kStatus = 6,
  kTick = 7,
  kCallbackBegin = 8,
  kCallbackEnd = 9,
  kContextError = 10,
  // Details of misuse.
  kFailure = 11,
  kHostMemory = 12,
  // What the program calls things.
  kPhase = 13,
  kName = 14,
  // A framework's tensors.
  kTensor = 88,
  kTensorFreed = 89,
  kTensorRefused = 90,
  kCaptured = 91,
  // Objects.
  kDevice = 16,
  kContext = 17,
  kQueue = 18,
  kMemory = 19,
  kProgram = 20,
  kKernel = 21,
  kUserEvent = 22,
  kSampler = 23,
  // The process.
  kProcess = 32,
  kSettings = 33,
  kModule = 34,
  kStack = 35,
  kFact = 36,
  kExiting = 37,
  kEnd = 38,
  kLoss = 39,
  kDropped = 40,
  kFragment = 41,  // Part of an oversized payload; readers join these before anyone sees them.
  // Thinned history.
  kThinned = 42,
  kCommandTotals = 43,
  kTrend = 44,
  kSiteChanges = 45,
  kSkip = 46,
  // Written by a watchdog.
  kDroppedNotes = 47,
  kKernelLog = 48,
  kDriverMemory = 49,
  kAnnouncement = 50,
  kThreads = 51,
  kThreadModule = 52,
  kExcused = 53,
  kSymbol = 54,  // Written by `clinspect pack`.
  kChecked = 55,
  // Options and other APIs, each with a header of its own.
  kResultChanged = 56,
  kResultStayed = 57,
  kCapturedData = 60,
  kCapturedHeader = 61,
  kCaptureEnd = 62,
  kDeviceFault = 64,
  kGpuDump = 65,
  kGpuLook = 110,
  kDeviceAssertion = 111,
  kCommunicator = 72,
  kCollective = 73,
  kStopping = 80,
  kStopped = 81,
  kException = 100,
  kHostProcess = 101,
  kHostThread = 102,
  kHostLook = 103,
  kRankSnapshot = 120,
  kJobVerdict = 121,
  kStraggler = 124,
};

constexpr bool OpensCall(RecordType type) {
  return type >= RecordType::kCall && type <= RecordType::kEnqueue;
}

constexpr bool DefinesObject(RecordType type) {
  return type >= RecordType::kDevice && type <= RecordType::kSampler;
}

struct Record {
  RecordType type{};
  uint32_t thread = 0;  // The kernel's thread id; 0 for records that no program thread wrote.
  // From the Unix epoch, but advancing with the monotonic clock once the process has been seen.
  // Records come in causal order. Time follows it, but can step back a little between threads.
  Nanos time = 0;
  uint64_t id = 0;           // The command, object or stack that the record is about, or 0.
  std::string_view payload;  // Valid until the next record is read.

  template <typename T>
  T As() const {
    return Decode<T>(payload);
  }
};

}  // namespace clwatch
