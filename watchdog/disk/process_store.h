// What a watchdog stores for one process: its notes, a second copy of its trace for `monitor
// --out`, and what it left in shared memory when it died. No method waits for the disk.
#pragma once

#include <memory>

#include "trace/store/notes.h"
#include "trace/store/part_writer.h"
#include "watchdog/disk/disk_writer.h"

namespace clwatch {

class ProcessStore {
 public:
  ProcessStore(DiskWriter& disk, ProcessFiles files) : disk_(disk), files_(std::move(files)) {}

  // Call before the first block. It replaces an earlier monitor's copy in `folder`.
  void StartCopy(const std::filesystem::path& folder, uint64_t max_trace);
  bool has_copy() const { return copy_ != nullptr; }
  void CopyBlock(std::string_view block);
  // Copies the records in this range from the process's own files, as far as those still hold them.
  void CopyStored(uint64_t from, uint64_t to);
  // Also gives the copy its checkpoints.
  void SyncCopy();

  // Old notes make room for it, in proportion to `max_trace`.
  void AddNote(const OwnedRecord& note, uint64_t max_trace);

  // Flushes the trace, notes and copy to the disk. First the shim gets a moment to write its
  // outbox up to `outbox_position`, which is what the watchdog has read.
  void Sync(uint64_t outbox_position);

  // For a dead process. See trace/shm/salvage.h.
  void Salvage();

 private:
  class Copy;

  DiskWriter& disk_;
  const ProcessFiles files_;
  std::shared_ptr<Copy> copy_;  // Shared with queued jobs.
  uint32_t skips_ = 0;
  uint64_t new_note_bytes_ = 0;  // Since the notes were last thinned.
};

}  // namespace clwatch
