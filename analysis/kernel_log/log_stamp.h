// The time stamps that dmesg, journalctl, syslog and /dev/kmsg put before a kernel message.
#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <string_view>

#include "base/nanos.h"

namespace clwatch {

struct CalendarTime {
  static constexpr int kNoYear = 1900;  // As in syslog.

  std::tm parts{};
  Nanos fraction = 0;
  Nanos resolution = kSecond;  // The true time is up to this much later.
  std::optional<Nanos> utc_offset;

  int year() const { return parts.tm_year + kNoYear; }
  // Since the Unix epoch, were the stamp in UTC and in that year.
  Nanos AsUtc(int in_year) const;
};

struct LogStamp {
  std::optional<Nanos> uptime;
  std::optional<CalendarTime> calendar;
  std::optional<Nanos> since_previous;  // `dmesg -H` dates only the first line of a minute.
  std::string host;
  bool from_kernel = true;  // A syslog holds other programs' lines too.

  bool empty() const { return !uptime && !calendar && !since_previous; }
};

// Takes the stamp off `line`, which leaves the message.
LogStamp TakeLogStamp(std::string_view& line);

// The stamp of a record's time.
CalendarTime CalendarTimeOf(Nanos time);

}  // namespace clwatch
