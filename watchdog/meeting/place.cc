#include "watchdog/meeting/place.h"

#include "trace/store/folder.h"
#include "watchdog/meeting/folder_store.h"

namespace clwatch {

std::unique_ptr<Meeting> OpenMeeting(const WatchOptions& options) {
  if (options.out.empty()) return nullptr;
  return std::make_unique<Meeting>(std::make_unique<FolderStore>(options.out / kMeetingFolder));
}

}  // namespace clwatch
