// Noticing that the process ends. No signal handler is installed: what a crash leaves in shared
// memory is salvaged from outside.
#pragma once

namespace clwatch::shim {

// Call once a driver is set up. Exit handlers run newest first, so ours then runs before the
// driver's own even when exit is called from a thread other than the main one.
void NoticeExitBeforeDriver();

}  // namespace clwatch::shim
