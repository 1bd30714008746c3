#include "watchdog/meeting/place.h"

#include "trace/store/folder.h"
#include "watchdog/meeting/folder_store.h"
#include "watchdog/meeting/redis_store.h"

namespace clwatch {

std::unique_ptr<Meeting> OpenMeeting(const WatchOptions& options) {
  if (options.meet) {
    auto meeting = std::make_unique<Meeting>(
        std::make_unique<RedisStore>(*options.meet, TakeRedisCredentials()));
    // A wrong address, password or permission should show now, and not at the first hang.
    meeting->Put({"hello", "hello"}, "", kSecond);
    return meeting;
  }
  if (options.out.empty()) return nullptr;
  return std::make_unique<Meeting>(std::make_unique<FolderStore>(options.out / kMeetingFolder));
}

}  // namespace clwatch
