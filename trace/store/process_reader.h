// The stored records of one process, with its notes merged in and one kEnd at the end.
#pragma once

#include <memory>

#include "trace/store/notes.h"
#include "trace/store/record_stream.h"
#include "trace/store/stored_blocks.h"

namespace clwatch {

class ProcessReader {
 public:
  // A process that is `running` has no end yet.
  ProcessReader(const ProcessFiles& files, bool running);

  // Null at the end. The record is valid until the next call.
  const Record* Next();

  std::vector<std::string> Damage() const;
  uint64_t bytes_read() const { return blocks_.bytes_read(); }

 private:
  const Record* NextStored();
  void QueueEnding();

  ProcessFiles files_;
  bool running_;
  StoredBlocks blocks_;
  std::unique_ptr<RecordStream> stream_ = std::make_unique<RecordStream>();
  std::vector<std::string> note_damage_;
  std::deque<OwnedRecord> notes_;
  std::optional<OwnedRecord> settings_, noted_end_, own_end_;
  const Record* stored_ = nullptr;  // Read, but waiting behind a note.
  OwnedRecord note_;
  Record view_;
  Nanos last_time_ = 0;
};

}  // namespace clwatch
