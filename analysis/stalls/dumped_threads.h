// What a core dump of the GPU adds to the hang of a kernel.
#pragma once

#include "analysis/findings/finding.h"
#include "trace/schema/records.h"

namespace clwatch {

// Sets `inside`, and leaves out the candidates that the dump shows not to be running.
void AddDumpedThreads(const rec::GpuDump& dump, Finding& finding);

}  // namespace clwatch
