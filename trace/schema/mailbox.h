// How calls to the VideoCore firmware are recorded. Each property tag of a message is a call, and
// the tags of one message nest. A rec::Return holds the tag's reply in `data`, as 32-bit words.
//
// A job is a blocking command, whose `offset` tells its work from other work. If an OpenCL driver
// issues it, it is a plain rec::Call instead: the launch that it serves is the command.
//
// A job through VCHIQ does not block. Its end is a call too, vchiqCompletion, which repeats the
// job's values and stack; `took_us` is 0 if it had to share the time with other jobs.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "trace/schema/api.h"

namespace clwatch::mailbox {

// A result is 0, the errno of the ioctl, or one of these. None is negative, as OpenCL's are.
inline constexpr int32_t kTimedOut = 110;  // ETIMEDOUT
inline constexpr int32_t kRejected = 22;   // EINVAL: the kernel's form of kParseError.
inline constexpr int32_t kNoMemory = 12;   // ENOMEM
inline constexpr int32_t kParseError = 0x10001;
inline constexpr int32_t kUnanswered = 0x10002;  // The firmware left the tag as it was.
inline constexpr int32_t kFailed = 0x10003;      // Its reply says that it did not do it.

// The names of facts.
inline constexpr std::string_view kPathFact = "QPU path";
inline constexpr std::string_view kPathAdviceFact = "QPU jobs";

// The values of kPathFact.
inline constexpr std::string_view kMailboxPath = "mailbox";
inline constexpr std::string_view kVchiqPath = "VCHIQ";
inline constexpr std::string_view kRegisterPath = "V3D registers";

inline bool IsCall(Api api) { return InfoOf(api).family == ApiFamily::kMailbox; }

inline bool IsJob(Api api) { return IsCall(api) && InfoOf(api).role == Role::kEnqueue; }

inline bool IsServiceJob(Api api) {
  return api == Api::vchiqExecuteQpu || api == Api::vchiqExecuteVpu;
}

// 0 past the end.
inline uint32_t WordAt(std::string_view words, size_t index) {
  uint32_t word = 0;
  if (index < words.size() / sizeof word) {
    std::memcpy(&word, words.data() + index * sizeof word, sizeof word);
  }
  return word;
}

}  // namespace clwatch::mailbox
