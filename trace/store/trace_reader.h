// Reads stored traces: the records of all their processes, merged in time order.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "trace/schema/record.h"
#include "trace/store/folder.h"

namespace clwatch {

class ProcessReader;

// The processes in `paths`, each of which is as for FindProcesses. Records that a dead process left
// in shared memory are recovered first.
std::vector<ProcessFiles> FindAllProcesses(const std::vector<std::filesystem::path>& paths);

class TraceReader {
 public:
  // Throws TraceError for a path that holds no trace, or one in a newer format.
  explicit TraceReader(const std::vector<std::filesystem::path>& paths);
  explicit TraceReader(std::vector<ProcessFiles> processes);
  ~TraceReader();

  const std::vector<ProcessFiles>& processes() const { return processes_; }

  // The next record, or null at the end; process() is then the index of its process. Damage and
  // missing parts appear as kLoss records, and a process that is gone ends with one kEnd.
  const Record* Next();
  size_t process() const { return current_; }

  // One line for each damaged place met so far, naming the file and the byte.
  std::vector<std::string> Damage() const;
  // Processes that --max-trace removed whole, after a watchdog had found them sound.
  uint64_t DroppedAfterCheck() const;

  // From 0 to 1.
  double Progress() const;

 private:
  std::set<std::filesystem::path> Folders() const;

  struct Waiting {
    Nanos time;
    const Record* record;  // Both are null while its reader is closed.
    ProcessReader* reader;
    size_t process;
  };

  const Record* Open(size_t process);
  void Close(size_t process);

  std::vector<ProcessFiles> processes_;
  // A reader has large buffers, so it exists only from its process's first record to its last.
  std::map<size_t, std::unique_ptr<ProcessReader>> readers_;
  ProcessReader* reader_ = nullptr;                    // The current one.
  std::map<size_t, std::vector<std::string>> damage_;  // That closed readers have met.
  std::vector<Waiting> waiting_;  // A heap, earliest first, of all readers but the current one.
  size_t current_ = 0;
  uint64_t total_bytes_ = 0, closed_bytes_ = 0;
};

}  // namespace clwatch
