// Chooses the meeting place that the options name.
#pragma once

#include <memory>

#include "watchdog/meeting/meeting.h"
#include "watchdog/options.h"

namespace clwatch {

// Null if there is none, as for a monitor with neither --out nor --meet. A folder is not touched
// until the first request.
std::unique_ptr<Meeting> OpenMeeting(const WatchOptions& options);

}  // namespace clwatch
