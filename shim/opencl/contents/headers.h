#pragma once

#include "shim/opencl/arguments.h"

namespace clwatch::shim::opencl {

// Writes a rec::CapturedHeader for each file that this clBuildProgram or clCompileProgram may
// include, and for each header that it is given as a program.
void CaptureHeaders(const Driver& driver, const Arguments& arguments);

}  // namespace clwatch::shim::opencl
