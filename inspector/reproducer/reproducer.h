// Writes launches as a C program that needs nothing but OpenCL.
#pragma once

#include "inspector/replay/run.h"

namespace clwatch::replay {

// The file that holds one unit of a build, among those of these launches.
std::string UnitFileName(const Plan& plan, const std::vector<Step>& launches, size_t build,
                         size_t unit);

// Writes repro.c and the programs' files beside the launches' snapshots. The program prefers
// `device`, on which they were checked.
void WriteReproducer(const Plan& plan, const std::vector<Step>& launches, const UsedDevice& device,
                     const std::filesystem::path& folder);

// A C string literal that holds exactly these bytes.
std::string CString(std::string_view text);

extern const char* const kReproducerPrologue;

}  // namespace clwatch::replay
