#include "analysis/kernel_log/log_stamp.h"

#include <chrono>

#include "base/text_cursor.h"

namespace clwatch {
namespace {

constexpr Nanos kMinute = 60 * kSecond, kHour = 60 * kMinute;
// Keeps every sum of a stamp and a duration within the range of Nanos.
constexpr int64_t kMaxSeconds = 4'000'000'000;
constexpr int kLastYear = 2200;

// How each month's name begins in the common locales.
constexpr std::string_view kMonths[12] = {"jan jän ene gen sty led tam oca янв січ",
                                          "feb fév fev lut úno hel şub Şub фев лют",
                                          "mar mär mrz mrt már bře maa мар бер",
                                          "apr avr abr ápr kwi dub huh nis апр кві",
                                          "may mai mag mei maj máj kvě tou мая май тра",
                                          "jun juin giu cze čen jún kes haz июн чер",
                                          "jul juil lug lip čec júl hei tem июл лип",
                                          "aug aoû aou ago sie srp elo ağu авг сер",
                                          "sep set wrz zář sze syy eyl сен вер",
                                          "oct okt ott out paź říj lok eki окт жов",
                                          "nov lis kas marras ноя лис",
                                          "dec dez déc dic des gru pro jou ara дек гру"};

int MonthOf(std::string_view word) {
  TextCursor numbered{word};  // "12月", "12월"
  if (const auto number = numbered.TakeNumber(2)) {
    return numbered.Take("月") || numbered.Take("월") ? *number : 0;
  }
  std::string lower(word);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  int month = 0;
  size_t longest = 0;
  for (int index = 0; index < 12; ++index) {
    for (TextCursor names{kMonths[index]}; !names.rest.empty();) {
      const std::string_view name = names.TakeWord();
      if (name.size() <= longest || !lower.starts_with(name)) continue;
      month = index + 1;
      longest = name.size();
    }
  }
  return month;
}

std::optional<Nanos> TakeFraction(TextCursor& cursor) {
  if (cursor.rest.size() < 2 || !IsDigit(cursor.rest[1])) return std::nullopt;
  if (!cursor.Take(".") && !cursor.Take(",")) return std::nullopt;
  Nanos fraction = 0;
  for (Nanos unit = kSecond / 10; !cursor.rest.empty() && IsDigit(cursor.rest[0]); unit /= 10) {
    fraction += (cursor.rest[0] - '0') * unit;
    cursor.rest.remove_prefix(1);
  }
  return fraction;
}

// "1234.567890"
std::optional<Nanos> TakeSeconds(TextCursor& text) {
  TextCursor cursor = text;
  const auto whole = cursor.TakeNumber();
  const auto fraction = TakeFraction(cursor);
  if (!whole || !fraction || *whole > kMaxSeconds) return std::nullopt;
  text = cursor;
  return *whole * kSecond + *fraction;
}

// "09:15", "09:15:06", "09:15:06.123456"
bool TakeTimeOfDay(TextCursor& cursor, CalendarTime& time) {
  const auto hour = cursor.TakeNumber(2);
  const auto minute = cursor.Take(":") ? cursor.TakeNumber(2) : std::nullopt;
  if (!hour || !minute) return false;
  const auto second = cursor.Take(":") ? cursor.TakeNumber(2) : std::nullopt;
  time.resolution = second ? kSecond : kMinute;
  time.time_of_day = *hour * kHour + *minute * kMinute + second.value_or(0) * kSecond;
  time.time_of_day += TakeFraction(cursor).value_or(0);
  return *hour < 24 && *minute < 60;
}

// "Z", "+0100", "-05:00", " UTC". Other zones' names are ambiguous.
std::optional<Nanos> TakeUtcOffset(TextCursor& cursor) {
  if (cursor.Take("Z") || cursor.Take(" UTC") || cursor.Take(" GMT")) return 0;
  const int sign = cursor.Take("+") ? 1 : cursor.Take("-") ? -1 : 0;
  const auto number = sign != 0 ? cursor.TakeNumber(4) : std::nullopt;
  if (!number) return std::nullopt;
  if (cursor.Take(":"))
    return sign * (*number * kHour + cursor.TakeNumber(2).value_or(0) * kMinute);
  if (*number <= 14) return sign * *number * kHour;
  return sign * (*number / 100 * kHour + *number % 100 * kMinute);
}

bool IsValid(const CalendarTime& time) {
  const bool year = time.year == 0 || (time.year >= 1970 && time.year <= kLastYear);
  return year && time.month >= 1 && time.month <= 12 && time.day >= 1 && time.day <= 31;
}

// "2026-12-25T09:15:06,123456+01:00"
std::optional<CalendarTime> TakeIsoDate(TextCursor& text) {
  TextCursor cursor = text;
  CalendarTime time;
  time.year = cursor.TakeNumber(4).value_or(-1);
  time.month = cursor.Take("-") ? cursor.TakeNumber(2).value_or(0) : 0;
  time.day = cursor.Take("-") ? cursor.TakeNumber(2).value_or(0) : 0;
  cursor.SkipAny("T ");
  if (!IsValid(time) || !TakeTimeOfDay(cursor, time)) return std::nullopt;
  time.utc_offset = TakeUtcOffset(cursor);
  text = cursor;
  return time;
}

// "Dec 25 09:15:06", "Dec 25 09:15:06 2026", "Dec25 09:15"
std::optional<CalendarTime> TakeNamedDate(TextCursor& text) {
  TextCursor cursor = text;
  std::string_view month = cursor.TakeWord();
  cursor.SkipBlanks();
  TextCursor day = cursor;
  if (!month.empty() && IsDigit(month.back())) {
    day.rest = month.substr(month.find_last_not_of("0123456789") + 1);
    month.remove_suffix(day.rest.size());
  } else {
    cursor.TakeWord();
    cursor.SkipBlanks();
  }
  CalendarTime time;
  time.day = day.TakeNumber(2).value_or(0);
  if (time.day == 0 || !TakeTimeOfDay(cursor, time)) return std::nullopt;
  time.month = MonthOf(month);
  TextCursor year = cursor;
  if (const auto number = year.Take(" ") ? year.TakeNumber(4) : std::nullopt;
      number && year.rest.starts_with("]")) {
    time.year = *number;
    cursor = year;
  }
  if (!IsValid(time)) return std::nullopt;
  text = cursor;
  return time;
}

std::optional<CalendarTime> TakeDate(TextCursor& text) {
  TextCursor cursor = text;
  for (int weekdays = 0; weekdays < 2; ++weekdays) {
    cursor.SkipBlanks();
    std::optional<CalendarTime> time = TakeIsoDate(cursor);
    if (!time) time = TakeNamedDate(cursor);
    if (time) {
      text = cursor;
      return time;
    }
    cursor.TakeWord();
  }
  return std::nullopt;
}

// "[ 1234.567890]", "[Fri Dec 25 09:15:06 2026]", "[  +0.000012]"
void TakeBracket(TextCursor& text, LogStamp& stamp) {
  TextCursor cursor = text;
  cursor.SkipBlanks();
  if (!cursor.Take("[") || !Contains(cursor.rest, "]")) return;
  cursor.SkipBlanks();
  const bool relative = cursor.Take("+");
  if (const auto seconds = TakeSeconds(cursor)) {
    (relative ? stamp.since_previous : stamp.uptime) = seconds;
  } else if (const auto date = TakeDate(cursor)) {
    stamp.calendar = date;
  } else {
    return;
  }
  cursor.SkipPast("]");
  text = cursor;
}

// "3,1042,1234567890,-;"
bool TakeKmsgHeader(TextCursor& text, LogStamp& stamp) {
  TextCursor cursor = text;
  const auto priority = cursor.TakeNumber(4);
  if (!priority || !cursor.Take(",") || !cursor.TakeNumber() || !cursor.Take(",")) return false;
  const auto microseconds = cursor.TakeNumber(15);
  if (!microseconds || !cursor.SkipPast(";")) return false;
  stamp.uptime = *microseconds * kMicrosecond;
  stamp.from_kernel = *priority < 8;
  text = cursor;
  return true;
}

// What `dmesg -r`, `dmesg -x`, `grep -n`, grep on several files and a quoting mailer put first.
void SkipLeader(TextCursor& text) {
  text.SkipAny("> \t`");
  TextCursor cursor = text;
  if (cursor.Take("<") && cursor.TakeNumber(3) && cursor.Take(">")) text = cursor;
  cursor = text;
  if (cursor.Take("/") && cursor.SkipPast(":")) text = cursor;
  cursor = text;
  if (cursor.TakeNumber() && cursor.Take(":")) text = cursor;
  cursor = text;
  if (cursor.Take("kern ") && cursor.SkipPast(":") && cursor.SkipPast(":")) text = cursor;
  text.SkipBlanks();
}

// "lab3 kernel: ", perhaps after a time zone's name.
void TakeSender(TextCursor& text, LogStamp& stamp) {
  TextCursor cursor = text;
  std::string_view previous;
  for (int words = 0; words < 3; ++words) {
    const std::string_view word = cursor.TakeWord();
    if (word == "kernel:") {
      stamp.host = previous;
      text = cursor;
      return;
    }
    if (word.size() > 3 && word.ends_with("]:") && IsDigit(word[word.size() - 3])) {
      stamp.from_kernel = false;
    }
    if (word.ends_with(":")) return;
    previous = word;
  }
}

}  // namespace

Nanos CalendarTime::AsUtc(int in_year) const {
  const std::chrono::sys_days date =
      std::chrono::year(std::clamp(in_year, 1970, kLastYear)) / month / day;
  return date.time_since_epoch().count() * (24 * kHour) + time_of_day;
}

CalendarTime CalendarTimeOf(Nanos time) {
  time = std::clamp<Nanos>(time, 0, kMaxSeconds * kSecond);
  const std::chrono::year_month_day date{
      std::chrono::sys_days(std::chrono::days(time / (24 * kHour)))};
  return {.year = static_cast<int>(date.year()),
          .month = static_cast<int>(static_cast<unsigned>(date.month())),
          .day = static_cast<int>(static_cast<unsigned>(date.day())),
          .time_of_day = time % (24 * kHour),
          .resolution = 0,
          .utc_offset = 0};
}

LogStamp TakeLogStamp(std::string_view& line) {
  LogStamp stamp;
  TextCursor cursor{line};
  SkipLeader(cursor);
  if (!TakeKmsgHeader(cursor, stamp)) {
    TakeBracket(cursor, stamp);
    if (stamp.empty()) stamp.calendar = TakeDate(cursor);
    if (const auto seconds = stamp.empty() ? TakeSeconds(cursor) : std::nullopt) {
      constexpr Nanos kLongestUptime = 1'000'000'000 * kSecond;
      if (*seconds > kLongestUptime) {
        stamp.calendar = CalendarTimeOf(*seconds);
      } else {
        stamp.uptime = seconds;
      }
    }
    TakeSender(cursor, stamp);
    TakeBracket(cursor, stamp);  // Syslog keeps the kernel's own stamp after its own.
  }
  line = Trimmed(cursor.rest);
  return stamp;
}

}  // namespace clwatch
