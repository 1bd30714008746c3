#include "analysis/kernel_log/gpu_message.h"

#include "base/text_cursor.h"

namespace clwatch {
namespace {

using enum GpuMessage::Kind;

struct Pattern {
  std::string_view words;  // Prefixes and tails vary between kernels, so these are substrings.
  std::string_view also;
  std::string_view driver;
  GpuMessage::Kind kind;
  std::string_view meaning;
};

constexpr std::string_view kTimedOut = "a job ran past the driver's time limit";
constexpr std::string_view kBadAddress = "the GPU touched an invalid address";
constexpr std::string_view kWhose = "the process whose work it was";
constexpr std::string_view kResetting = "the driver reset the GPU";
constexpr std::string_view kResetDone = "the reset succeeded";
constexpr std::string_view kResetFailed = "the reset failed: the GPU needs a reboot";

// The first match wins.
constexpr Pattern kPatterns[] = {
    {" timeout, but soft recovered", "ring ", "amdgpu", kCause,
     "a job ran past the driver's time limit and was killed"},
    {" timeout, signaled seq=", "ring ", "amdgpu", kCause, kTimedOut},
    {" timeout, last signaled seq=", "ring ", "amdgpu", kCause, kTimedOut},
    {"page fault (src_id:", "", "amdgpu", kCause, kBadAddress},
    {"GPU fault detected:", "radeon", "radeon", kCause, kBadAddress},
    {"GPU fault detected:", "", "amdgpu", kCause, kBadAddress},
    {"Not enough memory for command submission", "", "amdgpu", kCause,
     "the buffers of one submission did not fit in GPU memory"},
    {"qcm fence wait loop timeout expired", "", "amdgpu", kCause,
     "a compute queue could not be stopped"},
    {"Process information: process ", "", "amdgpu", kCulprit, kWhose},
    {"rocess ", " thread ", "amdgpu", kCulprit, kWhose},
    {"GPU reset begin", "", "amdgpu", kRecovery, kResetting},
    {"GPU reset(", "succeeded", "amdgpu", kRecovery, kResetDone},
    {"GPU reset(", "failed", "amdgpu", kRecovery, kResetFailed},
    {"VRAM is lost due to GPU reset", "", "amdgpu", kRecovery, "the reset erased GPU memory"},
    {" reset succeeded", "Ring ", "amdgpu", kRecovery, "the driver reset one ring"},
    {" stalled for more than ", "ring ", "radeon", kCause, kTimedOut},
    {"GPU lockup (current fence id", "", "radeon", kCause, "the GPU locked up"},
    {"GPU reset succeeded, trying to resume", "amdgpu", "amdgpu", kRecovery, kResetDone},
    {"GPU reset succeeded, trying to resume", "", "radeon", kRecovery, kResetDone},
    {"GPU reset failed", "amdgpu", "amdgpu", kRecovery, kResetFailed},
    {"GPU reset failed", "", "radeon", kRecovery, kResetFailed},
    {"GPU HANG: ecode", "", "i915", kCause, "the GPU hung"},
    {" context reset due to GPU hang", "", "i915", kCulprit, kWhose},
    {"Fence expiration time out", "", "i915", kCause, kTimedOut},
    {"Timedout job: seqno=", "", "xe", kCause, kTimedOut},
    {"Engine reset: engine_class=", "", "xe", kCause, "the firmware reset one engine"},
    {"Engine memory CAT error", "", "xe", kCause, kBadAddress},
    {"device wedged, ", "", "drm", kRecovery, "the driver reports a wedged device"},
    {"Resetting GPU for hang", "", "v3d", kCause, "the GPU hung and was reset"},
    {"Resetting GPU.", "", "vc4", kCause, "the GPU hung and was reset"},
    {" for preemption time out", "Resetting ", "i915", kCause,
     "a job could not be pre-empted in time, and its engine was reset"},
    {"[drm] Resetting ", " for ", "i915", kCause, "the driver reset an engine"},
    {"Resetting ", "i915", "i915", kCause, "the driver reset an engine"},
    {"gpu sched timeout, js=", "", "panfrost", kCause, kTimedOut},
    {"js fault, js=", "", "panfrost", kCause, "a job faulted"},
    {"hangcheck detected gpu lockup", "", "msm", kCause, "the GPU locked up"},
    {"gpu fault ring", "", "msm", kCause, "a job faulted"},
    {"offending task:", "", "msm", kCulprit, kWhose},
    {"hangcheck recover!", "", "msm", kRecovery, kResetting},
    {"Firmware transaction", "timeout", "raspberrypi", kCause,
     "the kernel gave up waiting for the firmware mailbox"},
    {" returned status 0x8", "Request 0x", "raspberrypi", kCause,
     "the firmware rejected a mailbox request"},
};

constexpr std::pair<int64_t, std::string_view> kXids[] = {
    {8, "the GPU stopped making progress"},
    {13, "a kernel raised an exception, such as an access out of bounds"},
    {31, kBadAddress},
    {32, "the stream of commands was corrupt"},
    {43, "the process's channel was reset after a fault"},
    {45, "work was cleaned up after an earlier error or a killed process"},
    {48, "an uncorrectable memory error (hardware)"},
    {63, "a bad memory page was retired (hardware)"},
    {64, "a bad memory page could not be retired (hardware)"},
    {74, "an NVLink error (hardware)"},
    {79, "the GPU fell off the bus (hardware, power or heat)"},
    {94, "a memory error confined to one process (hardware)"},
    {95, "a memory error that affects every process (hardware)"},
    {109, "a context switch timed out"},
    {119, "the GPU's system processor did not answer"},
    {120, "the GPU's system processor failed"},
    {154, "the action needed to recover the GPU changed"},
};

std::string_view XidMeaning(int64_t xid) {
  const auto* known = std::ranges::find_if(kXids, [&](auto& row) { return row.first == xid; });
  return known != std::end(kXids) ? known->second : "see NVIDIA's Xid catalogue";
}

uint32_t TakePid(TextCursor& cursor) { return cursor.TakeNumber(9).value_or(0); }

// "NVRM: Xid (PCI:0000:01:00): 31, pid=7311, name=train, ..."
std::optional<GpuMessage> RecogniseXid(std::string_view text) {
  TextCursor cursor{text};
  if (!cursor.SkipPast("NVRM: Xid (") || !cursor.SkipPast("):")) return std::nullopt;
  cursor.SkipBlanks();
  const std::optional<int64_t> xid = cursor.TakeNumber(6);
  if (!xid) return std::nullopt;
  GpuMessage message{kCause, "nvidia"};
  message.meaning = "Xid " + std::to_string(*xid) + ": " + std::string(XidMeaning(*xid));
  if (!cursor.SkipPast("pid=")) return message;
  cursor.Take("'");
  message.pid = TakePid(cursor);
  if (message.pid != 0 && cursor.SkipPast("name=")) message.process = cursor.TakeUntil(",");
  if (message.process == "<unknown>") message.process.clear();
  return message;
}

// "process train pid 7311 thread train:cs0 pid 7315"
void ReadAmdOwner(std::string_view text, GpuMessage& message) {
  TextCursor cursor{text};
  if (!cursor.SkipPast("information: process ") && !cursor.SkipPast("rocess ")) return;
  const std::string_view name = cursor.rest.substr(0, cursor.rest.find(" pid "));
  if (!cursor.SkipPast(" pid ")) return;
  message.pid = TakePid(cursor);
  if (message.pid != 0) message.process = Trimmed(name);
}

// "..., in train [7311]" and "train[7311] context reset"
void ReadIntelOwner(std::string_view text, GpuMessage& message) {
  const size_t open = text.rfind('[');
  if (open == std::string_view::npos) return;
  TextCursor cursor{text.substr(open + 1)};
  const uint32_t pid = TakePid(cursor);
  if (pid == 0 || !cursor.Take("]")) return;
  const std::string_view before = Trimmed(text.substr(0, open));
  const size_t in = before.rfind(" in ");
  const size_t start = in != std::string_view::npos ? in + 4 : before.find_last_of(" :") + 1;
  message.pid = pid;
  message.process = before.substr(start);
}

void ReadOwner(std::string_view text, GpuMessage& message) {
  TextCursor cursor{text};
  if (message.driver == "amdgpu") {
    ReadAmdOwner(text, message);
  } else if (message.driver == "i915" || message.driver == "xe") {
    ReadIntelOwner(text, message);
  } else if (cursor.SkipPast("offending task: ")) {
    message.process = Trimmed(cursor.TakeUntil("(").substr(0, 15));
  }
}

}  // namespace

std::optional<GpuMessage> RecogniseGpuMessage(std::string_view text) {
  if (std::optional<GpuMessage> xid = RecogniseXid(text)) return xid;
  for (const Pattern& pattern : kPatterns) {
    if (!Contains(text, pattern.words) || !Contains(text, pattern.also)) continue;
    GpuMessage message{pattern.kind, pattern.driver, std::string(pattern.meaning)};
    ReadOwner(text, message);
    // "process" and "thread" alone are words that any part of the kernel may use.
    if (pattern.words == "rocess " && (message.pid == 0 || !Contains(text, "amdgpu"))) continue;
    return message;
  }
  return std::nullopt;
}

}  // namespace clwatch
