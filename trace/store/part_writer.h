// Appends a process's blocks to its numbered parts.
#pragma once

#include <atomic>
#include <mutex>

#include "trace/store/folder.h"

namespace clwatch {

// How large a part grows: the unit in which --max-trace drops history.
uint64_t PartSize(uint64_t max_trace);
// A part also ends after this many records, which bounds the time to read it.
inline constexpr uint64_t kPartRecords = 2'000'000;

// The chain size for a BlockEncoder. A part begins with a key block, so it can grow by that much.
size_t ChainSize(uint64_t max_trace);

// One thread may append while others sync.
class PartWriter {
 public:
  PartWriter(ProcessFiles files, uint64_t max_trace)
      : files_(std::move(files)), part_size_(PartSize(max_trace)) {}

  // Appends whole blocks. Returns an errno, or 0. After an error, give the same blocks again.
  int Append(std::string_view blocks);

  // Flushes what has been appended since the last call to the disk.
  void Sync();

  const ProcessFiles& files() const { return files_; }
  uint64_t bytes_written() const { return written_.load(); }

 private:
  int AppendToPart(std::string_view blocks);

  ProcessFiles files_;
  uint64_t part_size_;
  uint64_t in_part_ = 0, records_in_part_ = 0;
  std::atomic<uint32_t> part_ = 1;
  std::atomic<uint64_t> written_ = 0;
  std::mutex sync_mutex_;
  uint32_t synced_part_ = 0;
  uint64_t synced_ = 0;
};

}  // namespace clwatch
