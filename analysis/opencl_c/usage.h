// What a kernel does to the memory behind its parameters.
#pragma once

#include "analysis/opencl_c/outline.h"

namespace clwatch::source {

// The kernel's parameters, with their read_only, may_read, may_write and writes filled in.
std::vector<KernelParameter> ParametersWithUsage(const Outline& code, const Function& kernel);

}  // namespace clwatch::source
