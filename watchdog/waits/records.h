// Turns a look at the host into what is stored of it.
#pragma once

#include <string>

#include "analysis/host/wait_graph.h"
#include "report/symbolizer.h"
#include "watchdog/processes/snapshot.h"

namespace clwatch {

// Gives each thread that matters its place, and names and lines in place of native addresses.
void Symbolize(host::HostSnapshot& snapshot, Symbolizer& symbolizer);

// All that the analysis needs to find this stall again. No wait counts as older than `idle`.
ProcessSnapshot RecordsOf(const host::HostSnapshot& snapshot, const host::HostStall& stall,
                          Nanos idle);

// An encoded rec::HostThread.
std::string EncodeThread(const host::SeenThread& thread, Nanos idle);

}  // namespace clwatch
