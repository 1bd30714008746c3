// The versions of the GPU libraries that are loaded. Python's wheels name them libcublas.so.13 and
// the like, so only the libraries can tell. None of the functions asked here touches a device.
#pragma once

#include <string>

namespace clwatch::shim::streams {

std::string Dotted(int major, int minor, int patch);
// From the number that those give for their version; empty for 0.
std::string CudaVersion(int code);
std::string HipVersion(int code);

// Writes them as facts. Takes the dynamic linker's lock.
void WriteLibraryVersions();

}  // namespace clwatch::shim::streams
