// Checkpoints let a reader start late in a long trace. STEM.N.checkpoint holds what the base would
// hold if the parts up to N were dropped, so trimming can rename one to the base.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "trace/store/folder.h"

namespace clwatch {

// It is called between blocks.
using Meanwhile = std::function<void()>;

// Writes a checkpoint of one process for about every million records, and removes those that are
// not worth their room. Each process has one writer.
class CheckpointWriter {
 public:
  explicit CheckpointWriter(ProcessFiles files) : files_(std::move(files)) {}

  // Cheap if no part has been closed since the last call. Returns true if more may be due.
  bool WriteIfDue(const Meanwhile& meanwhile);

 private:
  void Prune() const;

  ProcessFiles files_;
  uint32_t open_part_ = 1;  // At the last call that left nothing to do.
};

// Replaces the parts up to `last_part`, and a few more if a checkpoint ends there, with a new base.
// Returns false if that could not be stored.
bool ThinParts(const ProcessFiles& files, uint32_t last_part, const Meanwhile& meanwhile);

// Sets ProcessFiles::checkpoint so that little is left to read, unless all of it is quickly read.
void StartFromCheckpoints(std::vector<ProcessFiles>& processes);

}  // namespace clwatch
