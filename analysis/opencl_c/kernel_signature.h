// KernelSource for recorded launches. The last few builds stay parsed; any thread may call.
#pragma once

#include "analysis/model/launch.h"
#include "analysis/opencl_c/kernel_source.h"

namespace clwatch {

// Whether these parameters could have been given these arguments.
bool Fits(const std::vector<KernelParameter>& parameters, const Arguments& arguments);

// One for each argument. From the source, or else from the driver; empty if neither fits.
std::vector<KernelParameter> ParametersOf(const Variant& variant, const Arguments& arguments);

// "2 (count)", or "2" if its name is not known.
std::string NameOfArgument(const Variant& variant, const Arguments& arguments, size_t index);

std::vector<SourceHint> HintsFor(const Variant& variant, const Arguments& arguments);

}  // namespace clwatch
