#include "analysis/kernel_log/kernel_log.h"

#include <iconv.h>

#include <algorithm>
#include <stdexcept>

#include "base/text_cursor.h"
#include "base/units.h"

namespace clwatch {
namespace {

// A faulting GPU can log without end. The newest lines are kept.
constexpr size_t kMaxLines = 20'000;
// The kernel's own records are shorter than this.
constexpr size_t kMaxLineLength = 1024;

// Keeps the basic plane, which holds every month's name. glibc needs no module for these two.
std::string FromUtf16(std::string bytes, bool little_endian) {
  std::string text(2 * bytes.size(), '\0');
  char *in = bytes.data(), *out = text.data();
  size_t left = bytes.size(), room = text.size();
  const iconv_t converter = iconv_open("UTF-8", little_endian ? "UCS-2LE" : "UCS-2BE");
  for (; iconv(converter, &in, &left, &out, &room) != 0 && left >= 2; left -= 2) in += 2;
  iconv_close(converter);
  return text.substr(0, text.size() - room);
}

void RefuseUnreadable(std::string_view bytes) {
  if (bytes.size() > kMaxKernelLogSize) {
    throw std::runtime_error("the kernel log is larger than " + FormatSize(kMaxKernelLogSize) +
                             "; save only the part around the run (journalctl -k --since)");
  }
  for (const std::string_view magic : {"\x1f\x8b", "\x28\xb5\x2f\xfd", "\xfd\x37zXZ", "PK\3\4"}) {
    if (bytes.starts_with(magic)) {
      throw std::runtime_error("the kernel log is compressed; unpack it first");
    }
  }
  if (bytes.starts_with("LPKSHHRH")) {
    throw std::runtime_error(
        "the kernel log is a binary journal; save `journalctl -k --file` of it");
  }
}

// Drops colour codes, byte-order marks, and the NULs that a power cut leaves in a syslog.
void Clean(std::string_view line, std::string& clean) {
  clean.clear();
  for (TextCursor cursor{line}; !cursor.rest.empty() && clean.size() < kMaxLineLength;) {
    if (cursor.Take("\x1b[")) {
      cursor.SkipAny("0123456789;?");
      if (!cursor.rest.empty()) cursor.rest.remove_prefix(1);
    } else if (cursor.Take("\xc2\xa0") || cursor.Take("\t")) {
      clean += ' ';
    } else if (!cursor.Take("\xef\xbb\xbf")) {
      if (static_cast<uint8_t>(cursor.rest[0]) >= ' ') clean += cursor.rest[0];
      cursor.rest.remove_prefix(1);
    }
  }
}

// The command that was typed may quote the very words that it searched for.
bool IsCommand(std::string_view line) {
  return Contains(line, "dmesg") || Contains(line, "journalctl") || Contains(line, "grep ");
}

void Append(KernelLog& log, std::string_view text, LogStamp stamp) {
  std::optional<GpuMessage> message = RecogniseGpuMessage(text);
  if (!message) return;
  if (log.lines.size() == kMaxLines) {
    log.lines.erase(log.lines.begin(), log.lines.begin() + kMaxLines / 2);
  }
  log.lines.push_back({std::string(text), std::move(*message), std::move(stamp)});
}

class LineParser {
 public:
  void Read(std::string_view raw) {
    Clean(raw, clean_);
    std::string_view line = clean_;
    if (line.starts_with("-- Boot ") || line.starts_with("-- Reboot")) {
      log_.several_boots |= log_.stamped_lines != 0;
    }
    LogStamp stamp = TakeLogStamp(line);
    if (stamp.empty() && IsCommand(line)) return;
    if (!stamp.empty()) ++log_.stamped_lines;
    if (line.starts_with("Linux version ") && log_.stamped_lines > 10) log_.several_boots = true;
    if (stamp.since_previous) stamp.calendar = minute_;
    if (stamp.calendar) minute_ = stamp.calendar;
    if (stamp.from_kernel) Append(log_, line, std::move(stamp));
  }

  KernelLog Finish() {
    if (!log_.lines.empty() && Order(log_.lines.front()) > Order(log_.lines.back()) &&
        std::ranges::is_sorted(log_.lines, std::greater(), Order)) {
      std::ranges::reverse(log_.lines);  // journalctl -r
    }
    return std::move(log_);
  }

 private:
  static Nanos Order(const KernelLogLine& line) {
    const auto& calendar = line.stamp.calendar;
    return calendar ? calendar->AsUtc(calendar->year()) : line.stamp.uptime.value_or(0);
  }

  KernelLog log_;
  std::string clean_;
  std::optional<CalendarTime> minute_;
};

}  // namespace

void KernelLog::Add(Nanos time, std::string_view text) {
  ++stamped_lines;
  Append(*this, text.substr(0, kMaxLineLength), {.calendar = CalendarTimeOf(time)});
}

KernelLog ParseKernelLog(std::string_view bytes) {
  RefuseUnreadable(bytes);
  std::string converted;
  const auto zero_at = [&](size_t at) { return at < bytes.size() && bytes[at] == '\0'; };
  const bool little = bytes.starts_with("\xff\xfe") || (!zero_at(0) && zero_at(1) && zero_at(3));
  const bool big = bytes.starts_with("\xfe\xff") || (zero_at(0) && !zero_at(1) && zero_at(2));
  if (little || big) {
    converted = FromUtf16(std::string(bytes), little);
    bytes = converted;
  }
  LineParser parser;
  for (TextCursor cursor{bytes}; !cursor.rest.empty(); cursor.SkipAny("\r\n")) {
    parser.Read(cursor.TakeUntil("\r\n"));
  }
  KernelLog log = parser.Finish();
  if (log.stamped_lines == 0 && log.lines.empty() && Contains(bytes, {"\0", 1})) {
    throw std::runtime_error(
        "the kernel log is not text; save the output of dmesg or journalctl -k");
  }
  return log;
}

}  // namespace clwatch
