// Looks through a kernel, and the functions that it calls, for what may never end.
#pragma once

#include "analysis/opencl_c/outline.h"

namespace clwatch::source {

// `values` is as for KernelSource::Hints.
std::vector<SourceHint> FindHints(const Outline& code, const Function& kernel,
                                  const std::vector<std::string_view>& values);

}  // namespace clwatch::source
