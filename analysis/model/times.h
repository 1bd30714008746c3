// Arithmetic on times that cannot overflow, whatever a damaged trace holds.
#pragma once

#include <algorithm>

#include "analysis/model/model.h"

namespace clwatch {

// A time or duration, limited so that two can be added or subtracted.
constexpr Nanos Sane(Nanos time) { return std::clamp<Nanos>(time, 0, INT64_MAX / 2); }

// 0 if they are the other way round.
constexpr Nanos Elapsed(Nanos earlier, Nanos later) { return Sane(Sane(later) - Sane(earlier)); }

// When a timed command ended.
inline Nanos EndOf(const Command& command) {
  return Sane(Sane(command.start) + Sane(command.duration));
}

// Every command that had ended by then is known to have ended.
inline Nanos LastLook(const Process& process) {
  return Elapsed(process.tick.observer_age, process.tick_time);
}

}  // namespace clwatch
