// Making a segment in shared memory, and looking at another process's.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/file.h"
#include "trace/shm/segment.h"
#include "trace/store/folder.h"

namespace clwatch {

// Makes and locks the segment of `files`. It is never unmapped. If shared memory cannot be had,
// `problem` says why and the segment is in private memory; null if that fails too.
Segment* CreateSegment(const ProcessFiles& files, std::string& problem);

std::string SegmentPath(const std::string& stem);

// For a child after fork: lets go of the parent's segment and its lock, and leaves scratch memory
// in its place for whatever still points there.
void DisownSegment(Segment* segment);

// The stems of this user's segments, whatever its id was in the user namespace that made them.
std::vector<std::string> ListSegments();

// Whether to close `latest`, which was just opened, to save descriptors: the rest of ulimit -n is
// needed for reading traces and symbols.
bool DescriptorsAreScarce(const Descriptor& latest);

// Reads by copying, never through a mapping: the other process could truncate that and crash us.
class SegmentReader {
 public:
  // Nothing unless it is a regular file of this user.
  static std::optional<SegmentReader> Open(const std::string& stem);

  // Nothing until the process has set it up, or if it is of another version.
  std::optional<SegmentHeader> Header() const;
  // Where the header says that the process's trace is.
  std::optional<ProcessFiles> Files() const;

  bool ProcessAlive() const;
  // See Segment::stop.
  bool AskToStop() const;
  // See Segment::trim_wanted.
  bool AskToTrim() const;
  // Holds for a few seconds, so that it ends even if we die. Call it again to renew it.
  void KeepOutOfDriver(bool wanted) const;

  // Replaces `blocks` with what the outbox holds from `position` on, or from its oldest block if
  // that is later, and advances `position`.
  void ReadOutbox(uint64_t& position, std::string& blocks) const;

  // Takes the lock of a dead process's segment. False if it is alive, or already salvaged.
  bool LockForSalvage() const;
  // Null if the segment is not whole.
  std::unique_ptr<Segment> Copy() const;
  void Remove() const;
  Nanos Age() const;
  const std::string& name() const { return name_; }

 private:
  class Opened;

  SegmentReader(std::string stem, std::string name)
      : stem_(std::move(stem)), name_(std::move(name)) {}

  void Unlock() const;
  bool RaiseFlag(size_t offset) const;

  std::string stem_, name_;
  // Kept only while descriptors are plentiful, or for the sake of a lock. See Opened.
  mutable Descriptor file_;
  bool kept_ = true;
};

}  // namespace clwatch
