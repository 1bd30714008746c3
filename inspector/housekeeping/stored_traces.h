// The traces that lie side by side in one folder.
#pragma once

#include "cli/command.h"
#include "trace/store/folder.h"

namespace clwatch {

struct StoredTrace {
  std::filesystem::path folder;
  std::vector<std::filesystem::path> files;  // Ours.
  bool has_other_files = false;
  uint64_t size = 0;
  Nanos written = 0;  // Its newest file, from the Unix epoch.
  bool running = false;
};

// The positional FOLDER.
cli::Option FolderOption();

// This user's, in that folder or else the default one. The newest comes first. With `itself`, the
// folder counts too if it is a trace.
std::vector<StoredTrace> ListStoredTraces(const cli::Arguments& arguments, bool itself);

}  // namespace clwatch
