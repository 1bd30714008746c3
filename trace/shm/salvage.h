// Recovers what a process that was killed, crashed or called exec left in its segment.
#pragma once

#include "trace/shm/shared_segment.h"

namespace clwatch {

// The blocks that the files of a dead process lack, ending with a kEnd. Changes `copy`.
std::string RemainingBlocks(Segment& copy);

// If the process is dead and nobody has done so yet: appends its remaining blocks to its trace,
// removes the segment, and returns those blocks.
std::string Salvage(const SegmentReader& segment);

// Salvages the dead processes whose trace is the folder or file `path`.
void SalvageInto(const std::filesystem::path& path);

// Salvages all of this user's dead processes.
void SalvageAll();

// Whether a live process is writing these very files, and not the originals of a copy.
bool IsBeingWritten(const ProcessFiles& files);

}  // namespace clwatch
