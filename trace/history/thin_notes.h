// Keeps a process's notes from growing with the run.
#pragma once

#include <cstdint>

#include "trace/store/folder.h"

namespace clwatch {

// How large notes may grow before they are thinned.
uint64_t NotesSize(uint64_t max_trace);

// Rewrites the notes without those that later ones replace, and without the oldest readings, kernel
// log lines and snapshots, which a rec::DroppedNotes counts. Other watchdogs may append meanwhile.
void ThinNotes(const ProcessFiles& files, uint64_t max_trace);

}  // namespace clwatch
