#include "inspector/moment.h"

#include <algorithm>
#include <ctime>

#include "analysis/model/times.h"
#include "base/units.h"
#include "cli/terminal.h"

namespace clwatch {
namespace {

// No run lasts this long, so a larger number of seconds counts from the epoch.
constexpr Nanos kEpochThreshold = 1'000'000'000 * kSecond;
constexpr int kDaySeconds = 24 * 3600;
constexpr Nanos kLatest = Nanos{1} << 62;

Nanos EndOfTraces(const TracePaths& paths) {
  TraceReader reader(RecentHistory(paths));
  cli::ProgressBar progress("finding the end");
  Nanos end = 0;
  for (uint64_t count = 1; const Record* record = reader.Next(); ++count) {
    end = std::max(end, Sane(record->time));
    if (count % (1 << 16) == 0) progress.Update(reader.Progress());
  }
  return end;
}

// A time of day means its first occurrence within the trace, or else the one nearest to it.
std::optional<Nanos> ParseClockTime(const std::string& text, const TracePaths& paths) {
  const auto start_seconds = static_cast<std::time_t>(StartOf(paths) / kSecond);
  for (const std::string_view format : {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M",
                                        "%Y-%m-%d %H:%M", "%H:%M:%S", "%H:%M"}) {
    std::tm parts{};
    localtime_r(&start_seconds, &parts);
    parts.tm_sec = 0;
    const char* rest = strptime(text.c_str(), format.data(), &parts);
    if (rest == nullptr) continue;
    Nanos fraction = 0;
    if (*rest == '.') {
      const std::string_view tail = rest;
      const std::string_view digits = tail.substr(0, tail.find_first_not_of("0123456789", 1));
      fraction = ParseDuration(digits).value_or(0);
      rest += digits.size();
    }
    parts.tm_isdst = -1;
    std::tm zone{};
    const bool zoned = *rest != '\0';
    if (zoned) rest = strptime(rest, " %z", &zone);
    if (rest == nullptr || *rest != '\0') return std::nullopt;
    Nanos seconds = zoned ? timegm(&parts) - zone.tm_gmtoff : std::mktime(&parts);
    const bool dated = format.starts_with("%Y");
    if (!dated && seconds < start_seconds &&
        seconds + kDaySeconds - EndOfTraces(paths) / kSecond < start_seconds - seconds) {
      seconds += kDaySeconds;
    }
    return std::clamp<Nanos>(seconds, 0, kLatest / kSecond) * kSecond + fraction;
  }
  return std::nullopt;
}

std::optional<Nanos> ParseMoment(const std::string& text, const TracePaths& paths) {
  if (text.find(':') != text.npos) return ParseClockTime(text, paths);
  if (text == "end") return EndOfTraces(paths);
  const char sign = text.empty() ? '\0' : text.front();
  const bool marked = sign == '-' || sign == '+' || sign == '@';
  const std::optional<Nanos> span = ParseDuration(std::string_view(text).substr(marked ? 1 : 0));
  if (!span) return std::nullopt;
  if (sign == '-') return EndOfTraces(paths) - *span;
  return sign == '@' || *span >= kEpochThreshold ? *span : StartOf(paths) + *span;
}

}  // namespace

Nanos StartOf(const TracePaths& paths) {
  TraceReader reader(paths);
  while (const Record* record = reader.Next()) {
    if (record->time > 0) return Sane(record->time);
  }
  return 0;
}

std::optional<Nanos> ReadMoment(const cli::Arguments& arguments, const std::string& option,
                                const TracePaths& paths) {
  if (!arguments.Has(option)) return std::nullopt;
  const std::optional<Nanos> moment = ParseMoment(arguments.Get(option), paths);
  if (!moment) {
    arguments.Refuse(option, "a time such as 12s (from the start), -2s (from the end) or 14:03:22");
  }
  return moment;
}

}  // namespace clwatch
