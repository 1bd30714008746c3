#include "trace/store/stored_trace.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "base/clock.h"
#include "trace/shm/salvage.h"
#include "trace/store/folder.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

// Nothing here shows whether a process on another host lives.
constexpr Nanos kOtherHostPatience = kSecond * 24 * 3600;

}  // namespace

StoredTrace StoredTrace::Examine(const fs::path& folder) {
  StoredTrace trace{folder};
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const fs::directory_entry& file = *entry;
    struct stat status {};
    if (lstat(file.path().c_str(), &status) != 0) continue;
    if (S_ISDIR(status.st_mode) && file.path().filename() == kMeetingFolder) continue;
    if (S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        !IsTraceFileName(file.path().filename().native())) {
      trace.has_other_files = true;
      continue;
    }
    trace.files.push_back(file.path());
    trace.size += status.st_size;
    trace.written =
        std::max<Nanos>(trace.written, status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec);
  }
  const bool recent = ReadClock(CLOCK_REALTIME) - trace.written < kOtherHostPatience;
  trace.running =
      IsRunUnderWay(folder) ||
      std::ranges::any_of(ListProcesses(folder), [&](const ProcessFiles& files) {
        return IsBeingWritten(files) || (recent && !files.stem.starts_with(HostInStems() + "-"));
      });
  return trace;
}

void StoredTrace::Remove() const {
  for (const fs::path& file : files) fs::remove(file);
  fs::remove_all(folder / kMeetingFolder);
  fs::remove(folder);
}

void SortNewestFirst(std::vector<StoredTrace>& traces) {
  std::ranges::sort(traces, std::greater(),
                    [](const StoredTrace& each) { return std::tie(each.written, each.folder); });
}

}  // namespace clwatch
