// The time stamps that dmesg, journalctl, syslog and /dev/kmsg put before a kernel message.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "trace/schema/record.h"

namespace clwatch {

struct CalendarTime {
  int year = 0;  // 0: not given, as in syslog.
  int month = 0, day = 0;
  Nanos time_of_day = 0;
  Nanos resolution = kSecond;  // The true time is up to this much later.
  std::optional<Nanos> utc_offset;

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
