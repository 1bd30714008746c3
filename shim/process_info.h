// What a trace says about its process, and where that trace goes.
#pragma once

#include <filesystem>

#include "trace/shm/producer.h"

namespace clwatch::shim {

// Writes the rec::Process.
void WriteProcess(Producer& producer, bool forked_after_init);

// An absolute path: $CLWATCH_DIR, or else a folder that all processes of this tree agree on.
std::filesystem::path TraceFolder();

}  // namespace clwatch::shim
