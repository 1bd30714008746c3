#include "inspector/housekeeping/stored_traces.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "trace/shm/salvage.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

// Nothing here shows whether a process on another host lives.
constexpr Nanos kOtherHostPatience = kSecond * 24 * 3600;

StoredTrace Examine(const fs::path& folder) {
  StoredTrace trace{folder};
  std::error_code error;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, error)) {
    struct stat status {};
    if (lstat(file.path().c_str(), &status) != 0) continue;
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

}  // namespace

cli::Option FolderOption() {
  return {"folder", "FOLDER",
          "the folder that holds the traces' folders (default: $XDG_STATE_HOME/clwatch)"};
}

std::vector<StoredTrace> ListStoredTraces(const cli::Arguments& arguments, bool itself) {
  const fs::path parent = arguments.Get("folder", StateFolder());
  std::error_code error;
  const fs::directory_iterator entries(parent, error);
  if (error && (arguments.Has("folder") || error != std::errc::no_such_file_or_directory)) {
    throw TraceError("cannot list " + parent.string() + ": " + error.message());
  }
  std::vector<fs::path> folders;
  if (itself && !error) folders.push_back(parent);
  for (const fs::directory_entry& entry : entries) {
    if (!entry.is_symlink(error) && entry.is_directory(error)) folders.push_back(entry.path());
  }
  std::vector<StoredTrace> traces;
  for (const fs::path& folder : folders) {
    StoredTrace trace = Examine(folder);
    const auto shows_trace = [](const fs::path& file) {
      return file.extension() == ".clw" || file.extension() == ".clwatch";
    };
    if (std::ranges::any_of(trace.files, shows_trace)) traces.push_back(std::move(trace));
  }
  std::ranges::sort(traces, std::greater(),
                    [](const StoredTrace& each) { return std::tie(each.written, each.folder); });
  return traces;
}

}  // namespace clwatch
