#include "analysis/kernel_log/log_stamp.h"

#include "base/text_cursor.h"

namespace clwatch {
namespace {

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

bool TakeAs(const char* format, TextCursor& cursor, std::tm& parts) {
  const std::string start(cursor.rest.substr(0, 64));
  const char* rest = strptime(start.c_str(), format, &parts);
  if (rest != nullptr) cursor.rest.remove_prefix(rest - start.c_str());
  return rest != nullptr;
}

// "09:15", "09:15:06", "09:15:06.123456"
bool TakeTimeOfDay(TextCursor& cursor, CalendarTime& time) {
  if (!TakeAs("%H:%M", cursor, time.parts)) return false;
  if (!TakeAs(":%S", cursor, time.parts)) time.resolution = 60 * kSecond;
  time.fraction = TakeFraction(cursor).value_or(0);
  return true;
}

// "2026-12-25T09:15:06,123456+01:00". Of the zones' names, all but two are ambiguous.
std::optional<CalendarTime> TakeIsoDate(TextCursor& cursor) {
  CalendarTime time;
  if (!TakeAs("%F", cursor, time.parts)) return std::nullopt;
  cursor.Take("T");
  if (!TakeTimeOfDay(cursor, time)) return std::nullopt;
  if (cursor.Take(" UTC") || cursor.Take(" GMT") ||
      (!cursor.rest.starts_with(' ') && TakeAs("%z", cursor, time.parts))) {
    time.utc_offset = time.parts.tm_gmtoff * kSecond;
  }
  return time;
}

// "Dec 25 09:15:06", "Dec 25 09:15:06 2026]", "Dec25 09:15"
std::optional<CalendarTime> TakeNamedDate(TextCursor& cursor) {
  const std::string_view word = cursor.TakeWord();
  const std::string_view month = word.substr(0, word.find_last_not_of("0123456789") + 1);
  TextCursor day{month == word ? cursor.TakeWord() : word.substr(month.size())};
  CalendarTime time{{.tm_mon = MonthOf(month) - 1}};
  if (time.parts.tm_mon < 0 || time.parts.tm_mon > 11 || !TakeAs("%d", day, time.parts) ||
      !TakeTimeOfDay(cursor, time)) {
    return std::nullopt;
  }
  TextCursor year = cursor;
  if (year.Take(" ") && year.TakeNumber(4) && year.Take("]")) TakeAs("%Y", cursor, time.parts);
  return time;
}

std::optional<CalendarTime> TakeDate(TextCursor& text) {
  TextCursor start = text;
  for (int weekdays = 0; weekdays < 2; ++weekdays, start.TakeWord()) {
    for (const auto take : {TakeIsoDate, TakeNamedDate}) {
      TextCursor cursor = start;
      if (const std::optional<CalendarTime> time = take(cursor)) {
        text = cursor;
        return time;
      }
    }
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
  std::tm dated = parts;
  dated.tm_year = std::clamp(in_year, 1970, kLastYear) - kNoYear;
  return timegm(&dated) * kSecond + fraction;
}

CalendarTime CalendarTimeOf(Nanos time) {
  const auto seconds = static_cast<std::time_t>(std::clamp<Nanos>(time / kSecond, 0, kMaxSeconds));
  CalendarTime calendar{.fraction = time % kSecond, .resolution = 0, .utc_offset = 0};
  gmtime_r(&seconds, &calendar.parts);
  return calendar;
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
