#include "analysis/mailbox/replies.h"

#include "base/notation.h"
#include "base/text.h"
#include "base/units.h"

namespace clwatch::mailbox {
namespace {

constexpr size_t kMaxListedWords = 16;

std::string DescribeClock(uint32_t clock, uint32_t hertz) {
  const std::string name = clock == 3   ? "ARM"
                           : clock == 4 ? "core"
                           : clock == 5 ? "V3D"
                                        : "clock " + std::to_string(clock) + " at";
  return name + " " + std::to_string((uint64_t{hertz} + 500'000) / 1'000'000) + " MHz";
}

std::string DescribeTemperature(uint32_t millidegrees) {
  return Formatted("%.1f C", static_cast<int32_t>(millidegrees) / 1000.0);
}

// Each condition has a bit for now, and one 16 places up for any time since boot.
std::string DescribeThrottling(uint32_t flags) {
  constexpr std::string_view kConditions[] = {"undervoltage", "frequency capped", "throttled",
                                              "soft temperature limit"};
  std::string text;
  for (size_t bit = 0; bit < std::size(kConditions); ++bit) {
    const bool now = (flags >> bit & 1) != 0;
    if (!now && (flags >> (16 + bit) & 1) == 0) continue;
    text.append(text.empty() ? "" : ", ").append(kConditions[bit]).append(now ? "" : " earlier");
  }
  if (flags == 0) return "not throttled";
  return text.empty() ? Hex(flags) : text;
}

std::string ListWords(std::string_view words) {
  std::string text;
  for (size_t i = 0; i < words.size() / sizeof(uint32_t); ++i) {
    if (i == kMaxListedWords) return text + " ...";
    text += (i == 0 ? "" : " ") + Hex(WordAt(words, i));
  }
  return text;
}

}  // namespace

std::string DescribeReply(Api api, const rec::Return& reply) {
  if (reply.data.empty()) return "";
  const uint32_t first = WordAt(reply.data, 0);
  const uint32_t second = WordAt(reply.data, 1);
  switch (api) {
    case Api::mailboxAllocate:
      return first == 0 ? "no memory" : "handle " + Hex(first);
    case Api::mailboxLock:
      return "bus address " + Hex(first);
    case Api::mailboxGetVcMemory:
      return FormatSize(second) + " at " + Hex(first);
    case Api::mailboxGetClockRate:
    case Api::mailboxGetMaxClockRate:
    case Api::mailboxGetMeasuredClockRate:
    case Api::mailboxSetClockRate:
      return DescribeClock(first, second);
    case Api::mailboxGetTemperature:
    case Api::mailboxGetMaxTemperature:
      return DescribeTemperature(second);
    case Api::mailboxGetThrottled:
      return DescribeThrottling(first);
    case Api::mailboxExecuteCode:
      return Hex(first);
    case Api::mailboxUnknownTag:
      return ListWords(reply.data);
    case Api::mailboxEnableQpu:
      if (first == 0x80000000) return "already in use";
      [[fallthrough]];
    default:
      return first == 0 ? "" : Hex(first);
  }
}

uint64_t ValueOf(Api api, Packed<rec::Value> values, std::string_view name) {
  const int index = InfoOf(api).IndexOf(name);
  return index < 0 ? 0 : values.At(index).number;
}

Nanos TimeoutOf(Api api, Packed<rec::Value> values) {
  return static_cast<uint32_t>(ValueOf(api, values, "timeout_ms")) * kMillisecond;
}

std::string DescribeJob(Api api, Packed<rec::Value> values) {
  const auto value = [&](std::string_view name) { return ValueOf(api, values, name); };
  const std::string code = "code at " + Hex(value("code"));
  if (value("qpus") == 0) return code;
  return Counted(value("qpus"), "QPU") + ", " +
         (api == Api::mailboxExecuteQpu ? "control list at " + Hex(value("control")) : code) +
         ", asked to wait " + FormatDuration(TimeoutOf(api, values));
}

}  // namespace clwatch::mailbox
